"""Runs PyTorch's OpInfo samples through the torch_npu wheel, and compares them with `cpu`.

Entries run in forked workers, so that a crash or a hang costs only its own entry.
"""

import argparse
import multiprocessing
import os
import random
import re
import signal
import sys
import time
from multiprocessing.connection import wait

import judge
import table
import torch

from pyacl._progress import Progress

SECONDS_AN_ENTRY = 180


def serve(connection, most_samples):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    torch.set_num_threads(1)
    torch.npu.set_device(0)
    while True:
        outcome, cause = judge.judge(*connection.recv(), most_samples)
        try:
            torch.npu.synchronize()
        except RuntimeError as error:
            outcome, cause = judge.explain(error)
        connection.send((outcome, cause))


class Worker:
    def __init__(self, most_samples):
        self.connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self.process = context.Process(target=serve, args=(theirs, most_samples), daemon=True)
        self.process.start()
        theirs.close()
        self.job, self.deadline = None, 0

    def give(self, job):
        self.job, self.deadline = job, time.monotonic() + SECONDS_AN_ENTRY
        self.connection.send(job)

    def result(self):
        """None while it is at work."""
        if not self.connection.poll():
            return ("crash", "it hung") if time.monotonic() > self.deadline else None
        try:
            return self.connection.recv()
        except EOFError:
            self.process.join()
            return "crash", f"the process ended with {self.process.exitcode}"


def run_all(jobs, count, most_samples):
    """Yields each job with its outcome and cause."""
    waiting, busy, idle = list(reversed(jobs)), [], []
    while waiting or busy:
        while waiting and len(busy) < count:
            busy.append(idle.pop() if idle else Worker(most_samples))
            busy[-1].give(waiting.pop())
        wait([worker.connection for worker in busy], timeout=1)
        for worker in list(busy):
            if result := worker.result():
                busy.remove(worker)
                if result[0] == "crash":
                    worker.process.kill()
                else:
                    idle.append(worker)
                yield worker.job, result


def main():
    parser = argparse.ArgumentParser(prog="./dev opinfo", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only entries that match it")
    parser.add_argument("--variants", default="float32", help=f"all, or of {list(judge.VARIANTS)}")
    parser.add_argument("--samples", type=int, default=table.MOST_SAMPLES, help="at most, an entry")
    parser.add_argument("--slice", type=int, help="this many seeded cases of those that passed")
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--write", action="store_true", help="update the table and its page")
    arguments = parser.parse_args()
    variants = judge.VARIANTS if arguments.variants == "all" else arguments.variants.split(",")
    if unknown := set(variants) - set(judge.VARIANTS):
        parser.error(f"no variant {', '.join(unknown)}; there are {', '.join(judge.VARIANTS)}")

    before = table.read()
    names = [name for name in judge.ENTRIES if re.search(arguments.pattern, name)]
    jobs = [(name, variant) for variant in variants for name in names]
    jobs = [job for job in jobs if judge.applies(*job)]
    if arguments.slice:
        passed = [job for job in jobs if job in before and before[job][0] in table.GOOD]
        jobs = random.Random(0).sample(passed, min(arguments.slice, len(passed)))

    os.environ.setdefault("PYACL_NUM_THREADS", "1")
    results = {}
    outcomes = run_all(jobs, arguments.workers, arguments.samples)
    with Progress("Comparing") as progress:
        for job, (outcome, cause) in progress.count(outcomes, len(jobs)):
            results[job] = outcome, table.tidy(cause)
            if outcome not in table.GOOD:
                progress.say(*job, *results[job], sep="\t")
    print(*table.summary(results), sep="\n")
    if arguments.write:
        table.write(before | results)
    broken = [job for job, now in results.items() if table.has_worsened(before.get(job), now)]
    for job in broken:
        print("no longer passes:", *job, *results[job])
    wrong = [job for job, (outcome, _) in results.items() if outcome == "wrong"]
    for job in wrong:
        print("wrong without an error:", *job, results[job][1])
    return 1 if broken or wrong else 0


if __name__ == "__main__":
    sys.exit(main())
