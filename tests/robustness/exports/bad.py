"""For each parameter, values that must be refused."""

import struct
from dataclasses import dataclass

from pyacl import api
from robustness.exports.declared import ENUMS, base_type, form_of, is_among, lookup
from robustness.exports.valid import batch, configuration, per_rank, properties
from robustness.exports.world import BYTES, GRANULE, HANDLES, destroyed, freed_memory

INT_MAX, INT_MIN = 2**31 - 1, -(2**31)
HUGE = (2**62, 2**63, 2**64 - 1)
UNKNOWN = (-2, 12345, INT_MAX, INT_MIN)
NOT_TEXT = "\udcff\udcfe%s%n"


@dataclass
class Bad:
    """A value whose message has `shows` for it, or `names` for the parameter."""

    value: object
    shows: str | None = None
    names: str | None = None


MAY_BE_NULL = """
    *.notice *.threadName *.libraryName pyaclMarkQueue*.queue
    *.queueThreadName *.filter pyaclMarkWidened.address
    *.configPath *.opPath *.stride *.storageDims *.tensorData *.addr *.data *.userData *.expectPtr
    *.workspace *.check *.text *.opAttr aclopCompile*.attr aclopExecute*.attr
    aclDestroy*.* aclopDestroy*.* pyaclReleaseMemory.hold pyaclIsLiveHandle.handle
    pyaclGetBackwardSite.name *.scopeName aclskOptimize.options
    aclrtGetPrimaryCtxState.flags aclmdlRICaptureGetInfo.modelRI aclSetTensorDescName.name
    pyaclParallelFor.context *.srcBuffer *.dstBuffer pyaclIsLiveAddress.address Hccl*.handle
"""

# These give a stream work, so it must be of the thread's context.
_TAKE_OWN_STREAM = """
    *Async aclrtDestroyStream* aclrtRecordEvent aclrtResetEvent aclrtStreamWaitEvent
    aclmdlRICaptureTask* aclrtValue* aclrtLaunchHostFunc
    aclrtLaunchCallback aclmdlRICaptureBegin aclop* aclnn* pyaclLaunchOperator Hccl*
"""


def bad_handles(world, kind):
    """Stale, foreign and wrong-kind handles. Each is to be used before the next is made."""
    make, destroy = HANDLES[kind]
    if kind == "pyaclCall":
        yield world.call(lasts=False)
    elif destroy:
        stale = destroyed(make(world), destroy)
        yield stale
        if kind != "aclrtDrvMemHandle":  # an address, which may come back
            make(world)  # takes its place in the table
            yield stale
    near = 1 << (12 if kind == "aclrtDrvMemHandle" else 27)  # 128 MiB away may be another such
    yield from (1, world.memory(), 2**64 - 1, make(world) ^ near, make(world) ^ 1 << 40)
    yield from (handle for other, handle in world.one_of_each.items() if other != kind)


def _streams(world, function, _):
    yield from bad_handles(world, "aclrtStream")
    if is_among(function.name, _TAKE_OWN_STREAM):
        yield world.stream_of_another_context()


def _members(kind, *, may_be_null=False):
    def members(world, _, valid):
        for handle in bad_handles(world, kind):
            yield Bad([*valid[:-1], handle], f"{handle:#x}")
        if not may_be_null:
            yield Bad([*valid[:-1], None], "null")

    return members


def _unmapped(*_):
    yield from (16, 2**62, 2**64 - 1)
    yield freed_memory()


def _ranges(world, _, valid):
    yield from _unmapped()
    yield from (valid + BYTES - 1, world.reserved(), world.physical())


def _starts(*others):
    """For a call that frees: the wrong kinds of memory, and the middle of the right kind."""

    def starts(world, _, valid):
        yield from _unmapped()
        yield from (valid + 8, bytearray(8), *(getattr(world, other)() for other in others))

    return starts


def _keys(world, _, valid):
    yield from (Bad(*pair) for pair in _UNKNOWN_NAMES)
    yield from (valid[:-1], valid + "0", destroyed(world.key(), api.aclrtIpcMemClose))


