"""Make a virtual environment that holds vLLM and vllm-ascend.

pip cannot resolve those two together, so this installs a list of pinned releases. It downloads
about 4 GB and takes about 9 GB. Of vllm-ascend it installs only the Python. If FOLDER is already
complete, nothing is done; if the command was interrupted, it goes on.

example:
  pyacl vllm-env vllm-env
  pyacl run vllm-env/bin/vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --host 127.0.0.1
"""

import argparse
import subprocess
import sys
from pathlib import Path

from pyacl.cli.tool import tell

_REQUIREMENTS = Path(__file__).with_name("vllm-requirements.txt")
_VLLM_ASCEND = "vllm-ascend==0.23.0"

# Marks a folder as this command's, and holds what was installed once that is complete.
_RECORD = "pyacl-vllm-env.txt"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")


def _is_compiled(name: str) -> bool:
    """Those parts are device code, and their licence allows them only on Ascend chips."""
    return "/_cann_ops_custom/" in name or name.endswith(".so")


def copy_python_parts(wheel: Path, copy: Path) -> None:
    from zipfile import ZipFile

    with ZipFile(wheel) as source, ZipFile(copy, "w") as target:
        for member in source.infolist():
            if not _is_compiled(member.filename):
                data = source.read(member)
                if member.filename.endswith(".dist-info/RECORD"):
                    rows = data.decode().splitlines(keepends=True)
                    data = "".join(r for r in rows if not _is_compiled(r.split(",")[0])).encode()
                target.writestr(member, data)


def _install(folder: Path) -> None:
    from tempfile import TemporaryDirectory

    from pyacl import _progress

    def pip(label: str, command: str, *arguments: str | Path) -> None:
        # -I keeps out PYTHONPATH, whose packages pip would take for installed.
        python = [f"{folder}/bin/python", "-I", "-m", "pip", "--disable-pip-version-check"]
        if status := _progress.run(label, [*python, command, "--no-deps", *arguments]):
            raise subprocess.CalledProcessError(status, python)

    tell(f"Installing vLLM into {folder}: about 4 GB to download")
    subprocess.run([sys.executable, "-I", "-m", "venv", folder], check=True)
    pip("Installing vLLM", "install", "--requirement", _REQUIREMENTS)
    with TemporaryDirectory() as whole, TemporaryDirectory() as part:
        pip("Downloading", "download", "--only-binary=:all:", "--dest", whole, _VLLM_ASCEND)
        (wheel,) = Path(whole).iterdir()
        copy_python_parts(wheel, Path(part, wheel.name))
        pip("Installing vllm-ascend", "install", Path(part, wheel.name))


def main(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.folder.absolute()
    record, wanted = folder / _RECORD, f"{_REQUIREMENTS.read_text()}{_VLLM_ASCEND}\n"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not record.exists() and any(folder.iterdir()):
            tell(f"pyacl vllm-env: {folder} holds other files; name a new or empty folder")
            return 2
        record.touch()
        if record.read_text() != wanted:
            _install(folder)
            record.write_text(wanted)
            tell(f"Installed. To serve a model: pyacl run {folder}/bin/vllm serve MODEL")
    except OSError as error:
        tell(f"pyacl vllm-env: {error.filename or folder}: {error.strerror}")
        return 1
    except subprocess.CalledProcessError:
        tell("pyacl vllm-env: the step above failed; mend its cause, and run this command again")
        return 1
    return 0
