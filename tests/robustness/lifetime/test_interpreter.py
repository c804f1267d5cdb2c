"""Ctrl-C, collection, forks and the end of the interpreter."""

import gc
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pyacl import Device, Event, OpRunner, Stream, Tensor, ops
from support.toolkit import run

PRELUDE = """
import atexit, os, signal, threading, time
from pyacl import AclError, Device, Stream, Tensor, acl, api, ops

def held_stream():
    stream = Stream()
    api.aclrtSubscribeReport(1 << 63, stream.handle)
    api.aclrtLaunchCallback(id, None, api.ACL_CALLBACK_BLOCK, stream.handle)
    return stream

def interrupt(wait, *arguments):
    try:
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
        wait(*arguments)
    except KeyboardInterrupt:
        return
    raise AssertionError(f"{wait} returned")
"""


def output_of(script):
    result = run([sys.executable, "-P", "-c", PRELUDE + script], timeout=60)
    assert result.stderr == ""
    return result.stdout


def test_ctrl_c_ends_every_wait_of_every_layer():
    script = """
stream, idle = held_stream(), Stream()
x, event = ops.add(Tensor([1]), 1, stream=stream), stream.record()
for wait in (stream.synchronize, event.synchronize, Device().synchronize, x.numpy):
    interrupt(wait)
interrupt(lambda: ops.nonzero(x, stream=stream))

api.aclrtSubscribeReport(threading.get_ident(), idle.handle)
for name, *arguments in [("Stream", stream.handle), ("Event", event.handle), ("Device",)]:
    interrupt(getattr(api, f"aclrtSynchronize{name}"), *arguments)
    interrupt(getattr(api, f"aclrtSynchronize{name}WithTimeout"), *arguments, 1 << 30)
    interrupt(getattr(acl.rt, f"synchronize_{name.lower()}"), *arguments)
interrupt(api.aclrtProcessReport, -1)
interrupt(acl.rt.process_report, -1)

api.aclrtLaunchCallback(time.sleep, 1000, api.ACL_CALLBACK_BLOCK, idle.handle)
interrupt(lambda: [api.aclrtProcessReport(-1) for _ in range(2)])
print(ops.add(Tensor([1]), 2, stream=idle).item())

# A callback that never returns would hold each of these for good.
def stick():
    api.aclrtSetDevice(0)
    api.aclrtSubscribeReport(threading.get_ident(), stuck)
    api.aclrtLaunchCallback(lambda _: (inside.set(), time.sleep(1000)), None, 1, stuck)
    api.aclrtProcessReport(-1)

for end in (lambda: api.aclrtDestroyStream(stuck), api.aclFinalize):
    stuck, inside = api.aclrtCreateStream(), threading.Event()
    threading.Thread(target=stick, daemon=True).start()
    inside.wait()
    interrupt(end)
    print(api.pyaclIsLiveHandle(stuck))
"""
    assert output_of(script).split() == ["3", "False", "False"]


def test_a_handler_may_make_calls_and_let_the_wait_go_on():
    script = """
stream, other = held_stream(), Stream()
def handle(*_):
    print(ops.add(Tensor([1]), 1, stream=other).item())
    api.aclrtDestroyStreamForce(stream.handle)
signal.signal(signal.SIGALRM, handle)
event = stream.record()
signal.setitimer(signal.ITIMER_REAL, 0.01)
event.synchronize()
print(event.query())
"""
    assert output_of(script).split() == ["2", "True"]


def test_a_wait_is_not_lengthened_by_later_work():
    script = """
import pyacl
stream = Stream()
@pyacl.operator
def again(x, out):
    time.sleep(0.06)
    again(Tensor([1]), stream=stream)
again(Tensor([1]), stream=stream)
stream.synchronize()
print("over", flush=True)
os._exit(0)
"""
    assert output_of(script) == "over\n"


def test_objects_work_to_the_very_end():
    script = """
atexit.register(lambda: print((x + 1).item()))
class Last:
    def __del__(self, write=os.write):
        write(1, b"%d\\n" % self.x.item())
x, last = Tensor([1]), Last()
last.x = Tensor([3])

def work(began):
    y = Tensor.zeros(1 << 17)
    while True:
        with Stream():
            y = y + x
        began.set()
for _ in range(3):
    began = threading.Event()
    threading.Thread(target=work, args=(began,), daemon=True).start()
    began.wait()
"""
    assert "2" in output_of(script).split()
    assert sorted(output_of(script.partition("def work")[0]).split()) == ["2", "3"]


def test_multiprocessing():
    script = """
import multiprocessing, warnings
from pyacl._typed import context
warnings.simplefilter("ignore", DeprecationWarning)  # of a fork among threads

def double(n):
    try:
        return (Tensor([n]) * 2).item()
    except AclError as error:
        return error.code

def in_children():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(*pool.map(double, [1, 2]))

in_children()
x = Tensor.zeros(1 << 20) + 1
# As if another thread were starting a device.
holder = threading.Thread(target=context._lock.acquire)
holder.start(), holder.join()
in_children()
print(x[-1].item())
api.aclFinalize()
in_children()
"""
    assert output_of(script).splitlines() == ["2 4", "107002 107002", "1.0", "2 4"]


def free_bytes():
    gc.collect()
    Device().synchronize()
    return Device().memory_info()[0]


def test_objects_are_collected_in_cycles_in_any_order_on_any_thread():
    before, heap = free_bytes(), []

    def work(seed):
        choose = random.Random(seed)
        for n in range(25):
            stream, x = Stream(), Tensor(np.full(choose.choice([1, 200_000]), n, np.float32))
            y = ops.add(x, x, stream=stream)
            runner = OpRunner("Add", [y, x], [y]).run(stream)
            things = [stream, x, y[:1], runner, Event().record(stream)]
            choose.shuffle(things)
            for thing in things:
                cycle = [thing]
                cycle.append(cycle)
                heap.append(choose.choice([thing, cycle]))
            del stream, x, runner, things, thing, cycle
            with dropping:
                choose.shuffle(heap)
                del heap[10:]
            gc.collect(0)
            assert y[-1].item() == 3 * n

    dropping = threading.Lock()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    heap.clear()
    assert free_bytes() == before
