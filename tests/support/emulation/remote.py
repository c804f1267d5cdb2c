"""Sends the calls of pyacl.api to server.c in another process, which may be an emulated one.

Handles and device addresses are only numbers here. Host memory is copied there and back.
"""

import contextlib
import functools
import gc
import os
import struct
import subprocess
import threading
from dataclasses import dataclass

import pytest

from pyacl import api
from pyacl._bindings import irregular, irregular_hccl, library, marshal
from pyacl._bindings.library import ffi, lib
from support import toolkit

WORD, REAL, SENDS, GETS = 0, 1, 2, 4
MASK = 2**64 - 1
pair = struct.Struct("<QQ").pack


@dataclass
class Bytes:
    """An argument that stands for the address of a copy of `view`."""

    kind: int
    view: object


def at(address, size, kind):
    return Bytes(kind, ffi.buffer(ffi.cast("char *", address), size)) if address else 0


def in_copy(to, room, source, size, kind, *stream):
    if kind == api.ACL_MEMCPY_HOST_TO_DEVICE:
        source = at(source, size, SENDS)
    elif kind == api.ACL_MEMCPY_DEVICE_TO_HOST:
        assert not stream, "a queued copy cannot reach this process"
        to = at(to, size, GETS)
    return to, room, source, size, kind, *stream


# The calls that take host memory as a plain address.
HOST_ADDRESSES = {
    "aclrtMemcpy": in_copy,
    "aclrtMemcpyAsync": in_copy,
    "aclCreateScalar": lambda value, dtype: (at(value, api.aclDataTypeSize(dtype), SENDS), dtype),
}


class NoCollectives:
    """Their handles would otherwise come from this process's runtime, and mean nothing there."""

    def __getattr__(self, name):
        raise NotImplementedError(f"{name} is not sent to the server; test collectives from C")

    __getitem__ = __getattr__


def real_bits(c_type, value):
    return Bytes(REAL, bytes(ffi.buffer(ffi.new(f"{c_type.cname} *", value))).ljust(8, b"\0"))


def encoded(c_type, value):
    if isinstance(value, Bytes):
        return value
    if c_type.cname in ("float", "double"):
        return real_bits(c_type, value)
    if isinstance(value, bytes):
        return Bytes(SENDS, value)
    if isinstance(value, ffi.CData):
        return Bytes(SENDS | GETS, ffi.buffer(value)) if value else 0
    return int(value)


@contextlib.contextmanager
def no_collection():
    """A finaliser's call would land in the middle of another."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Server:
    """Stands in for the library that cffi has opened."""

    def __init__(self, program):
        self._process = subprocess.Popen(
            [program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | toolkit.environment(os.environ),
        )
        self._lock = threading.Lock()

    def close(self):
        self._process.communicate()

    def call(self, name, *arguments):
        """Takes ints and Bytes, and gives the bits of the result."""
        request, wanted = [pair(len(name), len(arguments)), name.encode()], []
        for argument in arguments:
            if not isinstance(argument, Bytes):
                request.append(pair(WORD, argument & MASK))
            elif argument.kind == REAL:
                request += [REAL.to_bytes(8, "little"), argument.view]
            else:
                request.append(pair(argument.kind, len(argument.view)))
                if argument.kind & SENDS:
                    request.append(argument.view)
                if argument.kind & GETS:
                    wanted.append(argument.view)
        with no_collection(), self._lock:
            self._process.stdin.write(b"".join(request))
            self._process.stdin.flush()
            result = self._process.stdout.read(8)
            if not result:
                test = os.environ["PYTEST_CURRENT_TEST"]
                pytest.exit(f"{name} ended the server with status {self._process.wait()}: {test}")
            for view in wanted:
                self._process.stdout.readinto(view)
        return int.from_bytes(result, "little")

    def fetch(self, c_type, address, count):
        copy = ffi.new(f"{c_type.cname}[]", count + 1)
        size = count * ffi.sizeof(c_type)
        self.call("memcpy", Bytes(GETS, ffi.buffer(copy, size)), address, size)
        return copy

    def string(self, address):
        if not address:
            return ffi.NULL
        return self.fetch(ffi.typeof("char"), address, self.call("strlen", address))

    def __getattr__(self, name):
        prototype = ffi.typeof(getattr(lib, name))
        function = functools.partial(self.call_typed, name, prototype.args, prototype.result)
        setattr(self, name, function)
        return function

    def call_typed(self, name, types, result_type, *values):
        if name in HOST_ADDRESSES:
            values = HOST_ADDRESSES[name](*values)
        bits = self.call(name, *map(encoded, types, values))
        for c_type, value in zip(types, values, strict=True):
            if c_type.cname == "char * *":
                value[0] = self._latest_string = self.string(int(ffi.cast("uintptr_t", value[0])))
        if result_type.cname == "char *":
            return self.string(bits)
        return None if result_type.kind == "void" else int(ffi.cast(result_type, bits))

    def call_words(self, name, outputs, *words):
        """As pyacl._bindings.words.call."""
        results = [ffi.new("uint64_t *") for _ in range(outputs)]
        words = [0 if word is None else word for word in words]
        if status := getattr(self, name)(*words, *results):
            raise library.failure(status)
        values = tuple(result[0] for result in results)
        return values[0] if outputs == 1 else values or None

    def take_array(self, pointer, count):
        """As pyacl._bindings.marshal.take_array."""
        address = int(ffi.cast("uintptr_t", pointer))
        values = tuple(self.fetch(ffi.typeof(pointer).item, address, count))[:count]
        self.call("free", address)
        return values


def connect(program):
    """From now on, pyacl.api calls the runtime in `program`."""
    server = Server(program)
    api._lib = irregular.lib = library.lib = marshal.lib = server
    irregular_hccl.lib = irregular_hccl.addresses = NoCollectives()
    api._addresses = {name: name for name in dir(api)}
    api._call_words = server.call_words
    marshal.take_array = server.take_array
    return server
