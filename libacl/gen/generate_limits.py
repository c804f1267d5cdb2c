"""Writes the chips' tables into a build folder: as JSON for `pyacl chips`, and as C."""

import json
import sys
from pathlib import Path

from build_files import write_depfile, write_if_changed
from c_limits import limit_tables
from chip_profiles import CHIPS
from limit_tables import (
    Known,
    Limit,
    Signatures,
    limits_of_profiles,
    load_known,
    load_limits,
    load_signatures,
    tables,
)


def _evidence(
    limits: list[Limit], seen: list[Known], signatures: Signatures
) -> dict[str, set[str]]:
    """For each operator, the chips on which it has a limit of its own or is known to run."""
    chips: dict[str, set[str]] = {name: set() for name in signatures}
    for limit in limits:
        for name in () if limit.is_general else limit.conditions:
            chips[name].update(limit.chips)
    for known in seen:
        for name in known.operators:
            chips[name].update(known.chips)
    return {name: chips[name] for name in sorted(signatures) if signatures[name]}


def main(listing: str, source: str, depfile: str) -> None:
    signatures = load_signatures()
    limits = [*load_limits(tables("limits"), signatures), *limits_of_profiles(signatures)]
    seen = load_known(tables("known"), signatures)
    evidence = _evidence(limits, seen, signatures)
    write_if_changed(Path(source), limit_tables(limits, signatures, evidence))
    contents = {
        "chips": CHIPS,
        "evidence": {name: sorted(chips) for name, chips in evidence.items()},
        "limits": [x.columns | {"effect": x.effect, "covers": list(x.conditions)} for x in limits],
        "known": [known.columns | {"covers": known.operators} for known in seen],
    }
    write_if_changed(Path(listing), json.dumps(contents))
    write_depfile(Path(depfile), listing, "chips/**/*.tsv")


if __name__ == "__main__":
    main(*sys.argv[1:])