def _event_handles(world, *_):
    event = world.shareable_event()
    stale = api.aclrtIpcGetEventHandle(event)
    api.aclrtDestroyEvent(event)
    yield from (Bad(bytes(64), '""'), Bad(b"x" * 64, "xxx"), Bad(stale, stale[:20].decode()))


def _batches(world, *_):
    address = world.memory()
    yield Bad(batch(address, direction=2), "2")
    yield Bad(batch(address, count=2**63), str(2**63))
    yield Bad(batch(address, dtype=12), "12")
    yield Bad(batch(address, rank=2), "2")
    yield Bad(batch(0), "null")
    yield Bad(batch(address, count=BYTES + 1), f"{address:#x}", names="buf")


def _root_infos(_, __, valid):
    yield Bad(bytearray(len(valid)), "not from")
    yield Bad(valid[:40] + bytes([valid[40] ^ 1]) + valid[41:], "damaged")


_OVERFLOWING = Bad([2**40, 2**40], str(2**40))
_UNKNOWN_NAMES = (("No such", "No such"), ("", '""'), ("x" * 9999, "xxx"), (NOT_TEXT, "%s%n"))

# Keyed as VALID is. A value is the bad arguments, or a function of the World, the function and the
# valid argument that yields them. Null is tried besides, unless MAY_BE_NULL says otherwise.
BAD = {
    # Collectives
    "HcclGetRootInfo.rootInfo HcclResult Hccl*.commName Hccl*.subCommId Hccl*.configValue": (),
    "HcclRootInfo": _root_infos,
    "HcclCommConfig": [Bad(configuration(8), "8"), Bad(configuration(name=b"x" * 128), "no end")],
    "HcclSendRecvItem": _batches,
    "HcclCreateSubCommConfig.comm": _members("HcclComm"),
    "Hccl*Memory*.virPtr Hccl*.size Hccl*.alignment Hccl*.offset Hccl*.flags Hccl*.handle": (),
    "Hccl*.window Hccl*.useBackup": (),
    "HcclCommWorkingDevNicSet.nRanks Hccl*.peerRankNum": (257, 2**31, 2**32 - 1),
    "Hccl*.nRanks Hccl*.ndev Hccl*.rankNum Hccl*.itemNum": (0, 2**16 + 1, 2**31, 2**32 - 1),
    "Hccl*.rank Hccl*.root Hccl*.*Rank Hccl*.subCommRankId": (2, 256, 2**31, 2**32 - 1),
    "Hccl*.devices": [Bad([n], str(n)) for n in (-1, 2, 64, INT_MAX)],
    "Hccl*.rankIds Hccl*.ranks Hccl*.peerRanks": [Bad([n], str(n)) for n in (1, 256, 2**32 - 1)],
    "Hccl*.*Buf Hccl*.buf": _ranges,
    "Hccl*.count Hccl*.*Count": HUGE,
    "Hccl*.*Counts Hccl*.*Displs": [Bad(per_rank(n), str(n)) for n in HUGE],
    # The runtime
    "aclrtCreateEvent*.flag": (16, 33, 2**31),
    "aclrtSetStreamOverflowSwitch.flag": (1, 2**31),
    "aclrtSet*ResLimit.value": (0,),
    "aclrtUuid aclrtMemUsageInfo *.scopeName aclskOptimize.options": (),
    "*.inputNum": (0,),
    "aclrtValue*.flag": (2, 2**31),
    "*.devAddr": _ranges,
    "aclmdlRIDebugJsonPrint.flags": (),
    "aclmdlRIDebugJsonPrint.path": ("/no/such/file", "/", Bad("x" * 9999, "xxx")),
    "aclrtHostRegisterV2.flag": (0, 1, 2**31),
    # Sharing
    "*Export*.flags": (2, 2**31, *HUGE),
    "aclrtIpcMemImportByKey.flags aclrtMemHandleType": (),
    "aclrtIpcMemGetExportKey.key aclrtIpcGetEventHandle.handle": (),
    "aclrtIpcMemGetExportKey.size": [0, *(Bad(n, "covers", names="devPtr") for n in HUGE)],
    "*.key": _keys,
    "*.len": (0, 8),
    "*.shareableHandle": lambda _, __, valid: (0, valid ^ 1),
    "*.pid": (Bad([1, 0], "0"), Bad([1, -5], "-5")),
    "*.pidNum": (0, *HUGE),
    "aclrtIpcEventHandle": _event_handles,
    # Nothing is wrong with any value of these, as their headers say.
    "aclCANNPackageName aclopEngineType aclopCompileType aclrtMemGranularityOptions": (),
    "*.drop *.notice *.threadName *.libraryName *.queueThreadName *.exempts": (),
    "*.flag *.priority *.truncate *.isInUse *.userData *.threadId *.opPath *.modelDir *.text": (),
    "aclrtSetOp*.timeout aclrt*Mem*.flags aclrtMallocPhysical.flags *.expectPtr": (),
    "pyaclGet*.index pyaclIsLiveAddress.address *.skips pyaclMarkQueue*.queue": (),
    "pyaclMarkWidened.address": (),
    "pyaclIsLiveHandle.handle pyaclParallelFor.context aclSetTensorDescName.name": (),
    "*.attrName *.dimsRange *.dimsCount *.grain aclFloat*.value aclrt*.value": (),
    # These are only kept, and checked when an operator uses them.
    "*.tensorData *.addr *.data *DataBuffer.size *.storageDims *.bytes": (),
    # C cannot tell whether a pointer leads to what it should.
    "aclrtCallback pyaclLoopBody pyaclOperatorFunction": (),
    "pyaclInterruptCheck pyaclFailureHandler pyaclLimitFilter": (),
    "pyaclAdoptCallSite.* pyaclGetBackwardSite.*": (),
    "aclCANNPackageVersion aclrtStreamAttrValue aclrtUtilizationInfo": (),
    "aclCreateScalar.value aclCreate*Array.value aclGetCompileopt.value": (),
    # These two operators need none; test_operators.py has those that do.
    "*.workspace *.workspaceSize": (),
    "*.configPath *.path": ("/no/such/file", "/", Bad("x" * 9999, "xxx"), Bad(NOT_TEXT, "%s%n")),
    "*.deviceId *.peerDeviceId": (-1, 2, 64, INT_MAX, INT_MIN),
    "*.timeout": (-2, INT_MIN),
    "*.dstFormat": (-1, 0, 99, INT_MAX, INT_MIN),
    "*.additionalDtype": (-2, 99, INT_MAX, INT_MIN),
    "aclrtSetStreamFailureMode.mode *.flags": (2, 2**31),
    "aclrtStream": _streams,
    "aclSetCompileopt.value": [Bad("x" * 4096, "4096")],
    "aclGetCompileopt.length": [0],
    # Memory
    "aclrtFree.devPtr": _starts("pinned", "reserved", "physical"),
    "*.hostPtr": _starts("memory", "reserved", "physical"),
    "aclrtHostUnregister.ptr": _starts("memory", "pinned"),
    "*.ptr": lambda world, _, valid: (16, 2**62, valid + 1, world.memory(), world.registered()),
    "aclrtHostRegister*.size": [0, *HUGE[1:], Bad(HUGE[0], names="ptr")],
    "aclrtCmoAsync.size": [Bad(n, "covers", names="src") for n in HUGE],
    "*.virPtr": _starts("memory", "pinned", "physical"),
    "*.devPtr *.dst *.src": _ranges,
    "aclSetTensorConst.dataBuffer": _unmapped,
    "aclrtMalloc*.size aclrtReserveMemAddress.size aclrtMapMem.size": (0, *HUGE),
    "aclrtMapMem.offset": (1, 2 * GRANULE, *HUGE),
    "*.alignment": (3, 2 * GRANULE, *HUGE),
    "aclrtPhysicalMemProp": [Bad(properties(device=2), "2"), Bad(properties(location=9), "9")],
    "pyaclParallelFor.count": (-1, -(2**63)),
    "aclrtMem*.size pyaclMarkPoolBlock.size": [Bad(n, "covers", names="devPtr") for n in HUGE],
    "*.destMax *.maxCount": (0, BYTES - 1),
    "*.dpitch *.spitch": (0, 3, *HUGE),
    "*.size *.count *.length *.width *.height *.index *.argumentsNum": HUGE,
    # Descriptors and attributes
    "*.viewDimsNum *.storageDimsNum *.dimsNum": (65, 2**32 + 2, *HUGE),
    "*.numDims": (-1, 33, INT_MAX, INT_MIN),
    "*.viewDims": (_OVERFLOWING, Bad([2, -3], "-3")),
    "pyaclSetOutput.dims": (Bad([2**40] * 2, str(2**40), names="y"), Bad([2, -3], "-3", names="y")),
    "*.dims": [_OVERFLOWING],
    "*.stride": [Bad([step, 1], str(step)) for step in (2**62, -(2**63))],
    "*.offset": (2**62, -(2**63)),
    "aclCreateTensorList.value": _members("aclTensor", may_be_null=True),
    "aclCreateScalarList.value": _members("aclScalar"),
    "aclopSetAttrListListInt.numValues": [Bad([2, -3], "-3")],
    "aclopSetAttrListListInt.values": [Bad([[1, 2], None], "null")],
    "aclopSetAttrListString.values": [Bad(["one", None], "null")],
    "aclopSetAttrListDataType.values": [Bad([0, unknown], str(unknown)) for unknown in UNKNOWN],
    "*.numValues *.numLists": (-1, INT_MIN),
    # Operators
    "*.opType": [Bad(text, shown, names="type") for text, shown in _UNKNOWN_NAMES],
    "pyaclRegisterOperator.name pyaclGetMicrokernelCalls.name": [
        Bad(*pair) for pair in _UNKNOWN_NAMES
    ],
    "*.name": [Bad(text, shown, names="named") for text, shown in _UNKNOWN_NAMES],
    "*.signature": [Bad("x: inptu", "inptu"), Bad(NOT_TEXT, "%s%n")],
    "*.numInputs *.numOutputs": (-1, 0, 2, INT_MAX, INT_MIN),
    "*.inputDesc *.outputDesc": _members("aclTensorDesc"),
    "*.inputs *.outputs": _members("aclDataBuffer", may_be_null=True),
    "pyaclPlanOperator.arguments": [Bad([None, None], "null", names="x")],
    **{kind: lambda world, *_, kind=kind: bad_handles(world, kind) for kind in HANDLES},
    " ".join(ENUMS): UNKNOWN,
    "*.attrValue *.values": (),
}


def _must_point_somewhere(function, parameter):
    kind = base_type(parameter.type)
    if is_among(f"{function.name}.{parameter.name}", MAY_BE_NULL):
        return False
    if kind == "aclrtStream" and form_of(parameter) == "value":
        return function.name.startswith("aclrtDestroy")
    is_function = kind in ("aclrtCallback", "pyaclLoopBody") or kind.endswith("Function")
    return "*" in parameter.type or kind in HANDLES or is_function


def bad_arguments(world, function, parameter, valid):
    if _must_point_somewhere(function, parameter):
        yield Bad(None)
    if form_of(parameter) == "out":
        if "Exchange" in function.name:
            yield from (Bad(bytearray(struct.pack("i", n)), str(n)) for n in UNKNOWN)
        return
    entry = lookup(BAD, function, parameter)
    if entry is None:
        raise LookupError(f"BAD has nothing for {parameter.type}{parameter.name}; add it")
    for value in entry(world, function, valid) if callable(entry) else entry:
        yield value if isinstance(value, Bad) else Bad(value)
