"""Live objects of every kind, for calls to be made on."""

import contextlib
import ctypes
import queue
import threading
from functools import cached_property

from pyacl import AclError, api

BYTES = 64
GRANULE = 2 << 20
SHAPE = [2, 3]
FILLER = 0xA5

OPERATOR_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint64)
_kept = []
_graph_of = {}


def c_function(function, signature=OPERATOR_FUNCTION):
    _kept.append(signature(function))
    return ctypes.cast(_kept[-1], ctypes.c_void_p).value


def freed_memory():
    """So large that nothing is mapped there any more."""
    address = api.aclrtMalloc(16 * GRANULE, 0)
    api.aclrtFree(address)
    return address + 8 * GRANULE


def destroyed(handle, destroy):
    destroy(handle)
    return handle


class World:
    """Made on the thread that serves callbacks. Leaving a `with` block stops the runtime."""

    _has_subscribed = False

    def __init__(self):
        self.allocations = []
        self.thread_id = threading.get_ident()
        self._is_over = threading.Event()
        self._planners = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._is_over.set()
        for thread in self._planners:
            thread.join()
        self.finalize()

    def finalize(self):
        with contextlib.suppress(AclError):
            while self._has_subscribed:  # or aclFinalize would wait for the callbacks
                api.aclrtProcessReport(0)
        with contextlib.suppress(AclError):
            api.aclFinalize()

    def start(self):
        api.aclInit(None)
        api.aclrtSetDevice(0)

    def contents(self):
        """The bytes of each allocation, once queued work is done. The host can read them here."""
        for stream in (None, self.stream):
            with contextlib.suppress(AclError):  # it may be capturing
                api.aclrtSynchronizeStream(stream)
        return [ctypes.string_at(address, BYTES) for address in self.allocations]

    def _filled(self, address):
        self.allocations.append(address)
        api.aclrtMemset(address, BYTES, FILLER + len(self.allocations), BYTES)
        return address

    def memory(self):
        return self._filled(api.aclrtMalloc(BYTES, 0))

    def pinned(self):
        return self._filled(api.aclrtMallocHost(BYTES))

    def registered(self):
        return api.aclrtHostRegister(self.pinned(), BYTES, api.ACL_HOST_REGISTER_MAPPED)

    def reserved(self):
        return api.aclrtReserveMemAddress(GRANULE, 0, None, 0)

    def physical(self):
        return api.aclrtMallocPhysical(GRANULE, 0, 0)

    def mapped(self):
        address = self.reserved()
        api.aclrtMapMem(address, GRANULE, 0, self.physical(), 0)
        return address

    def context(self):
        current, made = api.aclrtGetCurrentContext(), api.aclrtCreateContext(0)
        api.aclrtSetCurrentContext(current)
        return made

    @cached_property
    def stream(self):
        return api.aclrtCreateStream()

    def stream_of_another_context(self):
        current = api.aclrtGetCurrentContext()
        api.aclrtCreateContext(0)
        made = api.aclrtCreateStream()
        api.aclrtSetCurrentContext(current)
        return made

    def subscribed_stream(self):
        api.aclrtSubscribeReport(self.thread_id, self.stream)
        self._has_subscribed = True
        return self.stream

    def capturing_stream(self):
        api.aclmdlRICaptureBegin(self.stream, api.ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
        return self.stream

    def timeout_with_a_callback_due(self):
        api.aclrtLaunchCallback(id, None, api.ACL_CALLBACK_NO_BLOCK, self.subscribed_stream())
        return 60_000

    def event(self):
        event = api.aclrtCreateEvent()
        api.aclrtRecordEvent(event, None)
        api.aclrtSynchronizeEvent(event)
        return event

    def shareable_event(self):
        return api.aclrtCreateEventWithFlag(api.ACL_EVENT_IPC)

    def key(self):
        return api.aclrtIpcMemGetExportKey(self.memory(), BYTES, 0)

    def graph(self):
        address, stream = self.memory(), api.aclrtCreateStream()
        api.aclmdlRICaptureBegin(stream, api.ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
        api.aclrtMemsetAsync(address, BYTES, 0, BYTES, stream)
        return api.aclmdlRICaptureEnd(stream)

    def grouping_stream(self):
        api.aclmdlRICaptureTaskGrpBegin(self.capturing_stream())
        return self.stream

    def task_group(self):
        stream = api.aclrtCreateStream()
        api.aclmdlRICaptureBegin(stream, api.ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
        api.aclmdlRICaptureTaskGrpBegin(stream)
        group = api.aclmdlRICaptureTaskGrpEnd(stream)
        _graph_of[group] = api.aclmdlRICaptureEnd(stream)
        return group

    def updating_stream(self):
        api.aclmdlRICaptureTaskUpdateBegin(self.stream, self.task_group())
        return self.stream

    def zero_word(self):
        address = self.memory()
        api.aclrtMemset(address, BYTES, 0, BYTES)
        return address

    def comm(self):
        return api.HcclCommInitAll([0])[0]

    def deserted_comm(self):
        """Its rank 1 has left, so a send or a receive soon fails instead of waiting."""
        comm, other = api.HcclCommInitAll([0, 1])
        api.HcclCommDestroy(other)
        return comm

    def tensor(self):
        nd = api.ACL_FORMAT_ND
        return api.aclCreateTensor(SHAPE, api.ACL_FLOAT, None, 0, nd, SHAPE, self.memory())

    def scalar(self):
        return api.aclCreateScalar(1, api.ACL_FLOAT)

    def executor(self):
        return api.aclnnAbsGetWorkspaceSize(self.tensor(), self.tensor())[1]

    def desc(self):
        return api.aclCreateTensorDesc(api.ACL_FLOAT, SHAPE, api.ACL_FORMAT_ND)

    def buffer(self):
        return api.aclCreateDataBuffer(self.memory(), BYTES)

    def op_handle(self):
        return api.aclopCreateHandle("Abs", [self.desc()], [self.desc()], None)

    def register(self, check, kernel):
        check, flags = check and c_function(check), api.PYACL_OPERATOR_MAY_BLOCK
        signature = "x: input, y: output"
        return api.pyaclRegisterOperator("Own", signature, check, c_function(kernel), 1, flags)

    @cached_property
    def operator(self):
        return self.register(None, lambda _: 0)

    def operator_arguments(self):
        _kept.extend(ctypes.c_uint64(self.tensor()) for _ in range(2))
        return [ctypes.addressof(cell) for cell in _kept[-2:]]

    def own_executor(self):
        return api.pyaclPlanOperator(self.operator, self.operator_arguments())[1]

    def call(self, phase="kernel", *, lasts=True):
        """The handle of a check or kernel, which runs until the World's end if it `lasts`."""
        handles = queue.SimpleQueue()

        def stay(call):
            handles.put(call)
            if lasts:
                self._is_over.wait()
            return 0

        def plan():
            with contextlib.suppress(AclError):  # a refusal inside the check fails it
                api.pyaclPlanOperator(*arguments)

        operator = self.register(stay if phase == "check" else None, stay)
        arguments = operator, self.operator_arguments()
        if phase == "check":
            self._planners.append(threading.Thread(target=plan))
            self._planners[-1].start()
        else:
            stream = api.aclrtCreateStream()
            api.pyaclLaunchOperator(operator, None, *api.pyaclPlanOperator(*arguments), stream)
            if not lasts:
                api.aclrtSynchronizeStream(stream)
        return handles.get()

    def hold(self):
        return api.pyaclHoldMemory(self.call())

    @cached_property
    def one_of_each(self):
        """By type. Those of a running kernel are left out, since they take a thread."""
        return {kind: make(self) for kind, (make, _) in HANDLES.items() if kind not in OF_A_KERNEL}


OF_A_KERNEL = ("pyaclCall", "pyaclHold")

# For each type of handle: how to make one, and how to destroy it.
HANDLES = {
    "aclrtContext": (World.context, api.aclrtDestroyContext),
    "aclrtStream": (lambda _: api.aclrtCreateStream(), api.aclrtDestroyStream),
    "aclrtEvent": (World.event, api.aclrtDestroyEvent),
    "aclrtDrvMemHandle": (World.physical, api.aclrtFreePhysical),
    "aclmdlRI": (World.graph, api.aclmdlRIDestroy),
    "aclrtTaskGrp": (World.task_group, lambda group: api.aclmdlRIDestroy(_graph_of[group])),
    "HcclComm": (World.comm, api.HcclCommDestroy),
    "aclTensor": (World.tensor, api.aclDestroyTensor),
    "aclScalar": (World.scalar, api.aclDestroyScalar),
    "aclIntArray": (lambda _: api.aclCreateIntArray(SHAPE), api.aclDestroyIntArray),
    "aclFloatArray": (lambda _: api.aclCreateFloatArray([1]), api.aclDestroyFloatArray),
    "aclBoolArray": (lambda _: api.aclCreateBoolArray([True]), api.aclDestroyBoolArray),
    "aclTensorList": (lambda w: api.aclCreateTensorList([w.tensor()]), api.aclDestroyTensorList),
    "aclScalarList": (lambda w: api.aclCreateScalarList([w.scalar()]), api.aclDestroyScalarList),
    "aclOpExecutor": (World.executor, api.aclDestroyAclOpExecutor),
    "aclTensorDesc": (World.desc, api.aclDestroyTensorDesc),
    "aclDataBuffer": (World.buffer, api.aclDestroyDataBuffer),
    "aclopAttr": (lambda _: api.aclopCreateAttr(), api.aclopDestroyAttr),
    "aclopHandle": (World.op_handle, api.aclopDestroyHandle),
    "pyaclOperator": (lambda w: w.operator, None),  # its handle outlives unregistering
    "pyaclCall": (World.call, None),
    "pyaclHold": (World.hold, api.pyaclReleaseMemory),
}
