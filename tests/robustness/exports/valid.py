"""Arguments with which each function succeeds."""

import ctypes
import os
import struct

from pyacl import api
from robustness.exports.declared import ENUMS, base_type, form_of, lookup
from robustness.exports.world import BYTES, FILLER, GRANULE, HANDLES, SHAPE, World, c_function

LIBRARY_VARIABLE = "LIBRARY_OF_OPERATORS"

_CALLBACK = ctypes.CFUNCTYPE(None)


def properties(device=0, location=api.ACL_MEM_LOCATION_TYPE_DEVICE):
    """An aclrtPhysicalMemProp."""
    return bytearray(struct.pack("3iIiQ", 0, 0, api.ACL_HBM_MEM_HUGE, device, location, 0))


def configuration(size=512, name=b"word"):
    """An HcclCommConfig."""
    return bytearray(struct.pack("N24x480s", size, name))


def batch(address, direction=api.HCCL_SEND, count=8, dtype=0, rank=1):
    """One HcclSendRecvItem."""
    return bytearray(struct.pack("iPQiI", direction, address, count, dtype, rank))


def per_rank(number):
    return bytearray(struct.pack("Q", number))


def _out(_):
    return bytearray([FILLER] * 128)


# A key has patterns for `call.parameter` or for a type, and the first that fits counts. A value
# is the argument, or a function that makes it in a World.
VALID = {
    # Collectives
    "HcclGetRootInfo.rootInfo": lambda _: bytearray(api.HCCL_ROOT_INFO_BYTES),
    "HcclRootInfo": lambda _: bytearray(api.HcclGetRootInfo()),
    "HcclCommConfig": lambda _: configuration(),
    "HcclSendRecvItem": lambda world: batch(world.memory()),
    "HcclSend.comm HcclRecv.comm HcclBatchSendRecv.comm": World.deserted_comm,
    "HcclCreateSubCommConfig.comm": lambda world: [world.comm()],
    "Hccl*.commName": _out,
    "Hccl*.nRanks Hccl*.ndev Hccl*.rankNum Hccl*.itemNum Hccl*.destRank Hccl*.srcRank": 1,
    "Hccl*.rank Hccl*.root Hccl*.subComm*Id Hccl*.configValue": 0,
    "Hccl*.devices Hccl*.rankIds Hccl*.ranks Hccl*.peerRanks": [0],
    "Hccl*.peerRankNum Hccl*.window": 1,
    "Hccl*.useBackup": [True],
    "Hccl*.*Buf Hccl*.buf": World.memory,
    "Hccl*.count Hccl*.*Count": 8,
    "Hccl*.*Counts": lambda _: per_rank(8),
    "Hccl*.*Displs": lambda _: per_rank(0),
    # The runtime
    "aclrtValueWait.flag": api.ACL_STREAM_WAIT_VALUE_EQ,
    "aclrtValue*.value": 0,
    "aclrtSet*ResLimit.value": 1,
    "*.devAddr": World.zero_word,
    "aclrtHostRegisterV2.flag": api.ACL_HOST_REG_MAPPED,
    "*.configPath": os.devnull,
    "*.opPath *.modelDir": __file__,
    "*.deviceId *.index *.offset *.alignment *.expectPtr *.flags *.flag *.priority": 0,
    "*.skips *.exempts": 0,
    "*.peerDeviceId": 1,
    "aclrtProcessReport.timeout": World.timeout_with_a_callback_due,
    "*.timeout": 60_000,
    "*.threadId": lambda world: world.thread_id,
    "aclrtUnSubscribeReport.stream aclrtLaunchCallback.stream": World.subscribed_stream,
    "aclmdlRICaptureEnd.stream aclmdlRICaptureTaskGrpBegin.stream": World.capturing_stream,
    "aclmdlRICaptureTaskGrpEnd.stream": World.grouping_stream,
    "aclmdlRICaptureTaskUpdateEnd.stream": World.updating_stream,
    "aclmdlRIDebugJsonPrint.path": os.devnull,
    "aclrtStream": lambda world: world.stream,
    "aclrtSetStreamFailureMode.mode": api.ACL_STOP_ON_FAILURE,
    "aclrtFloatOverflowMode": api.ACL_RT_OVERFLOW_MODE_INFNAN,
    "aclrtStreamAttr": api.ACL_STREAM_ATTR_CACHE_OP_INFO,
    "aclrtStreamAttrValue": lambda _: bytearray(4),
    "aclCANNPackageVersion aclrtUtilizationInfo aclGetCompileopt.value": _out,
    "aclrtUuid aclrtMemUsageInfo": _out,
    "*.inputNum aclskOptimize.options": 1,
    "*.scopeName": "word",
    "aclSetCompileopt.value": "on",
    "aclrtCallback pyaclLoopBody": c_function(lambda: None, _CALLBACK),
    "*.userData pyaclParallelFor.context": 1,
    # Memory
    "aclrtMemcpyKind": api.ACL_MEMCPY_DEFAULT,
    "*.devPtr *.dst *.src *.tensorData *.addr *.data *.address": World.memory,
    "aclrtIpcMemGetExportKey.key aclrtIpcGetEventHandle.handle": _out,
    "*.key": World.key,
    "*.len": 65,
    "*.shareableHandle": lambda world: api.aclrtMemExportToShareableHandle(world.physical(), 0, 0),
    "*.pid": [1, 2],
    "*.pidNum": 2,
    "aclrtIpcGetEventHandle.event": World.shareable_event,
    "aclrtIpcEventHandle": lambda world: api.aclrtIpcGetEventHandle(world.shareable_event()),
    "aclrtHostUnregister.ptr": World.registered,
    "*.hostPtr *.ptr": World.pinned,
    "aclrtUnmapMem.virPtr": World.mapped,
    "*.virPtr": World.reserved,
    "aclrtPhysicalMemProp": lambda _: properties(device=1),  # not the current one
    "aclrtMapMem.size": GRANULE,
    "aclCreate*Array.size aclCreate*List.size": 2,
    "*.size *.count *.destMax *.maxCount *.length *.bytes": BYTES,
    "*.dpitch *.spitch *.width *.height *.grain": 4,
    "*.isInUse *.truncate *.drop": 1,
    "*.notice *.threadName *.queueThreadName *.libraryName": "word",
    # Descriptors and attributes
    "*.viewDims *.storageDims *.dims aclCreateIntArray.value aclCreateFloatArray.value": SHAPE,
    "*.viewDimsNum *.storageDimsNum *.numDims *.dimsNum *.dimsCount *.numLists": 2,
    "*.stride": [3, 1],
    "aclCreateBoolArray.value": [True, False],
    "aclCreateScalar.value aclSetTensorConst.dataBuffer *.dimsRange": _out,
    "aclCreateTensorList.value": lambda world: [world.tensor(), world.tensor()],
    "aclCreateScalarList.value": lambda world: [world.scalar(), world.scalar()],
    "aclSetTensorDescName.name *.attrName aclopSetAttrString.attrValue *.text": "word",
    "aclopSetAttrListListInt.numValues": [2, 2],
    "aclopSetAttrListListInt.values": [SHAPE, SHAPE],
    "aclopSetAttrListString.values": ["one", "two"],
    "aclopSetAttrList*.values": [0, 1],
    "*.numValues": 2,
    "*.attrValue *.value": 1,
    # Operators
    "*.dstFormat": api.ACL_FORMAT_FRACTAL_NZ,
    "*.additionalDtype": -1,
    "*.opType": "Abs",
    "*.numInputs *.numOutputs": 1,
    "*.inputDesc *.outputDesc": lambda world: [world.desc()],
    "*.inputs *.outputs": lambda world: [world.buffer()],
    "*.workspace *.workspaceSize": 0,
    "pyaclGetMicrokernelCalls.name": "f32_generic",
    "pyaclRegisterOperator.name": "Another",
    "pyaclRegisterOperator.signature": "x: input, y: output",
    "pyaclOperatorFunction pyaclInterruptCheck pyaclFailureHandler": c_function(lambda _: 0),
    "pyaclLimitFilter": c_function(lambda _: 0),
    "pyaclPlanOperator.arguments": World.operator_arguments,
    "pyaclPlanOperator.argumentsNum": 2,
    "pyaclLaunchOperator.executor": World.own_executor,
    "pyaclSetOutput.call pyaclSetWorkspaceSize.call": lambda world: world.call("check"),
    "pyaclGetArgument.name pyaclSetOutput.name": "y",
    "pyaclLoadOperatorLibrary.path": lambda _: os.environ[LIBRARY_VARIABLE],
    "pyaclIsLiveHandle.handle": World.desc,
    "pyaclGetBackwardSite.name": "MulBackward0",
    "pyacl*Site.site pyacl*Site.forward pyacl*Site.backward": 1,
    "pyaclMarkQueue*.queue": World.memory,
    **{name: make for name, (make, _) in HANDLES.items()},
    " ".join(ENUMS): 0,
}


def valid_argument(world, function, parameter):
    if form_of(parameter) == "out":
        is_exchanged = "Exchange" in function.name and base_type(parameter.type) in ENUMS
        return bytearray(4) if is_exchanged else _out(world)
    entry = lookup(VALID, function, parameter)
    if entry is None:
        raise LookupError(f"VALID has nothing for {parameter.type}{parameter.name}; add it")
    return entry(world) if callable(entry) else entry


def valid_arguments(world, function):
    return {p.name: valid_argument(world, function, p) for p in function.parameters}
