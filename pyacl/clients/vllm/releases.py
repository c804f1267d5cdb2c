"""Which releases of the clients have been tried."""

from importlib.metadata import PackageNotFoundError, version

from pyacl_torch_npu.notices import say_once

TRIED = {"vllm": "0.23.0", "vllm-ascend": "0.23.0"}


def _release(package: str) -> str:
    try:
        return version(package).partition("+")[0]
    except PackageNotFoundError:
        return "with no version"


def name_untried() -> None:
    untried = [f"{name} {_release(name)}" for name in TRIED if _release(name) != TRIED[name]]
    if untried:
        tried = " and ".join(f"{name} {release}" for name, release in TRIED.items())
        say_once(
            f"pyacl: untried: {' and '.join(untried)}. Its device code may have no stand-in, or"
            f" another meaning. `pyacl vllm-env FOLDER` installs {tried}."
        )
