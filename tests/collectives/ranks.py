"""Starts ranks as processes, for a few milliseconds each.

    def add_up(rank, count):
        end = rank.join()
        x = end.put(np.ones(count, np.float32))
        api.HcclAllReduce(x, x, count, api.HCCL_DATA_TYPE_FP32, api.HCCL_REDUCE_SUM, *end.where)
        return end.get(x, count, np.float32).tolist()

    assert run_ranks(add_up, 3, 2) == [[3, 3]] * 3

Each rank is a fork of one Python, the nursery, which has imported the function's module and has
never called the runtime. So the function must be at the top of its module, and its arguments and
result must pickle.
"""

import atexit
import contextlib
import ctypes
import faulthandler
import functools
import importlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

import numpy as np

from pyacl import AclError, api
from pyacl._toolkit import environment
from support.toolkit import ROOT

HANG_SECONDS = 120


@dataclass
class Ended:
    """The result of a rank whose function never returned. A signal's status is negative."""

    status: int


KILLED = Ended(-signal.SIGKILL)


def failure_of(call, *arguments):
    """The status and the message of a call that must fail."""
    try:
        call(*arguments)
    except AclError as error:
        return error.code, str(error)
    raise AssertionError(f"{call.__name__} did not fail")


def hold(stream):
    """Until this thread calls aclrtProcessReport."""
    api.aclrtSubscribeReport(threading.get_ident(), stream)
    api.aclrtLaunchCallback(id, None, api.ACL_CALLBACK_BLOCK, stream)


def interrupt(wait, *arguments):
    """Presses Ctrl-C during a call, which must raise for it."""
    try:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        wait(*arguments)
    except KeyboardInterrupt:
        return
    raise AssertionError(f"{wait.__name__} returned")


