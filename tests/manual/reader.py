"""Plays a reader who has installed pyacl, and types commands in a folder of their own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from manual.pages import ROOT

# No package is fetched: `pip install` passes only for what is there already.
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "HF_HUB_OFFLINE": "1"}


def write_command(path, *words):
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    path.chmod(0o755)


def make_commands(folder):
    """`pyacl` and `python`, with the package that the tests see."""
    write_command(folder / "pyacl", sys.executable, "-P", "-m", "pyacl")
    for name in ("python", "python3"):
        write_command(folder / name, sys.executable)
    return folder


def borrow_the_wheel(folder):
    """Makes a virtual environment that sees what TORCH_NPU_VENV has, and cannot change that."""
    lender = Path(os.environ["TORCH_NPU_VENV"]).absolute()
    subprocess.run([lender / "bin/python", "-m", "venv", "--without-pip", folder], check=True)
    (theirs,), (ours,) = (each.glob("lib/*/site-packages") for each in (lender, folder))
    # Ours come last, for pip and for what pyacl depends on.
    (ours / "lent.pth").write_text(f"{theirs}\n{sysconfig.get_path('purelib')}\n")
    for name, module in {"pip": "pip", "torchrun": "torch.distributed.run"}.items():
        write_command(folder / "bin" / name, folder / "bin/python", "-P", "-m", module)
    return folder / "bin"


def furnish(folder, files):
    """Puts there the samples, the programs that the manual calls the reader's own, and `files`."""
    shutil.copytree(ROOT / "samples", folder / "samples")
    (folder / "libacl").symlink_to(ROOT / "libacl")
    shutil.copytree(Path(__file__).with_name("stand_ins"), folder, dirs_exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def type_in(script, folder, commands, **variables):
    """The finished shell, with errors among its output. It stops at the first failure."""
    path = os.pathsep.join([*map(str, commands), os.environ["PATH"]])
    variables |= OFFLINE | {"PATH": path, "GLOO_SOCKET_IFNAME": "lo", "PYTHONUNBUFFERED": "1"}
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
        check=False,
    )


def split_console(text):
    """The commands of a console block, and the lines that they are shown to print."""
    commands, shown = [], []
    for line in text.splitlines():
        if commands and (commands[-1].count('"') % 2 or commands[-1].endswith("\\")):
            commands[-1] += f"\n{line}"
        elif line.startswith("$ "):
            commands.append(line[2:])
        elif line.strip():
            shown.append(line)
    return "\n".join(commands), shown


def first_missing(shown, output, *, numbers_vary=False):
    """The first shown line that is not in `output` in its turn. `...` stands for any text."""

    def plain(text):
        text = re.sub(r"\d+([.,]\d+)*", " 0 ", text) if numbers_vary else text
        return " ".join(text.split())

    rest = plain(output)
    for line in shown:
        for part in map(plain, line.split("...")):
            if part not in rest:
                return line
            rest = rest[rest.index(part) + len(part) :]
    return None
