"""Fuzzes the library under the address and undefined-behaviour sanitizers.

Without --minutes, each seed has a fixed series of mutants, so every run is the same. With it,
coverage guides the search, from a corpus that is kept in build-fuzz/corpus/.
"""

import argparse
import hashlib
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from pyacl import _progress

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
BUILD = ROOT / "build-fuzz"
PROGRAMS = HERE.relative_to(ROOT)  # within BUILD
sys.path.insert(0, str(HERE))

from table import NEED_ANOTHER_CHIP, OPERATORS, SINGLES  # noqa: E402

ENVIRONMENT = {
    "ASAN_OPTIONS": "handle_abort=1:quarantine_size_mb=8:malloc_context_size=2:"
    "allocator_may_return_null=1:max_allocation_size_mb=512",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "PYACL_NUM_THREADS": "1",
}


@dataclass
class Target:
    program: str
    mutants: int  # of each seed, in the fixed series
    share: float  # of the time that coverage guides
    variables: dict = field(default_factory=dict)


# A sequence may race for a workspace, whose gaps are poisoned while an operator uses it.
RACY = {"ASAN_OPTIONS": ENVIRONMENT["ASAN_OPTIONS"] + ":allow_user_poisoning=0"}

TARGETS = {
    "operators": Target("operators", 60, 0.7),
    "sequences": Target("sequences", 10, 0.1, RACY),
    "checked": Target("sequences", 5, 0.1, RACY | {"PYACL_CHECK_DIR": "."}),
    "peer": Target("peer", 10, 0.05, {"PYACL_CHECK_DIR": "."}),
    "parsers": Target("parsers", 500, 0.05),
    "python": Target("python", 200, 0.05),
}


def escape(data):
    return quote(data, safe="".join(chr(c) for c in range(32, 127) if chr(c) != "%"))


def listed(name):
    lines = (HERE / name).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def seeds_of(program, options):
    if program == "operators":
        command = [sys.executable, "-P", HERE / "seeds.py", "12" if options.minutes else "3"]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        return lines.splitlines() + [line.partition(" -> ")[0] for line in listed("mended.txt")]
    if program == "sequences":
        return [escape(random.Random(i).randbytes(600)) for i in range(150)]
    if program == "peer":
        return [escape(random.Random(i).randbytes(200)) for i in range(300)]
    return listed(f"{program}.txt")


@dataclass
class Result:
    counts: Counter = field(default_factory=Counter)
    launched: set = field(default_factory=set)
    findings: list = field(default_factory=list)

    def read(self, output):
        for word, value in re.findall(r"^([\w-]+) (\w+)$", output, re.MULTILINE):
            if word == "launched":
                self.launched.add(value)
            else:
                self.counts[word] += int(value)

    def add_finding(self, data, report):
        self.findings.append(data)
        start = re.search(r"FINDING|runtime error|ERROR|Traceback", report)
        lines = report[report.rfind("\n", 0, start.start()) + 1 if start else -2000 :].splitlines()
        print(f"\nInput: {escape(data)}", *lines[:30], sep="\n", flush=True)


def execute(target, driver, arguments, options, **more):
    """Runs one of the target's programs in an empty folder."""
    isa = options.isa if target.program == "operators" else "generic"
    command = [BUILD / PROGRAMS / f"{driver}_{target.program}_{isa}"]
    if target.program == "python":
        command = [sys.executable, "-P", HERE / "python_parsers.py", driver]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(
            [*command, *map(str, arguments)],
            env=ENVIRONMENT | {"PYACL_ISA": isa} | os.environ | target.variables,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            **more,
        )


def replay(target, seeds, options):
    """After a finding, it goes on with the next seed."""
    result = Result()
    mutants = target.mutants if options.mutants is None else options.mutants
    with tempfile.NamedTemporaryFile() as progress:
        while seeds:
            arguments = [mutants, options.seed, progress.name]
            done = execute(target, "replay", arguments, options, input="\n".join(seeds) + "\n")
            result.read(done.stdout)
            print(done.stdout if "FUZZ_VERBOSE" in os.environ else "", end="")
            if done.returncode == 0:
                break
            state = Path(progress.name).read_bytes()
            line, size = struct.unpack_from("=II", state)
            result.add_finding(state[8 : 8 + size], done.stderr)
            seeds = seeds[line + 1 :]
    return result


