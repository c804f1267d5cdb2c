"""Checks the tables of chips' limits against the specs and each other. It builds nothing.

With no arguments it checks the project's tables. An argument is one more table of limits, or an
operator, whose arguments are then printed.
"""

import sys
from pathlib import Path

from limit_conditions import suggestion
from limit_reasoning import contradictions
from limit_tables import limits_of_profiles, load_known, load_limits, load_signatures, tables


def main(words: list[str]) -> None:
    signatures = load_signatures()
    paths = [Path(word).resolve() for word in words if word.endswith(".tsv")]
    names = [word for word in words if not word.endswith(".tsv")]
    for name in names:
        if name in signatures:
            listed = (f"{a.type}{'?' * a.optional} {a.name}" for a in signatures[name])
            print(f"{name}({', '.join(listed)})")
        else:
            print(f"{name}: no such operator{suggestion(name, signatures)}")
    if names and not paths:
        return
    limits = load_limits(sorted({*tables("limits"), *paths} - {*tables("known")}), signatures)
    limits += limits_of_profiles(signatures)
    known = load_known(tables("known"), signatures)
    if found := list(contradictions(limits, known)):
        raise SystemExit("\n".join(found))
    imposed = sum(limit.effect != "unimposed" for limit in limits)
    print(f"{imposed} rules, {len(limits) - imposed} not imposed, {len(known)} rows known to run")


if __name__ == "__main__":
    main(sys.argv[1:])
