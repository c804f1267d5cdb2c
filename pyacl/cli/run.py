"""Run a program, or a build, against this runtime.

Signals reach CMD, and the exit status is its own. The status is 127 if CMD is not found, 126 if it
cannot be run, and 66 if it exits 0 with findings. Everything after CMD belongs to CMD.

examples:
  pyacl run ./add_custom
  pyacl run --devices 2 --device-memory 8G python train.py --epochs 3
  pyacl run --check --report findings.jsonl ./add_custom
"""

import argparse
import errno
import os
from typing import NamedTuple

from pyacl._toolkit import environment
from pyacl.cli import check, trace
from pyacl.cli.output_file import Outputs
from pyacl.cli.tool import Tool, UsageError, tell

# Each has `add_arguments(parser)`, and `tools(arguments, outputs)`, which gives the Tools asked for
# or raises UsageError. They finish in this order. With no tool, CMD replaces this process.
_TOOL_MODULES = (trace, check)


class _Setting(NamedTuple):
    option: str
    metavar: str
    variable: str
    help: str
    repeats: bool = False


_SETTINGS = (
    _Setting("--isa", "NAME", "PYACL_ISA", "instruction set, one that `pyacl info` lists"),
    _Setting("--threads", "N", "PYACL_NUM_THREADS", "compute threads"),
    _Setting("--devices", "N", "PYACL_DEVICE_COUNT", "simulated devices"),
    _Setting("--device-memory", "SIZE", "PYACL_DEVICE_MEMORY", "memory a device, as 512M or 8G"),
    _Setting("--soc", "NAME", "PYACL_SOC", "behave as this chip, such as 910B or 310P"),
    _Setting("--soc-limits", "on|off", "PYACL_SOC_LIMITS", "whether that chip's refusals are made"),
    _Setting("--delay-streams", "SEED", "PYACL_DELAY_STREAMS", "delay queued work at random"),
    _Setting(
        "--fail",
        "FUNCTION:N:STATUS",
        "PYACL_FAIL",
        "fail the Nth call, or with N+ all from it on",
        repeats=True,
    ),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "pyacl run [options] [--] CMD [ARG...]"
    for option, metavar, variable, text, repeats in _SETTINGS:
        action = "append" if repeats else "store"
        parser.add_argument(
            option, action=action, metavar=metavar, dest=variable, help=f"{text} ({variable})"
        )
    for module in _TOOL_MODULES:
        module.add_arguments(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def _check_settings() -> None:
    """Raises the runtime's error now, because a program may not print the one that it gets."""
    from pyacl import api

    api.pyaclGetThreadCount()


def _not_started(program: str, error: OSError) -> int:
    missing = error.errno == errno.ENOENT
    reason = error.strerror
    if missing and "/" not in program:
        reason = f"not found on PATH; for a program in this folder, write ./{program}"
    tell(f"pyacl run: {program}: {reason}")
    return 127 if missing else 126


def _replace_process(command: list[str], has_settings: bool) -> int:
    if has_settings:
        _check_settings()
    try:
        os.execvp(command[0], command)
    except OSError as error:
        return _not_started(command[0], error)


def _supervise(command: list[str], has_settings: bool, tools: list[Tool]) -> int:
    from pyacl.cli.supervisor import StartError, signals_held, supervise

    if has_settings:
        with signals_held():
            _check_settings()
    try:
        return supervise(command, tools)
    except StartError as error:
        return _not_started(command[0], error)


def main(arguments: argparse.Namespace) -> int:
    command: list[str] = arguments.command
    if command[:1] == ["--"]:
        command = command[1:]
    if not command or not command[0]:
        tell("pyacl run: name a program to run, as in `pyacl run ./app`")
        return 2

    options = {setting.variable: getattr(arguments, setting.variable) for setting in _SETTINGS}
    given = {
        variable: ",".join(value) if isinstance(value, list) else value
        for variable, value in options.items()
        if value is not None
    }
    os.environ.update(environment(os.environ) | given)
    try:
        outputs = Outputs([*command, *(arguments.suppressions or ())])
        tools = [tool for module in _TOOL_MODULES for tool in module.tools(arguments, outputs)]
        if tools:
            return _supervise(command, bool(given), tools)
    except UsageError as error:
        tell(f"pyacl run: {error}")
        return 2
    return _replace_process(command, bool(given))
