"""Show the version, devices, chip, threads, instruction sets and operators.

These are what a program started from this shell would get: the PYACL_* variables apply.
"""

import argparse
import itertools
from collections.abc import Callable
from typing import Any

from pyacl._toolkit import PREFIX


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, with every operator's name"
    )


def _names(name_at: Callable[[int], str | None]) -> list[str]:
    names = itertools.takewhile(bool, map(name_at, itertools.count()))
    return list(filter(None, names))


def _profile_lines(profile: dict[str, Any]) -> dict[str, str]:
    def shown(name: str, unit: str = "") -> str:
        return "unknown" if profile[name] is None else f"{profile[name]}{unit}"

    default = ", by default: its sizes and refusals apply only with --soc or PYACL_SOC"
    return {
        "chip": profile["chip"] + ("" if profile["chosen"] else default),
        "  memory": shown("memory_mib", " MiB"),
        "  cores": f"{shown('cube_cores')} cube, {shown('vector_cores')} vector",
        "  L2": shown("l2_mib", " MiB"),
        "  overflow": shown("overflow"),
        "  lacks": ", ".join(profile["lacks"]) or "no type, as far as is known",
    }


def main(arguments: argparse.Namespace) -> int:
    import json

    from pyacl import api

    isas = _names(api.pyaclGetUsableIsa)
    lists = {
        "operators": sorted(_names(api.pyaclGetOperatorName)),
        "op_types": _names(api.pyaclGetSingleOperatorType),
    }
    text, is_chosen = api.pyaclGetChipProfile()
    profile = json.loads(text) | {"chosen": is_chosen}
    facts = {
        "version": api.pyaclGetVersion(),
        "prefix": str(PREFIX),
        "devices": api.aclrtGetDeviceCount(),
        "soc": api.aclrtGetSocName(),
        "threads": api.pyaclGetThreadCount(),
        "isa": api.pyaclGetIsa(),
    }
    if arguments.json:
        print(json.dumps(facts | {"isas": isas, "profile": profile} | lists, indent=2))
    else:
        counts = {name: len(names) for name, names in lists.items()}
        lines = facts | {"isas": ", ".join(isas)} | counts | _profile_lines(profile)
        for name, value in lines.items():
            print(f"{name:<10} {value}")
    return 0
