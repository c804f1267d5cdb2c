"""All-reduce between two ranks, against Gloo in the same processes."""

import os
import subprocess
import sys

from bench_models import ROOT, VENV, require_wheel


def main() -> None:
    require_wheel()
    launcher = [str(VENV / "bin" / "torchrun"), "--standalone", "--local-addr=127.0.0.1"]
    job = ["--nproc-per-node=2", str(ROOT / "benchmarks" / "collectives_job.py")]
    subprocess.run(
        [sys.executable, "-P", "-m", "pyacl", "run", "--devices=2", *launcher, *job],
        env=os.environ
        | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "TORCH_NPU_DISABLED_WARNING": "1"},
        check=True,
    )
