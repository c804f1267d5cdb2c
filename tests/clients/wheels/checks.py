"""What is tried with each release. A check gives its cell of the table, or raises Failure."""

import json
import os
import re
import subprocess
import xml.etree.ElementTree as ET
from dataclasses import dataclass
from pathlib import Path

from environments import ROOT

PROGRAMS = Path(__file__).with_name("programs")
TESTS = ROOT / "tests/clients/torch_npu"

SELECTION = "(cure or every_release) and not (long or pretrained or every_job)"
WITH_PROCESSES = ["distributed", "distributed_failures", "faults", "processes", "start_up"]

# A test may fail with one of these errors, of a release that lacks a call or a form of one.
# docs/releases.md describes them. No wrong number is excused.
LACKS = [
    "Unknown keyword argument '(rotate|group_list_type)'",
    "has no attribute 'npu_grouped_matmul_add'",
    "npu_dropout_backward has no derivative",
    "FRACTAL_NZ has no view as torch.int32",
    "view size is not compatible",
    "Unhandled ReduceOp",
    "Unrecognized CachingAllocator option: per_process_memory_fraction",
    "data ptrs are not allocated in pool",
]


class Failure(Exception):
    """Its arguments are the cell, and the output that explains it."""


@dataclass
class Trial:
    python: Path
    folder: Path

    def run(self, *arguments, options=(), **variables):
        pyacl = [os.environ["INSTALLED_PYACL"], "run", *options]
        command = [ROOT / "tests/support/loopback_only", *pyacl, self.python, *arguments]
        variables |= {"PYTHONPATH": str(TESTS), "GLOO_SOCKET_IFNAME": "lo"}
        variables |= {"HF_HUB_OFFLINE": "1", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        result = subprocess.run(
            command,
            env=os.environ | variables,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            check=False,
        )
        if "cannot be cured" in result.stdout:
            raise Failure("**cures are missing**", result.stdout)
        return result.returncode, result.stdout

    def pytest(self, names):
        report = self.folder / "tests.xml"
        report.unlink(missing_ok=True)
        files = [TESTS / f"test_{name}.py" for name in names]
        options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--junitxml={report}"]
        status, output = self.run("-P", "-m", "pytest", *options, "-m", SELECTION, *files)
        if status not in (0, 1) or not report.exists():
            raise Failure("**fails**", output)
        tests = list(ET.parse(report).iter("testcase"))
        errors = [e.get("message") for test in tests for e in test if e.tag in ("failure", "error")]
        if unexcused := [text for text in errors if not re.search("|".join(LACKS), text)]:
            raise Failure(f"**{len(unexcused)} of {len(tests)} fail**", output)
        passed = sum(len(test) == 0 for test in tests)
        return f"{passed} pass" + (f", {len(errors)} raise" if errors else "")


def programs(trial):
    status, output = trial.run(PROGRAMS / "ordinary.py")
    if status != 0:
        failed = ", ".join(re.findall(r"^failed (\w+)$", output, re.MULTILINE))
        raise Failure(f"**fails** {failed}".strip(), output)
    return "pass"


def ranks(trial):
    torchrun = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    status, output = trial.run(*torchrun, PROGRAMS / "two_ranks.py", options=["--devices", "2"])
    if status != 0:
        raise Failure("**fails**", output)
    return "pass"


def checker(trial):
    program, report = PROGRAMS / "races.py", trial.folder / "findings.jsonl"
    options = "--check", "--report", report
    status, output = trial.run(program, options=options, TASK_QUEUE_ENABLE="1")
    lines = enumerate(program.read_text(encoding="utf-8").splitlines(), 1)
    planted = [(str(program), n, line.partition("  # ")[2]) for n, line in lines if "  # " in line]
    findings = map(json.loads, report.read_text(encoding="utf-8").splitlines())
    if status != 66 or sorted((f["file"], f["line"], f["kind"]) for f in findings) != planted:
        raise Failure("**fails**", output)
    return "pass, no pinned blocks" if "cannot see the pinned blocks" in output else "pass"


def cures(trial):
    texts = {path.stem[5:]: path.read_text("utf-8") for path in sorted(TESTS.glob("test_*.py"))}
    marked = [name for name, text in texts.items() if re.search(r"mark\.(cure|every_rel)", text)]
    return trial.pytest(name for name in marked if name not in WITH_PROCESSES)


def processes(trial):
    return trial.pytest(WITH_PROCESSES)


CHECKS = {check.__name__: check for check in (programs, ranks, checker, cures, processes)}
NEED_PYTEST = cures, processes  # whose tests are written for pyacl's own Pythons
