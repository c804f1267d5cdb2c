"""Leaks memory from many kinds of stack, and prints Python's own account of each, by size.

It needs only the standard library, so that any interpreter can run it.
"""

import asyncio
import atexit
import ctypes
import json
import sys
import threading
import traceback

acl = ctypes.CDLL("libascendcl.so")
assert acl.aclInit(None) == 0
stacks = {}


def note(size):
    frames = traceback.extract_stack(sys._getframe(1))
    stacks[size] = [[frame.filename, frame.lineno, frame.name] for frame in reversed(frames)]
    return ctypes.c_size_t(size)


def leak(size):
    assert acl.aclrtSetDevice(0) == 0
    assert acl.aclrtMalloc(ctypes.byref(ctypes.c_void_p()), note(size), 0) == 0


def define(source, file):
    names = {"acl": acl, "ctypes": ctypes, "leak": leak, "note": note}
    exec(compile(source, file, "exec"), names)
    return names


def generator():
    yield leak(2)


async def coroutine():
    leak(3)


class Specialised:
    def __init__(self, size):
        if size:
            leak(size)


LIBRARY = """
def descend(depth, size):
    if depth:
        return descend(depth - 1, size)
    acl.aclrtMalloc(ctypes.byref(ctypes.c_void_p()), note(size), 0)
"""

leak(1)
list(generator())
asyncio.run(coroutine())
for size in [0] * 200 + [4]:
    Specialised(size)
thread = threading.Thread(target=leak, args=(5,))
thread.start()
thread.join()
define(LIBRARY, "/env/site-packages/deep.py")["descend"](200, 6)
in_torch = define(LIBRARY, "/env/site-packages/torch/deep.py")["descend"]
define("def serve(step): step(9, 13)", "/env/site-packages/server.py")["serve"](in_torch)
for size, name in enumerate(["é", "模型", "𠮷"], 7):
    define(f"def {name}(): leak({size})\n{name}()", f'/{name}/"quoted"\\.py')
define("leak(10)", "/not-utf8-\udcff.py")
# Each is freed before the next, which takes its addresses.
for size in range(100, 400):
    define("\n" * (size // 2) + f"leak({size})", f"/generated{size % 2}.py")
sys.settrace(lambda *_: None)
leak(11)
sys.settrace(None)
atexit.register(lambda: print(json.dumps(stacks)))
atexit.register(leak, 12)
