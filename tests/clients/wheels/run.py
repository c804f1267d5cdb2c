"""Tries releases of torch-npu on an installed pyacl, and rewrites their rows in docs/releases.md.

$WHEEL_VENVS may name ready environments, with {} in place of the release.
"""

import argparse
import fcntl
import sys
import tempfile
from pathlib import Path

from checks import CHECKS, NEED_PYTEST, Failure, Trial
from environments import ROOT, Environments, Release

PAGE = ROOT / "docs/releases.md"
RELEASES = [
    *("2.7.1-py3.9", "2.7.1", "2.7.1.post11", "2.8.0", "2.8.0.post5", "2.9.0", "2.9.0.post9"),
    *("2.9.1", "2.10.0", "2.10.0.post7", "2.11.0", "2.11.0.post3", "2.12.0", "2.12.0.post3"),
    *("2.13.0", "2.14.0"),
]


def write_cell(release, check, cell):
    """Only in a row that the page has, so that any other release can be tried too."""
    with PAGE.open("r+", encoding="utf-8") as page:
        fcntl.flock(page, fcntl.LOCK_EX)
        rows = [line.split("|") for line in page]
        for row in rows:
            if len(row) == len(CHECKS) + 4 and row[1].strip() == release.name:
                row[3 + list(CHECKS).index(check)] = f" {cell} "
        page.seek(0)
        page.writelines(map("|".join, rows))
        page.truncate()


def try_release(release, trial, checks):
    """The number of checks that fail."""
    failures = 0
    for name in checks:
        if release.other_python and CHECKS[name] in NEED_PYTEST:
            continue
        print(f"{release.name}: {name}...", end=" ", flush=True)
        try:
            cell, output = CHECKS[name](trial), ""
        except Failure as failure:
            (cell, output), failures = failure.args, failures + 1
        print(f"{cell}\n{output}", end="", flush=True)
        write_cell(release, name, cell)
    return failures


def main():
    parser = argparse.ArgumentParser("./dev test-wheels", description=__doc__)
    parser.add_argument("releases", nargs="*", default=RELEASES, help="default: all in the table")
    parser.add_argument("--only", action="append", choices=CHECKS, help="may be repeated")
    arguments, failures = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder:
        environments = Environments(Path(folder, "npu"))
        for release in map(Release, arguments.releases):
            if python := environments.python_for(release):
                trial = Trial(python.absolute(), Path(folder))
                failures += try_release(release, trial, arguments.only or CHECKS)
            else:
                print(f"{release.name}: not run, as python{release.other_python} cannot be started")
    return f"{failures} checks failed" if failures else 0


sys.exit(main())