def search(target, seeds, options, name, seconds):
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for data in map(unquote_to_bytes, seeds):
        (corpus / hashlib.sha1(data).hexdigest()).write_bytes(data)
    result = Result()
    flags = ["-max_len=4096", "-timeout=600", "-reload=0", "-detect_leaks=0", "-len_control=0"]
    flags += ["-entropic_scale_per_exec_time=1", "-report_slow_units=600"]
    end = time.monotonic() + seconds
    with tempfile.NamedTemporaryFile() as culprit:
        flags.append(f"-exact_artifact_path={culprit.name}")
        while True:
            limit = f"-max_total_time={max(round(end - time.monotonic()), 1)}"
            done = execute(target, "fuzz", [*flags, limit, corpus], options)
            result.read(done.stdout)
            if done.returncode == 0:
                break
            data = Path(culprit.name).read_bytes()
            if data in result.findings:  # one of the corpus, which no run gets past
                break
            result.add_finding(data, done.stderr)
    for edges in re.findall(r"cov: (\d+)", done.stderr)[-1:]:
        result.counts["edges"] = int(edges)
    return result


def build(names, options):
    driver = "fuzz" if options.minutes else "replay"
    programs = {
        f"{PROGRAMS}/{driver}_{program}_{options.isa if program == 'operators' else 'generic'}"
        for program in {TARGETS[name].program for name in names} - {"python"}
    }
    if programs:
        command = ["ninja", f"-j{options.jobs}", "-C", BUILD, *programs]
        if _progress.run("Building the fuzzers", command) != 0:
            sys.exit(1)


def fuzz(name, options, seconds):
    """Whether all went well."""
    target = TARGETS[name]
    with _progress.Progress(f"Fuzzing {name}") as progress:
        if options.inputs:
            seeds = Path(options.inputs).read_text(encoding="utf-8").splitlines()
        else:
            seeds = seeds_of(target.program, options)
        if options.minutes:
            progress.detail = f"for {seconds} s"
            results = [search(target, seeds, options, name, seconds)]
        else:
            progress.detail = f"from {len(seeds):,} seeds"
            with ThreadPoolExecutor(options.jobs) as pool:
                shares = [seeds[i :: options.jobs] for i in range(options.jobs)]
                results = list(pool.map(lambda share: replay(target, share, options), shares))
    counts = sum((result.counts for result in results), Counter())
    figures = [f"{count:,} {word.replace('-', ' ')}" for word, count in counts.items()]
    findings = sum(len(result.findings) for result in results)
    idle = set()
    if name == "operators" and not options.inputs:
        wanted = {f"aclnn{op.name}" for op in OPERATORS} | {single.name for single in SINGLES}
        wanted -= NEED_ANOTHER_CHIP
        idle = wanted.difference(*(result.launched for result in results))
        figures.append(f"{len(wanted) - len(idle)} of {len(wanted)} operators ran")
    print(f"{name}: {', '.join([*figures, f'{findings} findings'])}", flush=True)
    if idle:
        print(f"Never ran: {' '.join(sorted(idle))}. Give each a line in {HERE}/seeds.txt.")
    return not findings and not idle


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(TARGETS)}; all by default")
    add("--minutes", type=float, help="search for this long in all, on one core")
    add("--mutants", type=int, help="of each seed, in the fixed series; 0 runs only the seeds")
    add("--seed", type=int, default=0, help="chooses another fixed series")
    add("--inputs", metavar="FILE", help="seeds, one a line, such as a finding's input")
    add("--isa", default="generic", help="of the operators' kernels")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    names = options.targets or list(TARGETS)
    if unknown := set(names) - set(TARGETS):
        parser.error(f"no target is called {min(unknown)}; choose from {', '.join(TARGETS)}")
    build(names, options)
    seconds = (options.minutes or 0) * 60 / sum(TARGETS[name].share for name in names)
    passed = [fuzz(name, options, max(round(seconds * TARGETS[name].share), 1)) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
