"""Asks a chip which types and shapes each operator takes, and compares that with pyacl's tables.

It plans operators and launches none. The status is 1 if the chip differs from the tables.
"""

import argparse
import contextlib
import fnmatch
import os
import sys
import warnings
from pathlib import Path

from chip_profiles import load_profiles
from conformance.probe import tables
from conformance.probe.library import Library
from conformance.probe.survey import Survey
from operators.device import OPERATORS
from pyacl._progress import Progress
from support.toolkit import PREFIX


def parse(words):
    parser = argparse.ArgumentParser(prog="./dev probe-chip", description=__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", metavar="OPERATOR", help="such as 'aclnn*Norm*'; by default all")
    root = os.environ.get("ACL_ROOT") or os.environ.get("ASCEND_TOOLKIT_HOME")
    add("--root", default=root, help="the folder with lib64/ (ACL_ROOT or ASCEND_TOOLKIT_HOME)")
    add("--out", type=Path, default=Path(__file__).parents[1] / "out/probe", help="for the results")
    add("--like", metavar="NAME", help="the variant to compare with, for one that pyacl lacks")
    add("--time-limit", type=float, default=60, metavar="SECONDS", help="for each call")
    options = parser.parse_args(words)
    if not (options.root and Path(options.root, "lib64/libopapi.so").exists()):
        parser.error(f"the root is {options.root!r}; give --root, with lib64/libopapi.so in it")
    options.operators = [
        operator
        for name, operator in OPERATORS.items()
        if any(fnmatch.fnmatchcase(f"aclnn{name}", each) for each in options.patterns or ["*"])
    ]
    if not options.operators:
        parser.error(f"no operator matches {' '.join(options.patterns)}; see `pyacl info --json`")
    return options


def report(survey, ours, rows):
    profile = survey.chip.profile
    differences = [*tables.profile_differences(survey, ours), *survey.differences]
    lines = [f"{profile['soc']} with toolkit {profile['toolkit']}, against the {ours.soc}'s tables"]
    lines += [f"DIFFERS {difference}" for difference in differences] + survey.notes
    lines += [f"ABSENT {name}" for name in survey.absent]
    lines.append(
        f"{len(survey.answers)} operators answered, in {survey.call_count} calls; "
        f"{len(differences)} differences, {len(survey.crashes)} operators crashed, "
        f"{len(survey.absent)} absent"
    )
    lines.append("Rows: " + ", ".join(f"{count} in {name}" for name, count in rows.items()))
    return "\n".join(lines) + "\n", bool(differences)


def main(words):
    options = parse(words)
    options.out.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((options.out / "log.txt").open("w"))

        def start(root, **variables):
            library = Library(Path(root).resolve(), variables, options.time_limit, log)
            return stack.enter_context(contextlib.closing(library))

        def start_pyacl(soc):
            own = {"PYACL_DEVICE_MEMORY": "1G", "ASCEND_RT_VISIBLE_DEVICES": "0"}
            return start(PREFIX, PYACL_SOC=soc, PYACL_SOC_LIMITS="", **own)

        chip = start(options.root)
        name = options.like or chip.profile["soc"]
        ours = next((profile for profile in load_profiles() if profile.soc == name), None)
        if ours is None:
            sys.exit(f"pyacl has no {name}; give --like with a name in libacl/chips/profiles/")
        survey = Survey(chip, start_pyacl(""), start_pyacl(ours.typed[0] if ours.typed else name))
        progress = stack.enter_context(Progress("Asking the chip"))
        for operator in progress.count(options.operators, len(options.operators)):
            survey.add(operator)
    text, differs = report(survey, ours, tables.write(survey, ours.chip, options.out))
    (options.out / "report.txt").write_text(text, encoding="utf-8")
    print(f"{text}These are in {options.out}")
    return int(differs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # those of the samples
    sys.exit(main(sys.argv[1:]))
