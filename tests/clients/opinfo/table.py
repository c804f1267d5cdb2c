"""The outcome of every entry, kept as a table and summed up on a page of the manual."""

import csv
import re
from collections import Counter, defaultdict
from pathlib import Path

DOCS = Path(__file__).resolve().parents[3] / "docs"
TABLE, PAGE = DOCS / "coverage.tsv", DOCS / "coverage.md"
MARK = "<!-- ./dev opinfo --write rewrites the rest of this page. -->\n"

MOST_SAMPLES = 8
GOOD = ("pass", "fallback")
OUTCOMES = (*GOOD, "wheel", "lacks", "refused", "wrong", "crash", "untried")


def tidy(cause):
    """Without what differs between machines and runs."""
    cause = re.sub(r"\[ERROR\].*|Exception raised from.*|\S*/(?=\w+\.(cpp|h|py))", "", cause)
    return re.sub(r"0x[0-9a-f]+", "ADDRESS", cause)[:200].strip()


def has_worsened(before, now):
    return before is not None and before[0] in GOOD and now[0] not in GOOD


def read():
    """From (entry, variant) to (outcome, cause)."""
    if not TABLE.exists():
        return {}
    with TABLE.open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file, "excel-tab")
    return {(name, variant): (outcome, cause) for name, variant, outcome, cause in rows}


def summary(results):
    counts = defaultdict(Counter)
    for (_, variant), (outcome, _) in results.items():
        counts[variant][outcome] += 1
    rows = [["Variant", "Entries", "Match", *OUTCOMES], ["---"] * (3 + len(OUTCOMES))]
    for variant, count in sorted(counts.items(), key=lambda item: (item[0] != "float32", item[0])):
        matches = sum(count[outcome] for outcome in GOOD)
        rows.append([variant, count.total(), matches, *(count[outcome] for outcome in OUTCOMES)])
    return [f"| {' | '.join(map(str, row))} |" for row in rows]


def write(results):
    with TABLE.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, "excel-tab", lineterminator="\n")
        writer.writerow(["entry", "variant", "outcome", "cause"])
        writer.writerows((*job, *result) for job, result in sorted(results.items()))
    lines = ["", *summary(results), "", "## The float32 entries that do not match", ""]
    for wanted in OUTCOMES[len(GOOD) :]:
        names = [
            f"`{name}`"
            for (name, variant), (outcome, _) in sorted(results.items())
            if (variant, outcome) == ("float32", wanted)
        ]
        lines += [f"- **{wanted}:** {', '.join(names)}"] * bool(names)
    written = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    PAGE.write_text(written + MARK + "\n".join(lines) + "\n", encoding="utf-8")
