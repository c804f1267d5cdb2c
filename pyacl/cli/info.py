"""Show the version, devices, threads, instruction sets and operators.

These are what a program started from this shell would get: the PYACL_* variables apply.
"""

import argparse
import itertools
from collections.abc import Callable

from pyacl._toolkit import PREFIX


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, with every operator's name"
    )


def _names(name_at: Callable[[int], str | None]) -> list[str]:
    names = itertools.takewhile(bool, map(name_at, itertools.count()))
    return list(filter(None, names))


def main(arguments: argparse.Namespace) -> int:
    import json

    from pyacl import api

    isas = _names(api.pyaclGetUsableIsa)
    lists = {
        "operators": sorted(_names(api.pyaclGetOperatorName)),
        "op_types": _names(api.pyaclGetSingleOperatorType),
    }
    facts = {
        "version": api.pyaclGetVersion(),
        "prefix": str(PREFIX),
        "devices": api.aclrtGetDeviceCount(),
        "soc": api.aclrtGetSocName(),
        "threads": api.pyaclGetThreadCount(),
        "isa": api.pyaclGetIsa(),
    }
    if arguments.json:
        print(json.dumps(facts | {"isas": isas} | lists, indent=2))
    else:
        counts = {name: len(names) for name, names in lists.items()}
        for name, value in (facts | {"isas": ", ".join(isas)} | counts).items():
            print(f"{name:<10} {value}")
    return 0
