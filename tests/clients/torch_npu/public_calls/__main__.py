"""`python -m public_calls RESULTS [CASES]` imports the wheel once, and forks for each case."""

import atexit
import faulthandler
import gc
import json
import os
import sys
import tempfile
import traceback
from pathlib import Path

import torch_npu

from public_calls import cases
from public_calls.names import public_names

SECONDS_OF_A_HANG = 240


def run_and_exit(case, output):
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    faulthandler.enable()
    faulthandler.dump_traceback_later(SECONDS_OF_A_HANG, exit=True)
    os.environ.update(case.variables)
    status = 0
    try:
        case.function(*case.arguments)
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()  # the wheel's shutdown, without Python's slow one
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def outcome(case):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        if (child := os.fork()) == 0:
            os.chdir(folder)
            run_and_exit(case, output)
        _, status, usage = os.wait4(child, 0)
        output.seek(0)
        return {
            "status": os.waitstatus_to_exitcode(status),
            "output": output.read().decode(errors="replace"),
            "seconds": usage.ru_utime + usage.ru_stime,
        }


def main(path, *chosen):
    every = cases.load()
    names = set().union(*map(public_names, cases.MODULES))
    assert not torch_npu.npu.is_initialized(), "a device has started, so a fork cannot use one"
    gc.freeze()
    possible = {title: case for title, case in every.items() if case.names[0] in names}
    results = {
        "names": sorted(names),
        "covered": sorted({name for case in possible.values() for name in case.names}),
        "outcomes": {title: outcome(possible[title]) for title in chosen if title in possible},
    }
    Path(path).write_text(json.dumps(results), encoding="utf-8")


main(*sys.argv[1:])
