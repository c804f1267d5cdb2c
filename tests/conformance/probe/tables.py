"""A survey as rows of the tables in libacl/chips/, which docs/chips.md describes."""

import re
from collections import defaultdict

from chip_profiles import FACT_COLUMNS, NUMBERS
from conformance.probe.child import TYPES
from limit_tables import KNOWN_COLUMNS, LIMIT_COLUMNS

LEAST_REFUSALS = 10  # by so many operators, and no acceptance, before a chip is said to lack a type


def lacked_types(survey):
    """Those of which no operator took a tensor."""
    answers = survey.answers.values()
    taken = {
        dtype
        for each in answers
        for argument, types in each.accepted.items()
        if argument not in each.named_types
        for dtype in types
    }
    refused = [{dtype for types in each.refused.values() for dtype in types} for each in answers]
    return [
        dtype
        for dtype in TYPES
        if dtype not in taken and sum(dtype in types for types in refused) >= LEAST_REFUSALS
    ]


def _status(outcome):
    code = re.search(r"\bE[A-Z\d]\d{4}\b", outcome.message)
    words = [str(outcome.status)] * (len(str(outcome.status)) == 6) + ([code[0]] if code else [])
    return " ".join(words) or "-"


def _limits(survey, lacked):
    for name, answers in survey.answers.items():
        for argument, refused in answers.refused.items():
            by_status = defaultdict(list)
            for dtype, outcome in refused.items():
                if dtype not in lacked:
                    by_status[_status(outcome)].append(dtype)
            subject = argument if argument in answers.named_types else f"{argument}.dtype"
            note = f"For {argument} it takes {', '.join(answers.accepted[argument])}"
            for status, types in by_status.items():
                test = f"== {types[0]}" if len(types) == 1 else f"in ({', '.join(types)})"
                yield name, f"{subject} {test}", status, note
        for condition, words, outcome in answers.shapes:
            yield name, condition, _status(outcome), f"It does not take {words}"


def _write(path, about, columns, rows):
    lines = [f"# {about}", *("\t".join(map(str, row)) for row in [columns, *rows])]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return len(rows)


def write(survey, chip, folder):
    """Gives the number of rows, by the file's name."""
    profile, lacked = survey.chip.profile, lacked_types(survey)
    soc, source = profile["soc"], (profile["toolkit"], f"probe:{profile['soc']}")
    limits = [
        (n, chip, test, status, *source, note) for n, test, status, note in _limits(survey, lacked)
    ]
    known = [
        (
            name,
            chip,
            " ".join(f"{a}={'|'.join(types)}" for a, types in each.accepted.items()),
            *source,
        )
        for name, each in survey.answers.items()
    ]
    facts = {name: profile[name] for name in (*NUMBERS, "overflow")} | {"lacks": " ".join(lacked)}
    rows = [(soc, name, value, *source, "measured") for name, value in facts.items() if value]
    tables = {
        "limits.tsv": (f"What an {soc} refused to plan.", LIMIT_COLUMNS, limits),
        "known.tsv": (f"What an {soc} planned. Nothing was launched.", KNOWN_COLUMNS, known),
        "facts.tsv": (f"What an {soc} said of itself.", FACT_COLUMNS, rows),
    }
    return {name: _write(folder / name, *table) for name, table in tables.items()}


def profile_differences(survey, ours):
    """`ours` is the chip's Profile."""
    for name in (*NUMBERS, "overflow"):
        found, expected = survey.chip.profile[name], ours.facts.get(name)
        if found and expected and found != expected:
            yield f"the profile, {name}: the chip says {found}, and the table {expected}"
    for dtype in lacked_types(survey):
        if dtype not in ours.lacks:
            yield f"the profile, lacks: no operator took {dtype}, which the table does not list"
