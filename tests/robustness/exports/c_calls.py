"""Tries each C function with each bad argument, and in each state of the runtime.

`python -m robustness.exports.c_calls [PATTERNS]` prints what is wrong.
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from prototypes import STATUS_TYPES
from pyacl import AclError, api
from robustness.exports.apart import run_apart
from robustness.exports.bad import bad_arguments
from robustness.exports.declared import FUNCTIONS, LIBRARY, OPERATORS, Caller, base_type, is_among
from robustness.exports.valid import valid_argument, valid_arguments
from robustness.exports.world import OF_A_KERNEL
from support.toolkit import UNSUPPORTED, UNSUPPORTED_GETTERS

# What a function without a status gives when it fails, if that is not 0 or null.
SENTINELS = {"aclGetTensorDescType": -1, "aclGetTensorDescFormat": -1, "aclGetTensorDescDim": -1}

NEED_THE_RUNTIME = """
    aclrt* aclmdlRI* aclopExec* aclopCompileAndExecute* aclopCast aclnnAbs* pyaclPlanOperator
    pyaclLaunchOperator pyaclMarkPoolBlock pyaclPeekStream aclFinalize Hccl* aclsk*
"""
ALWAYS_ANSWER = """
    aclrtGetVersion aclrtGetSocName aclrtGetDeviceCount aclrtGetRunMode aclrtGetPrimaryCtxState
    aclrt*SysParamOpt aclrtSetDeviceSatMode aclrtSetOp* aclrtMemGetAllocationGranularity
    aclmdlRICaptureThreadExchangeMode HcclGetRootInfo HcclGetErrorString HcclSetConfig
    HcclGetCommConfigCapability aclrtDeviceGetUuid
"""
# Clients ask these before aclInit, and take only "no context" for an answer.
ASK_FOR_THE_CONTEXT = "aclrtGetDevice aclrtGetCurrentContext"
NEED_NO_CONTEXT = """
    aclrtGetDeviceUtilizationRate
    aclFinalize aclrtSetDevice aclrtResetDevice aclrtDeviceCanAccessPeer aclrtCreateContext
    aclrtDestroyContext aclrtSetCurrentContext aclrtFree* aclrtMemFlush aclrtMemInvalidate
    aclrt*MemAddress aclrtMapMem aclrtUnmapMem aclrtSynchronizeStream* aclrtStreamQuery
    aclrtSetStreamFailureMode aclrtStreamGetId aclrtDestroyEvent aclrtSynchronizeEvent*
    aclrtQueryEvent* aclrtEventElapsedTime aclrt*Report aclmdlRICaptureGetInfo aclmdlRIGetId
    aclmdlRIDebugJsonPrint aclrtEventGetTimestamp aclrtGetMemUsageInfo aclsk*
    aclmdlRIDestroy aclmdlRICaptureEnd *GetWorkspaceSize pyaclPlanOperator pyaclMarkPoolBlock
    pyaclPeekStream aclrtDeviceGetBareTgid aclrtIpcGetEventHandle aclrtIpcMemGetExportKey
    aclrtSetStreamAttribute aclrtIpcMemSetImportPid aclrtIpcMemClose aclrtMem*ToShareableHandle
    aclrtHost* aclrt*ResLimit aclrt*StreamResInCurrentThread aclrtSetStreamOverflowSwitch
    HcclGet* HcclGroup* HcclCommInitAll HcclCreateSubCommConfig HcclCommDestroy
    HcclComm*Mem* HcclComm*egister HcclCommResume HcclCommWorkingDevNicSet
