"""Tries each function of pyacl.api and of acl with each wrong Python value.

`python -m robustness.exports.python_calls [PATTERNS]` prints what is wrong.
"""

import inspect
import re
import sys
from functools import partial

import numpy as np

from pyacl import AclError, acl, api
from robustness.exports.apart import run_apart
from robustness.exports.declared import FUNCTIONS, is_among
from robustness.exports.python_values import (
    FLOATS,
    INTEGERS,
    LISTS,
    NO_USE,
    REFUSALS,
    TEXTS,
    TWO_BILLION,
    WITH_NULL,
    WRONG,
    brief,
    is_one_of,
)
from robustness.exports.valid import valid_arguments
from robustness.exports.world import BYTES
from support.toolkit import SANITIZER

_HOST = np.zeros(BYTES, np.uint8)

# Where Python's parameters are not C's. Each gives the arguments that differ.
VALID = {
    "HcclCommInitRootInfoConfig": lambda _: {"commName": "word"},
    "HcclCreateSubCommConfig": lambda world: {"comm": world.comm(), "commName": "word"},
    "Hccl*V": lambda _: {
        "sendCounts": [8],
        "recvCounts": [8],
        "sendDispls": [0],
        "recvDispls": [0],
    },
    "HcclBatchSendRecv": lambda world: {"sendRecvInfo": [(0, world.memory(), 8, 0, 1)]},
    "aclCreateScalar": lambda _: {"value": 1.5},
    "aclmdlRICaptureThreadExchangeMode": lambda _: {"mode": 0},
    "aclrtSetStreamAttribute": lambda _: {"value": 1},
    "aclrtLaunchCallback aclrtLaunchHostFunc": lambda _: {"fn": id},
    "aclrtMallocPhysical aclrtMemGetAllocationGranularity": lambda _: {"deviceId": 0},
    "aclSetTensorShapeRange": lambda _: {"dimsRange": _HOST.ctypes.data},
    "init": lambda _: {"config_path": None},
    "app_log": lambda _: {"level": 0, "message": "word"},
    "free": lambda world: {"address": api.aclrtMalloc(BYTES, 0)},
    "free_host": lambda world: {"address": api.aclrtMallocHost(BYTES)},
    "memset*": lambda world: (
        {"address": _HOST.ctypes.data, "value": 1, "stream": world.stream}
        | {"max_count": 2**62, "count": BYTES}
    ),
    "process_report": lambda world: {"timeout": world.timeout_with_a_callback_due()},
    "*_to_ptr": lambda _: {"data": _HOST},
    "ptr_to_bytes": lambda _: {"address": _HOST.ctypes.data, "size": BYTES},
    "ptr_to_numpy": lambda _: {"address": _HOST.ctypes.data, "shape": [4], "type_number": 2},
    "start_thread": lambda _: {"function": id, "arguments": None},
    "stop_thread": lambda _: {"thread_id": acl.util.start_thread(id, None)[0]},
}

# A number here is called or read as an address, or is a long time to wait or to loop.
TRUSTED = (
    "*.check *.kernel *.body *.handler pyaclParallelFor.count pyaclPlanOperator.arguments *.timeout"
    " aclrtValueWait.value"
)
ANY_OBJECT = "*.userData start_thread.arguments app_log.message *contiguous_to_ptr.data"
WRITTEN_PATHS = "aclmdlRIDebugJsonPrint.path"  # any good text would leave a file
WHOLE_RANGES = "memset*.count ptr_to_bytes.size"  # 2 GiB on from an array may all be mapped


def arguments_for(world, name, function):
    if name not in ("aclInit", "init"):
        world.start()
    inner = inspect.unwrap(function).__name__
    known = valid_arguments(world, FUNCTIONS[inner]) if inner in FUNCTIONS else {}
    for patterns, differences in VALID.items():
        if is_among(name, patterns) or is_among(inner, patterns):
            known |= differences(world)
    return {parameter: known[parameter] for parameter in inspect.signature(function).parameters}


def wrong_values(place):
    for value in WRONG:
        is_number = is_one_of(value, INTEGERS + LISTS) or hasattr(value, "shape")
        if is_among(place, TRUSTED) and (
            is_number or isinstance(value, (bytes, bytearray, memoryview))
        ):
            continue
        if is_among(place, WRITTEN_PATHS) and not must_be_refused(place, "Text", value):
            continue
        # As an address, 2^31 lies in a sanitizer's own mappings.
        if value is not TWO_BILLION or not (SANITIZER or is_among(place, WHOLE_RANGES)):
            yield value


def must_be_refused(place, annotation, value):
    if is_among(place, ANY_OBJECT):
        return False
    if str(annotation).endswith("Text"):
        return is_one_of(value, (*NO_USE, *INTEGERS, *LISTS, *WITH_NULL))
    takes_floats = re.search("float|Number", str(annotation))
    words = [text for text in TEXTS if isinstance(text, str) and text]
    return is_one_of(value, (*NO_USE, *words, *(() if takes_floats else FLOATS)))


def try_api(name, function, world):
    valid = arguments_for(world, name, function)
    is_meant_to_fail = name == "pyaclSetFailure"
    for parameter, declared in inspect.signature(function).parameters.items():
        for value in wrong_values(place := f"{name}.{parameter}"):
            try:
                function(**valid | {parameter: value})
            except REFUSALS as error:
                is_named = re.search(f"{parameter}|would touch", str(error))  # or a size's buffer
                if not isinstance(error, AclError) and not is_named:
                    yield f"{parameter} = {brief(value)}: does not name it: {error!r}"
            except Exception as error:
                yield f"{parameter} = {brief(value)}: raised {error!r}"
            else:
                if must_be_refused(place, declared.annotation, value) and not is_meant_to_fail:
                    yield f"{parameter} = {brief(value)} was accepted"


def try_acl(name, function, world):
    valid = arguments_for(world, name, function)
    for parameter, declared in inspect.signature(function).parameters.items():
        for value in wrong_values(place := f"{name}.{parameter}"):
            acl.app_log(-7, "")
            earlier = acl.get_recent_err_msg()
            try:
                function(**valid | {parameter: value})
            except Exception as error:
                yield f"{parameter} = {brief(value)}: raised {error!r}"
            has_no_message = acl.get_recent_err_msg() == earlier
            if has_no_message and must_be_refused(place, declared.annotation, value):
                yield f"{parameter} = {brief(value)} was accepted"


def try_valid(name, function, world):
    valid = arguments_for(world, name, function)
    acl.app_log(-7, "")
    earlier = acl.get_recent_err_msg()
    function(**valid)
    if acl.get_recent_err_msg() != earlier:
        yield f"a valid call failed: {acl.get_recent_err_msg()}"


def trials(patterns):
    functions = [(name, getattr(api, name), try_api) for name in FUNCTIONS]
    for module in (acl, acl.rt, acl.op, acl.util):
        members = inspect.getmembers(module, lambda member: hasattr(member, "__wrapped__"))
        functions += [(name, member, try_acl) for name, member in members]
    for name, function, attempt in functions:
        if is_among(name, patterns) and inspect.signature(function).parameters:
            if name != "pyaclSetFailure":
                yield name, partial(try_valid, name, function)
            yield name, partial(attempt, name, function)


if __name__ == "__main__":
    run_apart(trials(" ".join(sys.argv[1:]) or "*"))
