"""Runs random programs of gathers and scatters, and compares the findings with a model's.

The model has a number for each element of three tables, and applies NumPy's indexing to those. No
call waits unless the program says so, and indices are made by queued work.
Usage: random_indices.py FIRST_SEED COUNT
"""

import collections
import ctypes
import json
import os
import random
import sys
from ctypes import byref, c_int, c_int64, c_void_p
from pathlib import Path

import numpy as np

from pyacl.check.collector import VARIABLE, Collector
from pyacl.check.selection import Selection

ROWS, WIDTH, TABLES, STEPS = 12, 4, 3, 40
DEFAULT_KIND, ND = 4, 2
TYPES = {"float32": 0, "int64": 9, "bool": 12}
ELEMENTS = np.arange(TABLES * ROWS * WIDTH).reshape(TABLES, ROWS, WIDTH)
library = ctypes.CDLL("libascendcl.so")
for maker in ("aclCreateTensor", "aclCreateScalar"):
    getattr(library, maker).restype = c_void_p


def words(arguments):
    return [c_int64(a) if isinstance(a, int) else a for a in arguments]


def call(name, *arguments, line=0):
    """Findings name `line` as the place of the call."""
    code = compile("\n" * (line - 1) + "status = function(*arguments)", f"/steps{line > 0}", "exec")
    names = {"function": getattr(library, name), "arguments": words(arguments)}
    exec(code, names)
    assert names["status"] == 0, name


