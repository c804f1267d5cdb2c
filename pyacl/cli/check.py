"""The options of `pyacl run --check`."""

import argparse

from pyacl.cli.output_file import Outputs
from pyacl.cli.tool import Tool, UsageError

_REPORT_OPENINGS = (b'{"kind":',)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("checking (each of these implies --check)")
    add = group.add_argument
    add("--check", action="store_true", help="report races, bad accesses and leaks; status 66")
    add("--report", metavar="FILE", help="also write the findings as JSON Lines")
    add("--kinds", metavar="A,B", action="append", help="report only these kinds")
    add("--ignore-kinds", metavar="A,B", action="append", help="do not report these kinds")
    add("--suppressions", metavar="FILE", action="append", help="lines of KIND PATTERN to hide")


def tools(arguments: argparse.Namespace, outputs: Outputs) -> list[Tool]:
    choices = (arguments.kinds, arguments.ignore_kinds, arguments.suppressions)
    if not arguments.check and arguments.report is None and not any(choices):
        return []
    from pyacl.check.selection import Selection, SelectionError
    from pyacl.cli.checker import Checker

    try:
        selection = Selection(*choices)
    except SelectionError as error:
        raise UsageError(str(error)) from None
    if arguments.report is None:
        return [Checker(selection, None)]
    return [Checker(selection, outputs.add("--report", arguments.report, _REPORT_OPENINGS))]
