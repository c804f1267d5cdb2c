"""Starts ranks as a user does: pyacl run --devices N torchrun --nproc-per-node N."""

import os
import socket
import subprocess
import sys
from pathlib import Path

from programs import PYACL

HERE = Path(__file__).parent


def torchrun(size, *program, options=(), **variables):
    """The running process. `options` are pyacl's."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*PYACL, "run", "--devices", size]
    command += [*options, sys.executable, "-P", "-m", "torch.distributed.run"]
    command += ["--nproc-per-node", size, "--master-addr", "127.0.0.1", "--master-port", port]
    return subprocess.Popen(
        [*map(str, command), *map(str, program)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(job):
    """Its status and its output."""
    try:
        output, _ = job.communicate(timeout=1200)
    finally:
        job.terminate()
    return job.returncode, output
