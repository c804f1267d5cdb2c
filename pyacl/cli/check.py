"""The options of `pyacl run --check`."""

import argparse

from pyacl.cli.output_file import Outputs
from pyacl.cli.tool import Tool, UsageError

_REPORT_OPENINGS = (b'{"kind":',)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("checking (each of these implies --check)")
    add = group.add_argument
    add("--check", action="store_true", help="report races, bad accesses and leaks; status 66")
    add(
        "--report",
        metavar="FILE",
        help="also write the findings as JSON Lines, or to x.sarif as SARIF",
    )
    add("--sarif", metavar="FILE", help="also write them as SARIF, for code scanning")
    add("--kinds", metavar="A,B", action="append", help="report only these kinds")
    add("--ignore-kinds", metavar="A,B", action="append", help="do not report these kinds")
    add("--suppressions", metavar="FILE", action="append", help="lines of KIND PATTERN to hide")


def tools(arguments: argparse.Namespace, outputs: Outputs) -> list[Tool]:
    choices = (arguments.kinds, arguments.ignore_kinds, arguments.suppressions)
    names = {"--report": arguments.report, "--sarif": arguments.sarif}
    names = {option: name for option, name in names.items() if name is not None}
    if not (arguments.check or names or any(choices)):
        return []
    from pyacl.check import sarif
    from pyacl.check.selection import Selection, SelectionError
    from pyacl.cli.checker import Checker

    try:
        selection = Selection(*choices)
    except SelectionError as error:
        raise UsageError(str(error)) from None
    reports, logs = [], []
    for option, name in names.items():
        if option == "--sarif" or sarif.is_sarif_name(name):
            logs.append(outputs.add(option, name, (sarif.OPENING,)))
        else:
            reports.append(outputs.add(option, name, _REPORT_OPENINGS))
    return [Checker(selection, reports, logs)]
