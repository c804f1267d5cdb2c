"""Runs trials away from pytest: they may stop the runtime, and a crash is one more complaint."""

import faulthandler
import mmap
import os
import signal
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

from robustness.exports.world import World
from support.toolkit import ROOT, run

_HANG_SECONDS = 300


def _run_trial(name, trial):
    try:
        with World() as world:
            for complaint in trial(world):
                print(ascii(f"{name}: {complaint}")[1:-1][:400], flush=True)
    except Exception:
        print(f"{name}: {traceback.format_exc()}", flush=True)


def run_apart(trials):
    """Prints what each trial yields, after its name. Each gets a new thread, and a new World."""
    trials = list(trials)
    started = memoryview(mmap.mmap(-1, 8)).cast("q")
    while started[0] < len(trials):
        if (child := os.fork()) == 0:
            faulthandler.enable()
            for name, trial in trials[started[0] :]:
                started[0] += 1
                signal.alarm(_HANG_SECONDS)
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(_run_trial, name, trial)
            sys.exit()
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            print(f"{trials[started[0] - 1][0]}: the process ended with {status}", flush=True)


def assert_no_complaints(module, *, env=None):
    path = [ROOT / "tests", ROOT / "libacl/gen", os.environ.get("PYTHONPATH", "")]
    settings = {
        "PYTHONPATH": os.pathsep.join(map(str, path)),
        "PYACL_DEVICE_COUNT": 2,
        "PYACL_DEVICE_MEMORY": "256M",
        "OPENBLAS_NUM_THREADS": 1,
    }
    command = [sys.executable, "-P", "-m", f"robustness.exports.{module}"]
    result = run(command, settings | (env or {}), timeout=3600)
    assert not result.stdout, result.stdout + result.stderr
