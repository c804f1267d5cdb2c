"""Runs random programs, and after each call compares the checker's new findings with a model's.

The model is a graph of all work, and sets of bytes. Usage: random_programs.py FIRST_SEED COUNT
"""

import collections
import ctypes
import json
import os
import random
import re
import sys
from ctypes import byref, c_int, c_int64, c_void_p
from pathlib import Path

SIZE, STEPS = 8192 + 256, 80
# Accesses gather around a page's end, where the checker's own units meet.
WINDOW = range(4096 - 64, 4096 + 64)
DEFAULT_KIND, FLOAT, ND = 4, 0, 2
library = ctypes.CDLL("libascendcl.so")
library.aclCreateTensor.restype = c_void_p


def words(arguments):
    return [c_int64(a) if isinstance(a, int) else a for a in arguments]


def call(name, *arguments):
    assert getattr(library, name)(*words(arguments)) == 0, name


def create(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle.value


class Model:
    def __init__(self):
        self.parents = []  # of each node
        self.last = {}  # each stream's latest node
        self.known = set()  # the nodes that the host has waited for
        self.accesses = []  # node, bytes, whether it writes
        self.unwritten = set()

    def node(self, stream, also_after=None):
        self.parents.append({self.last.get(stream), also_after} - {None})
        self.last[stream] = len(self.parents) - 1
        return self.last[stream]

    def ancestry(self, node):
        seen, todo = set(), {node} - {None}
        while todo:
            seen |= todo
            todo = set().union(*(self.parents[n] for n in todo)) - seen
        return seen

    def learn(self, node):
        self.known |= self.ancestry(node)

    def access(self, stream, reads, writes):
        """The kinds of finding for one piece of work. A stream of None is the host."""
        node = None if stream is None else self.node(stream)
        before, reads, writes = self.known | self.ancestry(node), set(reads), set(writes)
        conflicts = any(
            other not in before and not touched.isdisjoint(writes | reads if wrote else writes)
            for other, touched, wrote in self.accesses
        )
        if node is not None:
            self.accesses += [(node, reads, False), (node, writes, True)]
        return {"missing-sync" if stream is None else "stream-race"} if conflicts else set()

    def move(self, sources, targets):
        undefined = {t for s, t in zip(sources, targets, strict=True) if s in self.unwritten}
        self.unwritten = self.unwritten - set(targets) | undefined


class Program:
    """Each step makes a call, and gives the kinds that the model expects of it."""

    def __init__(self, seed):
        self.random, self.model = random.Random(seed), Model()
        self.streams = [create("aclrtCreateStream") for _ in range(3)]
        self.records = {create("aclrtCreateEvent"): None for _ in range(3)}
        self.device = [self.allocate() for _ in range(3)]
        self.pinned = [create("aclrtMallocHost", SIZE) for _ in range(2)]

    def allocate(self):
        base = create("aclrtMalloc", SIZE, 0)
        if self.random.random() < 0.5:
            call("aclrtMemset", base, SIZE, 0, SIZE)
        else:
            self.model.unwritten |= {base + at for at in range(WINDOW.start, WINDOW.stop + 512)}
        return base

    def close(self):
        call("aclrtSynchronizeDevice")
        for name, handles in [
            ("aclrtDestroyStream", self.streams),
            ("aclrtDestroyEvent", self.records),
            ("aclrtFree", self.device),
            ("aclrtFreeHost", self.pinned),
        ]:
            for handle in handles:
                call(name, handle)

    def stream(self):
        return self.random.choice(self.streams)

    def event(self):
        return self.random.choice(list(self.records))

    def transfer(self, name, *arguments):
        stream = self.stream() if self.random.random() < 0.8 else None
        call(name + "Async", *arguments, stream) if stream else call(name, *arguments)
        return stream

    def copy(self):
        width, height = self.random.randint(1, 24), self.random.choice([1, 1, 2, 5])
        bases = self.random.sample(self.device + self.pinned, 2)
        sides = [
            (b + self.random.choice(WINDOW), width + self.random.randint(0, 24)) for b in bases
        ]
        if height == 1:
            arguments = ["aclrtMemcpy", sides[0][0], width, sides[1][0], width]
        else:
            arguments = ["aclrtMemcpy2d", *sides[0], *sides[1], width, height]
        stream = self.transfer(*arguments, DEFAULT_KIND)
        to, source = (
            [start + row * pitch + i for row in range(height) for i in range(width)]
            for start, pitch in sides
        )
        if bases[0] in self.device:
            self.model.move(source, to)
        return self.model.access(stream, source, to)

    def fill(self):
        start = self.random.choice(self.device + self.pinned) + self.random.choice(WINDOW)
        size = self.random.choice([1, 7, 40, 200])
        stream = self.transfer("aclrtMemset", start, size, 0, size)
        self.model.unwritten -= set(range(start, start + size))
        return self.model.access(stream, [], range(start, start + size))

    def view(self, base, rows, columns):
        step, offset = self.random.randint(1, 3), self.random.randrange(16)
        gap = self.random.randint(0, 3)
        strides = self.random.choice([(columns * step + gap, step), (step, rows * step + gap)])
        data, pair = base + WINDOW.start + 4 * self.random.randrange(8), c_int64 * 2
        arguments = pair(rows, columns), 2, FLOAT, pair(*strides), offset, ND, pair(128), 1, data
        elements = [i * strides[0] + j * strides[1] for i in range(rows) for j in range(columns)]
        touched = [data + 4 * (offset + element) + i for element in elements for i in range(4)]
        return library.aclCreateTensor(*words(arguments)), touched

    def operator(self):
        shape = self.random.randint(1, 3), self.random.randint(1, 4)
        (x, source), (y, to) = (self.view(b, *shape) for b in self.random.sample(self.device, 2))
        stream, executor, kinds = self.stream(), c_void_p(), set()
        if self.random.random() < 0.5:
            name, tensors = "aclnnInplaceCopy", (y, x)
            self.model.move(source, to)
        else:
            name, tensors = "aclnnNeg", (x, y)
            kinds = set() if self.model.unwritten.isdisjoint(source) else {"uninitialized-read"}
            self.model.unwritten -= set(to)
        call(name + "GetWorkspaceSize", *tensors, byref(c_int64()), byref(executor))
        call(name, 0, 0, executor, stream)
        call("aclDestroyTensor", x)
        call("aclDestroyTensor", y)
        return kinds | self.model.access(stream, source, to)

    def touch(self):
        address = self.random.choice(self.pinned) + self.random.choice(WINDOW)
        byte, writes = ctypes.c_ubyte.from_address(address), self.random.random() < 0.5
        # After a finding, the pages stay open until the next copy, launch or wait.
        call("aclrtMemset", self.pinned[0], 1, 0, 1)
        if writes:
            ctypes.memset(address, 1, 1)
        else:
            assert byte.value >= 0
        return self.model.access(None, [address], [address] * writes)

    def free(self):
        buffers = self.random.choice([self.device, self.pinned])
        base = buffers.pop(self.random.randrange(len(buffers)))
        call("aclrtFree" if buffers is self.device else "aclrtFreeHost", base)
        is_in_use = self.model.access(None, [], range(base, base + SIZE))
        buffers.append(
            self.allocate() if buffers is self.device else create("aclrtMallocHost", SIZE)
        )
        return {"use-after-free"} if is_in_use else set()

    def record(self):
        event, stream = self.event(), self.stream()
        call("aclrtRecordEvent", event, stream)
        self.records[event] = self.model.node(stream)

    def reset(self):
        event = self.event()
        call("aclrtResetEvent", event, self.stream())
        self.records[event] = None

    def wait(self):
        event, stream = self.event(), self.stream()
        call("aclrtStreamWaitEvent", stream, event)
        self.model.node(stream, self.records[event])

    def synchronize(self):
        event, stream, status = self.event(), self.stream(), c_int()
        match self.random.randrange(4):
            case 0:
                call("aclrtSynchronizeStream", stream)
                self.model.learn(self.model.last.get(stream))
            case 1:
                call("aclrtSynchronizeEvent", event)
                self.model.learn(self.records[event])
            case 2:
                call("aclrtStreamQuery", stream, byref(status))
                self.model.learn(self.model.last.get(stream) if status.value == 0 else None)
            case _:
                call("aclrtQueryEventStatus", event, byref(status))
                self.model.learn(self.records[event] if status.value == 1 else None)


WEIGHTS = {
    Program.copy: 8,
    Program.fill: 3,
    Program.operator: 8,
    Program.touch: 5,
    Program.free: 1,
    Program.record: 6,
    Program.reset: 1,
    Program.wait: 6,
    Program.synchronize: 2,
}


def reported():
    counts = collections.Counter()
    for path in Path(os.environ["PYACL_CHECK_DIR"]).glob("*.findings"):
        for count, kind in re.findall(
            r'\{"count": +(\d+),[^,]*, "kind": "(.*?)"', path.read_text()
        ):
            counts[kind] += int(count)
    return counts


def main(first_seed, count):
    call("aclInit", None)
    call("aclrtSetDevice", 0)
    before, agreed = reported(), collections.Counter()
    for seed in range(first_seed, first_seed + count):
        program = Program(seed)
        steps = program.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)
        for number, step in enumerate(steps):
            expected, after = step(program) or set(), reported()
            found, before = set(after - before), after
            assert found == expected, f"{seed=}, {step.__name__} {number}: {found=}, {expected=}"
            agreed.update(expected or ["nothing"])
        program.close()
    assert reported() == before
    print(json.dumps(agreed))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
