"""Run by test_communicator.py, in a process that has three devices."""

import gc
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import pyacl
from pyacl import AclError, Communicator, Stream, Tensor

SIZE = 3
COMBINE = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}
TYPES = ["bool", "int8", "uint32", "int64", "float16", "float64", "complex64", ml_dtypes.bfloat16]


def assert_same(tensor, expected):
    assert (tensor.shape, tensor.dtype) == (expected.shape, expected.dtype)
    assert tensor.tolist() == expected.tolist()


def on_every_rank(function, path):
    def run(rank):
        with Communicator(rank, SIZE, path) as ranks:
            assert (ranks.rank, ranks.size, Tensor(0).device.index) == (rank, SIZE, rank)
            function(ranks)

    with ThreadPoolExecutor(SIZE) as threads:
        list(threads.map(run, range(SIZE)))


def check_results(ranks, dtype, shape, make):
    values = np.random.default_rng(0).integers(4, size=(2, SIZE, *shape))
    arrays = list((values[0] + 1j * values[1] if dtype == "complex64" else values[0]).astype(dtype))
    rank, x = ranks.rank, make(arrays[ranks.rank])
    before, after = (rank - 1) % SIZE, (rank + 1) % SIZE
    for op in ["sum"] if dtype == "complex64" else COMBINE:
        total = reduce(COMBINE[op], arrays)
        assert_same(ranks.all_reduce(x, op), total)
        assert_same(ranks.reduce_scatter(x, op), np.split(total, SIZE)[rank])
    assert_same(ranks.all_gather(x), np.concatenate(arrays))
    assert_same(ranks.all_to_all(x), np.concatenate([np.split(a, SIZE)[rank] for a in arrays]))
    assert_same(ranks.send_recv(x, after, before), arrays[before])
    assert_same(x, arrays[rank])
    if rank == 0:
        ranks.send(x, 2)
    elif rank == 2:
        assert_same(ranks.recv(make(arrays[1]), 0), arrays[0])
    assert ranks.all_reduce(x, out=x) is x
    assert_same(x, reduce(np.add, arrays))
    assert_same(ranks.broadcast(make(arrays[rank]), root=1), arrays[1])


def results(folder):
    def run(ranks):
        for dtype in TYPES:
            check_results(ranks, dtype, (6, 2), Tensor)
        check_results(ranks, "float32", (3, 4), lambda array: Tensor(array.T).T)
        check_results(ranks, "float32", (3, 0), Tensor)
        assert_same(ranks.all_gather(Tensor(ranks.rank)), np.arange(SIZE))

    on_every_rank(run, folder / "meeting")


@pyacl.operator
def slow_copy(x, out):
    time.sleep(0.02)
    out[...] = x


def order(folder):
    arrived = []

    def run(ranks):
        first, second = Stream(), Stream()
        x = slow_copy(Tensor([ranks.rank + 1]), stream=first)
        total = ranks.all_reduce(x, stream=second)
        x *= 0
        del x
        assert (total + 1).tolist() == [7]
        time.sleep(0.02 * ranks.rank)
        arrived.append(ranks.rank)
        ranks.barrier()
        assert len(arrived) == SIZE

    on_every_rank(run, folder / "meeting")


def one_thread(_folder):
    group = Communicator.for_devices([2, 0])
    assert repr(group[0]) == "<Communicator, rank 0 of 2, on Device(2)>"
    sums = [ranks.all_reduce(Tensor([ranks.rank + 1], device=ranks.device)) for ranks in group]
    for ranks in group:
        ranks.barrier(wait=False)
    del group, ranks
    gc.collect()
    assert [total.tolist() for total in sums] == [[3], [3]]


def meetings(folder):
    path = folder / "meeting"
    script = f"import pyacl; pyacl.Communicator(0, 2, {str(path)!r})"
    with subprocess.Popen([sys.executable, "-P", "-c", script]) as job:
        try:
            while not path.exists() and job.poll() is None:
                time.sleep(0.01)
            assert path.stat().st_mode & 0o077 == 0
            with pytest.raises(FileExistsError, match="another rank 0 waits"):
                Communicator(0, 2, path)
        finally:
            job.send_signal(signal.SIGKILL)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HCCL_CONNECT_TIMEOUT", "0")
        with pytest.raises(TimeoutError, match="rank 0 did not"):
            Communicator(1, 2, path)

    def again(ranks):
        with Communicator(ranks.rank, SIZE, path) as second:
            assert second.all_reduce(Tensor(1)).item() == SIZE

    on_every_rank(again, path)
    assert list(folder.iterdir()) == []
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="another file"):
        Communicator(0, 1, path)
    assert path.read_text() == "mine"


def mistakes(folder):
    first, second = Communicator.for_devices([0, 1])
    x = Tensor.ones(3)
    for call, error, message in [
        (lambda: Communicator(2, 2, folder / "x"), ValueError, "rank is 2"),
        (lambda: first.all_reduce(x, "mean"), ValueError, "op is 'mean'"),
        (lambda: first.all_reduce(Tensor(1j), "max"), TypeError, "complex128"),
        (lambda: first.all_reduce([1]), TypeError, "x must be a Tensor"),
        (lambda: second.all_reduce(x), ValueError, "x is on device 0"),
        (lambda: first.all_reduce(x, stream=Stream(1)), ValueError, r"stream is on Device\(1\)"),
        (lambda: first.all_gather(x, out=x), ValueError, r"must be float32 \(6,\)"),
        (lambda: first.all_to_all(x), ValueError, "multiple of the 2 ranks"),
        (lambda: first.send(x, 5), AclError, "5"),
    ]:
        with pytest.raises(error, match=message):
            call()
    for total in first.all_reduce(x), second.all_reduce(Tensor.ones(4, device=1)):
        with pytest.raises(AclError, match="the ranks disagree"):
            total.numpy()
    first.close()
    first.close()
    with pytest.raises(ValueError, match="Communicator is closed"):
        first.barrier()


for name in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as temporary:
        globals()[name](Path(temporary))
    print(name)
