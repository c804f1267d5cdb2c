"""Starts `vllm serve`, as the manual does."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import openai


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serve(model, log, *options, launcher=(), variables=None):
    """Gives a client and the server's process. What the server prints goes to the file `log`."""
    port, vllm = _free_port(), Path(sys.executable).with_name("vllm")
    command = [
        *launcher,
        vllm,
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        *options,
    ]
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            stdout=output,
            stderr=subprocess.STDOUT,
            env=os.environ | (variables or {}),
            process_group=0,
        )
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    try:
        deadline = time.monotonic() + 1200
        while not _answers(client):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield client, server
        server.terminate()
        server.wait(120)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(client):
    with suppress(openai.APIConnectionError):
        return client.models.list()
