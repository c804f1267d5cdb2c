"""Under `pyacl run --check`: python -m mistakes FILE RUNS CASE...

Writes a line of JSON to FILE for each run of each case, with the findings that it caused.
"""

import gc
import json
import os
import sys
import traceback
from pathlib import Path

import torch

from mistakes import all_cases
from pyacl.check.collector import VARIABLE, Collector
from pyacl.check.selection import Selection


def findings_since_last_time(collector):
    collector.read_new()
    folded = {}
    for source in collector.recount():
        folded.setdefault(source.finding.key, json.loads(source.finding.json_line()))
    return list(folded.values())


def run(function, *flag):
    """The error, if there is one. What the case left is gone afterwards."""
    torch.manual_seed(0)
    try:
        function(*flag)
    except Exception:
        return traceback.format_exc()
    finally:
        torch.npu.synchronize()
        gc.collect()
        gc.freeze()  # so that the next collection is quick
        torch.npu.empty_cache()
    return None


def main(file, runs, *names):
    cases = all_cases()
    collector = Collector(Path(os.environ[VARIABLE]), Selection(), with_subfolders=False)
    is_queued = os.environ["TASK_QUEUE_ENABLE"] != "0"
    torch.npu.init()
    with Path(file).open("w", encoding="utf-8") as out:
        for _ in range(int(runs)):
            for name in names:
                for flag in [(False,), (True,)] if cases[name].kind else [()]:
                    error = run(cases[name].function, *flag)
                    findings = findings_since_last_time(collector)
                    planted = flag == (False,) and (is_queued or not cases[name].needs_queue)
                    outcome = {"case": name, "planted": planted, "error": error}
                    print(json.dumps(outcome | {"findings": findings}), file=out, flush=True)


main(*sys.argv[1:])