def files_of(process):
    """What its descriptors stand for."""
    for entry in Path(f"/proc/{process}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield str(entry.readlink())


def exit_in_order():
    """Ends the rank through the exit handlers, which one that returns leaves out."""
    atexit._run_exitfuncs()
    ctypes.CDLL(None).exit(0)


class End:
    """One rank's end of a communicator, with a stream of its device."""

    def __init__(self, comm, device, stream=None):
        self.comm, self.device = comm, device
        self.rank, self.size = api.HcclGetRankId(comm), api.HcclGetRankSize(comm)
        api.aclrtSetDevice(device)
        self.stream = stream or api.aclrtCreateStream()

    @property
    def where(self):
        """The last two arguments of a call. It also makes the device this thread's."""
        api.aclrtSetDevice(self.device)
        return self.comm, self.stream

    def put(self, array):
        """The address of a copy on the device."""
        api.aclrtSetDevice(self.device)
        address = api.aclrtMalloc(max(array.nbytes, 1), api.ACL_MEM_MALLOC_HUGE_FIRST)
        self.write(address, array)
        return address

    def write(self, address, array):
        if array.size:
            data = array.tobytes()
            api.aclrtMemcpy(address, len(data), data, len(data), api.ACL_MEMCPY_HOST_TO_DEVICE)

    def get(self, address, count, dtype):
        """Waits for the stream first."""
        self.synchronize()
        data = bytearray(count * np.dtype(dtype).itemsize)
        if data:
            api.aclrtMemcpy(data, len(data), address, len(data), api.ACL_MEMCPY_DEVICE_TO_HOST)
        return np.frombuffer(data, dtype)

    def synchronize(self):
        api.aclrtSynchronizeStream(self.stream)


class Rank:
    """What a rank's function gets. Its ways to the other ranks are pipes, and not the runtime's."""

    def __init__(self, number, size, pipes):
        self.number, self.size, self._pipes = number, size, pipes
        self._has_started = False

    def tell(self, other, value):
        self._pipes[self.number][other][1].send(value)

    def hear(self, other):
        return self._pipes[other][self.number][0].recv()

    def share(self, value, teller=0):
        """Gives every rank the teller's value."""
        if self.number != teller:
            return self.hear(teller)
        for other in set(range(self.size)) - {teller}:
            self.tell(other, value)
        return value

    def meet(self):
        """Waits until every rank has called this."""
        for teller in range(self.size):
            self.share(None, teller)

    def start(self, device=None):
        """Starts the runtime if need be, and sets the device, which is by default its own."""
        if not self._has_started:
            api.aclInit(None)
            self._has_started = True
        api.aclrtSetDevice(self.number if device is None else device)

    def root_info(self):
        return self.share(api.HcclGetRootInfo() if self.number == 0 else None)

    def join(self):
        """Makes a communicator of all the ranks."""
        self.start()
        return End(api.HcclCommInitRootInfo(self.size, self.root_info(), self.number), self.number)

    def join_alone(self, size):
        """Makes every End of a communicator in this one process. It needs `size` devices."""
        self.start()
        return [End(comm, i) for i, comm in enumerate(api.HcclCommInitAll(range(size)))]


# The nursery


class _Raised(str):
    """The traceback of a rank."""

    __slots__ = ()


def _be_rank(function, rank, arguments, env, report):
    try:
        faulthandler.register(signal.SIGALRM, chain=True)
        signal.alarm(HANG_SECONDS)
        os.environ.update(env)
        report.send(function(rank, *arguments))
    except BaseException:
        report.send(_Raised(traceback.format_exc()))
    finally:
        os._exit(0)


def _raise_ranks(module, name, size, arguments, env):
    function = getattr(importlib.import_module(module), name)
    pipes = [[multiprocessing.Pipe(duplex=False) for _ in range(size)] for _ in range(size)]
    children, results = {}, [None] * size
    for number in range(size):
        reader, writer = multiprocessing.Pipe(duplex=False)
        if (process := os.fork()) == 0:
            _be_rank(function, Rank(number, size, pipes), arguments, env, writer)
        writer.close()
        children[reader] = number, process, os.pidfd_open(process)
    while children:
        # A rank's own child may keep its pipe open.
        ready = wait([*children, *(ending for *_, ending in children.values())])
        reader = next(r for r, (*_, ending) in children.items() if r in ready or ending in ready)
        number, process, ending = children.pop(reader)
        results[number] = _result_of(reader, process)
        os.close(ending)
        if isinstance(results[number], _Raised):  # the others may be waiting for it
            for _, other, _ in children.values():
                os.kill(other, signal.SIGKILL)
    return results


def _result_of(reader, process):
    try:
        results = [reader.recv()] if reader.poll() else []
    except EOFError:
        results = []
    status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    return results[0] if results and status == 0 else Ended(status)


def serve(descriptor):
    parent = Connection(descriptor)
    faulthandler.enable()
    while True:
        try:
            request = parent.recv_bytes()
        except EOFError:
            return
        parent.send(_raise_ranks(*pickle.loads(request)))


@functools.cache
def _nursery():
    own, other = multiprocessing.Pipe()
    path = [ROOT / "tests", ROOT / "libacl/gen", os.environ.get("PYTHONPATH", "")]
    env = os.environ | environment(os.environ)
    env |= {"PYTHONPATH": os.pathsep.join(map(str, path)), "OPENBLAS_NUM_THREADS": "1"}
    env |= {"HCCL_IF_IP": "", "HCCL_SOCKET_IFNAME": ""}  # no test listens on a real network
    script = f"from collectives.ranks import serve; serve({other.fileno()})"
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", script], env=env, pass_fds=[other.fileno()]
    )
    other.close()
    atexit.register(lambda: (own.close(), process.wait()))
    return own


def run_ranks(function, size, *arguments, env=None, may_end=()):
    """Runs `function(rank, *arguments)` in `size` processes, and gives their results in order.

    There are `size` devices, unless `env` says otherwise. An exception in a rank fails the test. So
    does a rank that ends before it returns, unless it is among `may_end`; its result is an Ended.
    """
    settings = {"PYACL_DEVICE_COUNT": size} | (env or {})
    settings = {name: str(value) for name, value in settings.items()}
    try:
        _nursery().send((function.__module__, function.__name__, size, arguments, settings))
        results = _nursery().recv()
    except BaseException:
        _nursery.cache_clear()  # its answer would go to the next test
        raise
    for number, result in enumerate(results):
        assert not isinstance(result, _Raised), f"rank {number} raised:\n{result}"
    for number, result in enumerate(results):
        assert number in may_end or not isinstance(result, Ended), f"rank {number}: {result}"
    return results
