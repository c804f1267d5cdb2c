"""Prints the share of libacl's lines that a coverage build has run, and the longest gaps.

A line counts once, however many files include it and for however many instruction sets it is built.
"""

import collections
import itertools
import json
import subprocess
import sys
from pathlib import Path

LIBACL = Path(__file__).resolve().parents[3] / "libacl"
GAPS_SHOWN = 40


def lines_run(build):
    """Maps each source file to a dictionary from line number to whether it ran."""
    notes = sorted(build.glob("libacl/*.a.p/*.gcno"))
    command = ["gcov", "--json-format", "--stdout", *notes]
    output = subprocess.run(command, cwd=build, capture_output=True, text=True, check=True).stdout
    files = collections.defaultdict(lambda: collections.defaultdict(bool))
    for unit in map(json.loads, output.splitlines()):
        for source in unit["files"]:
            path = (build / source["file"]).resolve()
            if path.is_relative_to(LIBACL):
                ran = files[path.relative_to(LIBACL)]
                for line in source["lines"]:
                    ran[line["line_number"]] |= line["count"] > 0
    return files


def gaps(files):
    for path, ran in files.items():
        for has_run, group in itertools.groupby(sorted(ran), ran.get):
            if not has_run:
                lines = list(group)
                yield len(lines), f"{path}:{lines[0]}-{lines[-1]}"


def main(build):
    files = lines_run(build)
    folders = collections.defaultdict(list)
    for path, ran in sorted(files.items()):
        folders[path.parts[0]] += ran.values()
    folders["all"] = list(itertools.chain(*folders.values()))
    for name, ran in folders.items():
        print(f"{name:10}{sum(ran):7,} of {len(ran):6,} lines {sum(ran) / len(ran):7.1%}")
    print("\nThe longest stretches that did not run:")
    for length, place in sorted(gaps(files), reverse=True)[:GAPS_SHOWN]:
        print(f"{length:4} {place}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