"""


def has_status(function):
    return function.result.strip() in STATUS_TYPES


def is_refusal(function, result):
    if has_status(function):
        return result != 0
    # These give an empty string or argument, which only the message tells from a real one.
    if function.name in ("aclGetTensorDescName", "pyaclGetArgument"):
        return True
    return result in (None, SENTINELS.get(function.name, 0))


def shows(message, bad, lowered):
    if bad.shows or isinstance(bad.value, str):
        return (bad.shows or bad.value) in message
    if bad.value is None:
        return "null" in message
    spellings = lowered, hex(lowered), lowered % 2**32 if lowered < 0 else lowered
    return any(re.search(rf"(?<![\w-]){spelling}\b", message) for spelling in spellings)


def names_call(function, message):
    # A custom operator's two phases answer under its own name.
    return re.match(rf"(EZ1001: )?({function.name}|aclnnOwn\w*): ", message)


def success_complaints(caller, lowered):
    if caller.function.name == "HcclGroupEnd":
        api.HcclGroupStart()
    result, message = caller(lowered)
    is_meant_to_fail = caller.function.name == "pyaclSetFailure"
    if message or (has_status(caller.function) and (result != 0) != is_meant_to_fail):
        yield f"a valid call gave {result}: {message}"


def try_arguments(function, world):
    """The valid call comes last: it shows that a refusal had one cause, and changed nothing."""
    caller = Caller(function)
    if function.name != "aclInit":
        world.start()
    contents = world.contents if function.name != "aclInit" else list
    valid = valid_arguments(world, function)
    lowered = caller.lower_all(valid)
    for parameter in function.parameters:
        for bad in bad_arguments(world, function, parameter, valid[parameter.name]):
            value = caller.lower(bad.value, parameter.type)
            before = contents(), list(map(bytes, caller.memory))
            result, message = caller(lowered | {parameter.name: value})
            case = f"{parameter.name} = {str(bad.value)[:40]}"
            if not message or not is_refusal(function, result):
                yield f"{case} gave {result} and {message!r}"
                if not message and result == 0:
                    return
            elif not names_call(function, message):
                yield f"{case}: the message does not name the call: {message}"
            elif not re.search(rf"\b{bad.names or parameter.name}\b", message.split(";")[0]):
                yield f"{case}: the message does not name it: {message}"
            elif not shows(message, bad, value):
                yield f"{case}: the message does not show the value: {message}"
            if (contents(), list(map(bytes, caller.memory))) != before:
                yield f"{case} changed memory"
    yield from success_complaints(caller, lowered)


def _argument_before_init(world, function, parameter):
    try:
        return valid_argument(world, function, parameter)
    except AclError:  # it cannot exist yet
        return None


def _started(function, world):
    world.start()
    return valid_arguments(world, function)


def before_init(function, world):
    world.memory = lambda: 4096  # for a descriptor, which only keeps it
    return {p.name: _argument_before_init(world, function, p) for p in function.parameters}


def after_finalize(function, world):
    valid = _started(function, world)
    world.finalize()
    return valid


def without_context(function, world):
    with ThreadPoolExecutor(1) as other_thread:
        return other_thread.submit(_started, function, world).result()


def expected_status(name, state):
    if not is_among(name, NEED_THE_RUNTIME) or is_among(name, ALWAYS_ANSWER):
        return api.ACL_SUCCESS
    if state is without_context or is_among(name, ASK_FOR_THE_CONTEXT):
        return api.ACL_SUCCESS if is_among(name, NEED_NO_CONTEXT) else api.ACL_ERROR_RT_CONTEXT_NULL
    is_repeat = name == "aclFinalize" and state is after_finalize
    return api.ACL_ERROR_REPEAT_FINALIZE if is_repeat else api.ACL_ERROR_UNINITIALIZE


def try_state(function, state, world):
    caller = Caller(function)
    lowered = caller.lower_all(state(function, world))
    expected = expected_status(function.name, state)
    if expected == api.ACL_SUCCESS:
        yield from success_complaints(caller, lowered)
        return
    if function.name.startswith("Hccl"):  # with no runtime, no communicator is left to destroy
        expected = api.HCCL_E_PARA if function.name == "HcclCommDestroy" else api.HCCL_E_RUNTIME
    before = list(map(bytes, caller.memory))
    result, message = caller(lowered)
    if result != expected or not names_call(function, message):
        yield f"gave {result} and not {expected}: {message}"
    if list(map(bytes, caller.memory)) != before:
        yield "changed memory"


def try_without_arguments(names, expected, _):
    for name in names:
        result, message = getattr(LIBRARY, name)(None, None, None, None), api.aclGetRecentErrMsg()
        if result != expected or not message.startswith(f"{name}: "):
            yield f"{name} gave {result}: {message}"


def can_meet(function, state):
    """A running kernel implies a running runtime, and an executor one that has run."""
    kinds = {base_type(parameter.type) for parameter in function.parameters}
    needs_the_runtime = is_among(function.name, NEED_THE_RUNTIME)
    if state is before_init and "aclOpExecutor" in kinds and not needs_the_runtime:
        return False
    return kinds.isdisjoint(OF_A_KERNEL) and (needs_the_runtime or state is not without_context)


def trials(functions):
    """Those before aclInit come first: a process has only one such time."""
    launches = [f"aclnn{op.name}" for op in OPERATORS]
    yield "before_init", partial(try_without_arguments, launches, api.ACL_ERROR_UNINITIALIZE)
    refused = UNSUPPORTED - UNSUPPORTED_GETTERS
    yield "unsupported", partial(try_without_arguments, refused, api.ACL_ERROR_API_NOT_SUPPORT)
    yield "unsupported getters", partial(try_without_arguments, UNSUPPORTED_GETTERS, 0)
    for state in (before_init, after_finalize, without_context):
        for function in sorted(functions, key=lambda function: function.name == "aclInit"):
            if can_meet(function, state):
                yield f"{function.name}, {state.__name__}", partial(try_state, function, state)
    yield from ((function.name, partial(try_arguments, function)) for function in functions)


if __name__ == "__main__":
    patterns = " ".join(sys.argv[1:]) or "*"
    run_apart(trials([f for name, f in FUNCTIONS.items() if is_among(name, patterns)]))