def create(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle.value


def describe(address, array):
    dims, strides = (
        (c_int64 * array.ndim)(*values)
        for values in (array.shape, [step // array.itemsize for step in array.strides])
    )
    kind = TYPES["float32" if np.shares_memory(array, ELEMENTS) else array.dtype.name]
    extent = (c_int64 * 1)(1 + sum((n - 1) * step for n, step in zip(dims, strides, strict=True)))
    return library.aclCreateTensor(
        *words([dims, array.ndim, kind, strides, 0, ND, extent, 1, address])
    )


class Model:
    """Streams are 0 and 1, and the host is None."""

    def __init__(self):
        self.written = np.zeros(ELEMENTS.size, bool)
        self.accesses = []  # step, stream, elements, whether it writes
        self.awaited = {0: 0, 1: 0}  # the step up to which each waits for the other
        self.over = {0: 0, 1: 0}
        self.expected = set()

    def touch(self, step, stream, reads=(), writes=()):
        own = [(set(np.ravel(reads)), False), (set(np.ravel(writes)), True)]
        for earlier, other, elements, other_writes in self.accesses:
            ordered = earlier <= max(self.over[other], self.awaited.get(stream, 0))
            meets = any(elements & mine and (other_writes or w) for mine, w in own)
            if meets and other != stream and not ordered:
                self.expected.add((step, "missing-sync" if stream is None else "stream-race"))
        if stream is not None:
            self.accesses += [(step, stream, *access) for access in own]

    def move(self, step, stream, to, source):
        self.touch(step, stream, source, to)
        for target, origin in zip(np.ravel(to), np.ravel(source), strict=True):
            self.written[target] = self.written[origin]

    def compute(self, step, stream, reads=(), writes=()):
        self.touch(step, stream, reads, writes)
        if not self.written[np.ravel(reads).astype(int)].all():
            self.expected.add((step, "uninitialized-read"))
        self.written[np.ravel(writes).astype(int)] = True

    def synchronize(self, step, stream):
        self.over[stream] = step
        self.over[1 - stream] = max(self.over[1 - stream], self.awaited[stream])


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.model = Model()
        self.streams = [create("aclrtCreateStream") for _ in range(2)]
        self.memory, self.events = [], []
        self.base = self.allocate(4 * ELEMENTS.size)
        self.step = seed * STEPS
        one = ctypes.c_float(1)
        self.one = library.aclCreateScalar(byref(one), c_int(TYPES["float32"]))

    def allocate(self, size):
        self.memory.append(create("aclrtMalloc", size, 0))
        return self.memory[-1]

    def address(self, view):
        return self.base + 4 * int(view.flat[0])

    def tensor(self, value):
        """Indices and masks get their values in the stream's order."""
        if not isinstance(value, np.ndarray):
            return value
        if np.shares_memory(value, ELEMENTS):
            return describe(self.address(value), value)
        size = value.nbytes
        ready, late = self.allocate(size), self.allocate(size)
        call("aclrtMemcpy", ready, size, value.ctypes.data, size, DEFAULT_KIND)
        call("aclrtMemcpyAsync", late, size, ready, size, DEFAULT_KIND, self.streams[self.stream])
        return describe(late, value)

    def launch(self, name, *arguments):
        size, executor = c_int64(), c_void_p()
        handles = [self.tensor(argument) for argument in arguments]
        planning = f"aclnn{name}GetWorkspaceSize"
        call(planning, *handles, byref(size), byref(executor), line=self.step)
        workspace = self.allocate(size.value) if size.value else 0
        call(f"aclnn{name}", workspace, size, executor, self.streams[self.stream], line=self.step)

    def choose(self):
        """A table, some of its rows, and as many neighbouring rows of another."""
        first, second = self.random.sample(range(TABLES), 2)
        table = ELEMENTS[first, :: self.random.choice([1, 1, 2])]
        count = self.random.randint(1, 3)
        start = self.random.randrange(ROWS - count + 1)
        rows = np.array(self.random.choices(range(len(table)), k=count))
        return table, rows, ELEMENTS[second, start : start + count]

    def each_element(self, table, dense):
        index = np.reshape(self.random.choices(range(len(table)), k=dense.size), dense.shape).copy()
        return index, np.take_along_axis(table, index, 0)

    def index_select(self, at, table, rows, dense):
        self.launch("IndexSelect", table, 0, rows, dense)
        self.model.move(*at, dense, table[rows])

    def gather(self, at, table, _, dense):
        index, chosen = self.each_element(table, dense)
        self.launch("Gather", table, 0, index, dense)
        self.model.move(*at, dense, chosen)

    def take(self, at, table, _, dense):
        index = np.reshape(self.random.choices(range(table.size), k=dense.size), dense.shape).copy()
        self.launch("Take", table, index, dense)
        self.model.move(*at, dense, table.take(index))

    def index_copy(self, at, table, rows, dense):
        self.launch("InplaceIndexCopy", table, 0, rows, dense)
        self.model.move(*at, table[rows], dense)

    def scatter(self, at, table, _, dense):
        index, chosen = self.each_element(table, dense)
        self.launch("Scatter", table, 0, index, dense, 0, table)
        self.model.move(*at, chosen, dense)

    def scatter_nd(self, at, table, rows, dense):
        rows[0] = self.random.choice([rows[0], -1])
        self.launch("ScatterNdUpdate", table, rows.reshape(-1, 1), dense)
        self.model.move(*at, table[rows[rows >= 0]], dense[rows >= 0])

    def masked_scatter(self, at, table, _, dense):
        whole = ELEMENTS[table.flat[0] // (ROWS * WIDTH)]
        mask = np.zeros(whole.shape, bool)
        mask.flat[self.random.sample(range(mask.size), 3)] = True
        self.launch("InplaceMaskedScatter", whole, mask, dense)
        self.model.move(*at, whole[mask], dense.flat[:3])

    def index_add(self, at, table, rows, dense):
        self.launch("IndexAdd", table, 0, rows, dense, self.one, table)
        self.model.compute(*at, [table[rows], dense], table[rows])

    def index_fill(self, at, table, rows, _):
        self.launch("InplaceIndexFill", table, 0, rows, self.one)
        self.model.compute(*at, writes=table[rows])

    def negate(self, at, table, rows, dense):
        self.launch("Neg", table[rows[0]], dense[0])
        self.model.compute(*at, table[rows[0]], dense[0])

    def clear(self, at, _table, _rows, dense):
        size, stream = 4 * dense.size, self.streams[self.stream]
        call("aclrtMemsetAsync", self.address(dense), size, 0, size, stream, line=self.step)
        self.model.compute(*at, writes=dense)

    def download(self, at, _table, _rows, dense):
        size, host = 4 * WIDTH, (ctypes.c_float * WIDTH)()
        call("aclrtMemcpy", host, size, self.address(dense), size, DEFAULT_KIND, line=self.step)
        self.model.touch(at[0], None, dense[0])

    def hand_over(self, *_):
        call("pyaclMarkPoolBlock", self.base, 4 * ELEMENTS.size, 1)
        self.model.written[:] = False

    def wait(self, *_):
        self.events.append(create("aclrtCreateEvent"))
        call("aclrtRecordEvent", self.events[-1], self.streams[1 - self.stream])
        call("aclrtStreamWaitEvent", self.streams[self.stream], self.events[-1])
        self.model.awaited[self.stream] = self.step

    def synchronize(self, at, *_):
        call("aclrtSynchronizeStream", self.streams[self.stream])
        self.model.synchronize(*at)

    def run(self):
        weights = {self.clear: 6, self.negate: 6, self.wait: 4, self.hand_over: 0.2}
        actions = [self.index_select, self.gather, self.take, self.index_copy, self.scatter]
        actions += [self.scatter_nd, self.masked_scatter, self.index_add, self.index_fill]
        actions += [self.download, self.synchronize, *weights]
        for action in self.random.choices(actions, [weights.get(a, 2) for a in actions], k=STEPS):
            self.step += 1
            self.stream = self.random.randrange(2)
            action((self.step, self.stream), *self.choose())
        call("aclrtSynchronizeDevice")
        for name, handles in [
            ("aclrtFree", self.memory),
            ("aclrtDestroyEvent", self.events),
            ("aclrtDestroyStream", self.streams),
        ]:
            for handle in handles:
                call(name, handle)
        return self.model.expected


def main(first, count):
    call("aclInit", None)
    call("aclrtSetDevice", 0)
    expected = set().union(*(Program(seed).run() for seed in range(first, first + count)))
    collector = Collector(Path(os.environ[VARIABLE]), Selection(), with_subfolders=False)
    collector.read_new()
    records = [json.loads(source.finding.json_line()) for source in collector.recount()]
    found = {(record["line"], record["kind"]) for record in records}
    assert found == expected, (
        f"false: {sorted(found - expected)}; missed: {sorted(expected - found)}"
    )
    agreed = collections.Counter(kind for _, kind in found)
    print(json.dumps(agreed | collections.Counter(nothing=count * STEPS - len(dict(found)))))


main(int(sys.argv[1]), int(sys.argv[2]))
