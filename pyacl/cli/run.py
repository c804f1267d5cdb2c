"""Run a program, or a build, against this runtime.

CMD replaces this process, so signals reach it and the exit status is its own. The status is 127 if
CMD is not found and 126 if it cannot be run. Everything after CMD belongs to CMD.

examples:
  pyacl run ./add_custom
  pyacl run --devices 2 --device-memory 8G python train.py --epochs 3
"""

import argparse
import os
import sys
from typing import NamedTuple

from pyacl._toolkit import environment


class _Setting(NamedTuple):
    option: str
    metavar: str
    variable: str
    help: str


_SETTINGS = (
    _Setting("--isa", "NAME", "PYACL_ISA", "instruction set, one that `pyacl info` lists"),
    _Setting("--threads", "N", "PYACL_NUM_THREADS", "compute threads"),
    _Setting("--devices", "N", "PYACL_DEVICE_COUNT", "simulated devices"),
    _Setting("--device-memory", "SIZE", "PYACL_DEVICE_MEMORY", "bytes a device, or 512M, 8G"),
    _Setting("--soc", "NAME", "PYACL_SOC", "the chip that aclrtGetSocName reports"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "pyacl run [options] [--] CMD [ARG...]"
    for option, metavar, variable, text in _SETTINGS:
        parser.add_argument(option, metavar=metavar, dest=variable, help=f"{text} ({variable})")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _check_settings() -> None:
    """Raises the runtime's error now, because a program may not print the one that it gets."""
    from pyacl import api

    api.pyaclGetThreadCount()


def main(arguments: argparse.Namespace) -> int:
    command: list[str] = arguments.command
    if command[:1] == ["--"]:
        command = command[1:]
    if not command or not command[0]:
        print("pyacl run: name a program to run, as in `pyacl run ./app`", file=sys.stderr)
        return 2

    options = {setting.variable: getattr(arguments, setting.variable) for setting in _SETTINGS}
    given = {variable: value for variable, value in options.items() if value is not None}
    os.environ.update(environment(os.environ) | given)
    if given:
        _check_settings()

    try:
        os.execvp(command[0], command)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        reason = error.strerror
        if missing and "/" not in command[0]:
            reason = f"not found on PATH; for a program in this folder, write ./{command[0]}"
        print(f"pyacl run: {command[0]}: {reason}", file=sys.stderr)
        return 127 if missing else 126
