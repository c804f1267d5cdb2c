"""The `pyacl` command.

Each command is a module. Its docstring is its help, `add_arguments` declares its options if it has
any, and `main` returns its exit status. Modules import the runtime and NumPy inside `main`, so that
`pyacl run` starts quickly.
"""

import argparse
import signal
import sys

import pyacl
from pyacl.cli import chips, demo, env, info, prefix, run, vllm_env

_COMMANDS = {
    "demo": demo,
    "run": run,
    "env": env,
    "prefix": prefix,
    "info": info,
    "chips": chips,
    "vllm-env": vllm_env,
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pyacl",
        description="Runs programs written for Ascend's ACL on this machine's CPU.",
        epilog="`pyacl COMMAND --help` describes a command.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(title="commands", dest="name", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        description = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if hasattr(module, "add_arguments"):
            module.add_arguments(command)
    return parser


def _reason(error: "pyacl.AclError") -> str:
    """A bad variable is reported by whichever call came first, whose name means nothing here."""
    from pyacl import api

    of_settings = (
        api.ACL_ERROR_INVALID_PARAM,
        api.ACL_ERROR_INVALID_FILE,
        api.ACL_ERROR_RT_NO_DEVICE,
    )
    return str(error).split(": ", 1)[-1] if error.code in of_settings else str(error)


def main() -> int:
    # Python ignores these two, and a program that it executes would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)

    parser = _parser()
    arguments = parser.parse_args()
    if arguments.version:
        from pyacl import api

        print("pyacl", api.pyaclGetVersion())
        return 0
    if arguments.name is None:
        parser.print_help(sys.stderr)
        return 2
    try:
        status: int = _COMMANDS[arguments.name].main(arguments)
    except pyacl.AclError as error:
        print(f"pyacl {arguments.name}: {_reason(error)}", file=sys.stderr)
        return 1
    return status
