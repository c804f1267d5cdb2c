"""No fault, and no queued work, goes in silence: in the typed layer, and at exit."""

import subprocess
import sys

import numpy as np
import pytest

from pyacl import AclError, Device, Stream, Tensor, ops

PRELUDE = """
import os, signal, threading, time
import pyacl
from pyacl import Stream, Tensor, api, ops

@pyacl.operator
def slow(x, out, *, seconds: float):
    time.sleep(seconds)
    print("ran", flush=True)
"""


def ending_of(script):
    command = [sys.executable, "-P", "-c", PRELUDE + script]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    return ended.returncode, ended.stdout.split(), ended.stderr


def faulty(shape, stream=None):
    return ops.gather_v2(Tensor.zeros(shape), 0, Tensor(np.full(shape[0], 99)), stream=stream)


def test_a_fault_reaches_a_stream_that_was_ordered_after_it_automatically():
    side = Stream()
    y = faulty((3,), side) + 1
    for _ in range(2):
        with pytest.raises(AclError, match="holds 99"):
            y.numpy()
    assert ops.add(Tensor([1]), 1, stream=side).item() == 2
    Device().synchronize()


def test_the_fault_of_a_stream_that_was_dropped_stays_for_the_device():
    faulty((3,), Stream())
    Stream()
    with pytest.raises(AclError, match="holds 99"):
        Device().synchronize()


@pytest.mark.parametrize("seed", range(5))
def test_exactly_the_elements_that_were_written_again_can_be_read(seed):
    random, x = np.random.default_rng(seed), faulty((6, 11))
    with pytest.raises(AclError, match="holds 99"):
        Device().synchronize()
    model = np.full(x.shape, np.nan, np.float32)
    for value in range(3):
        index = tuple(slice(random.integers(n), None, random.integers(1, 4)) for n in x.shape)
        x[index] = model[index] = value
    mask = random.random(x.shape) < 0.3
    ops.masked_fill_scalar_(x, Tensor(mask), 7)
    model[mask] = 7
    for index in np.ndindex(x.shape):
        if np.isnan(model[index]):
            with pytest.raises(AclError, match="never computed"):
                x[index].item()
        else:
            assert x[index].item() == model[index]


def test_a_fault_that_nobody_waited_for_fails_the_process():
    status, _, errors = ending_of("ops.gather_v2(Tensor([1]), 0, Tensor([99]))")
    assert status == 1
    assert "holds 99" in errors


def test_exit_waits_for_work_that_takes_over_a_second():
    script = "for seconds in (1.1, 1.1, 0.0): slow(Tensor([1]), seconds=seconds)"
    assert ending_of(script) == (0, ["ran"] * 3, "")


def test_work_that_a_callback_holds_at_exit_is_reported():
    status, output, errors = ending_of("""
stream = Stream()
api.aclrtSubscribeReport(1 << 63, stream.handle)
api.aclrtLaunchCallback(id, None, api.ACL_CALLBACK_BLOCK, stream.handle)
slow(Tensor([1]), seconds=0.0, stream=stream)
""")
    assert (status, output) == (1, [])
    assert "blocking callback" in errors


@pytest.mark.long
def test_an_operator_that_never_ends_is_reported_at_exit():
    status, output, errors = ending_of("slow(Tensor([1]), seconds=1000.0)")
    assert (status, output) == (1, [])
    assert "custom operator that did not end" in errors


def test_exit_after_an_interrupted_wait_drops_the_work_and_says_so():
    status, output, errors = ending_of("""
outputs = [slow(Tensor([1]), seconds=0.1) for _ in range(500)]
try:
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    outputs[-1].numpy()
except KeyboardInterrupt:
    pass
""")
    assert status == 0
    assert len(output) < 500
    assert "queued work is dropped" in errors
