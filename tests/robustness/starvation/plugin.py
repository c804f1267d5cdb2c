"""A pytest plugin that runs each test fed, starved, and fed again. While it is starved, every call
through `pyacl.api` fails at each of its requests in turn before it goes through. The test checks
the results. What is held is compared after the fed runs."""

import ctypes
import gc
import itertools
import re
import tempfile
from pathlib import Path

import pytest

from pyacl import AclError, _toolkit
from robustness import starvation

with tempfile.TemporaryDirectory() as folder:
    (Path(folder) / "lib64").symlink_to(starvation.BUILT)
    installed, _toolkit.PREFIX = _toolkit.PREFIX, Path(folder)
    from pyacl import api

    _toolkit.PREFIX = installed


class Ledger(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_long)
        for name in ("requests", "refusals", "blocks", "mapped_bytes", "threads")
    ]


famine = ctypes.CDLL(str(starvation.FAMINE))
famine.famine_watch_library()
famine.famine_begin.argtypes = [ctypes.c_long, ctypes.c_bool]
ledger = ctypes.POINTER(Ledger).in_dll(famine, "famine_ledger").contents
is_starving = False

# Longer plans repeat themselves, and a whole sweep takes the square of their length.
MOST_REQUESTS = 100


def swept(name, function):
    def call(*arguments, **keywords):
        turns = range(1, MOST_REQUESTS + 1) if is_starving else ()
        for nth, lasting in itertools.product(turns, (False, True)):
            before = ledger.refusals
            famine.famine_begin(nth, lasting)
            try:
                return function(*arguments, **keywords)
            except AclError as error:
                says_why = re.search(f"{name}: .*(memory|thread)", str(error))
                if ledger.refusals == before or not says_why:
                    raise
            finally:
                famine.famine_begin(0, False)
        return function(*arguments, **keywords)

    return call


for name, function in list(vars(api).items()):
    # That one has no status to fail with.
    if re.match("(py)?acl", name) and callable(function) and name != "aclSetTensorDescName":
        setattr(api, name, swept(name, function))


def holdings():
    from operators import device

    device.start()
    gc.collect()
    api.aclrtSynchronizeDevice()
    return ledger.blocks, ledger.mapped_bytes


def pytest_collection_finish():
    gc.freeze()  # or each collection would go through all of PyTorch


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    global is_starving  # noqa: PLW0603
    item.runtest()
    before = holdings()
    is_starving = True
    try:
        yield
    finally:
        is_starving = False
    item.runtest()
    after = holdings()
    if after != before:  # the test itself may leave things behind
        item.runtest()
        for a, b, c in zip(before, after, holdings(), strict=True):
            assert b - a <= 2 * (c - b), "the starved calls leaked"


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"refused {ledger.refusals}")
