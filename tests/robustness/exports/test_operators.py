"""Both phases of every operator, with one argument at a time made wrong."""

import itertools
import math
import re

import pytest
import torch

from operators import device
from pyacl import AclError, api
from robustness.exports.declared import is_among
from robustness.exports.operator_call import Call, scalar
from robustness.exports.operator_samples import sample_for
from robustness.exports.world import World, destroyed, freed_memory
from spec_arguments import TYPES

NULL, INVALID = api.ACLNN_ERR_PARAM_NULLPTR, api.ACLNN_ERR_PARAM_INVALID
BAD_HANDLE = api.ACL_ERROR_RT_INVALID_HANDLE

# These patterns are for `Operator.argument`. An integer that fits none is a size or a count.
AXES = "*.dim *.dims *.axis"
CHOICES = "*.mode *Mode *.reduction *.reduce *.approximate *.autoPad"
ANY_INTEGER = """
    TopKTopPSample*.topKGuess *.ksMax
    MlaProlog*.tileSize
    *.seed *.offset *.diagonal *.shifts *.ignoreIndex *.cubeMathType *.innerPrecise
    *.preTokens *.nextTokens *.divisorOverride *.decimals *.correction *.growthInterval
    *.paddingIdx *.ceilMode *.queryQuantMode *.innerPrecisionMode *.antiquantGroupSize *.blockSize
    Slice.start Slice.end
    InplaceRandom*.low InplaceRandom*.high MaxUnpool3d.stride MaxUnpool3d.padding
    ConvolutionBackward.biasSizes ConvolutionBackward.outputPadding Stft.hopLength
    MoeTokenUnpermute.restoreShape MoeTokenUnpermuteGrad.restoreShape
    *.tuningConfig *.quantGroupSize QuantMatmulReduceSum*.dims
"""
INDICES = """
    ScatterPa*.slotMapping MlaProlog*.slots *.cacheIndex RopeWith*.positions
    Moe*.sortedIndices Moe*.outIndex Moe*.rowIdx Moe*.expandedRowIdx Moe*.inputIds
    Moe*.sortedExperts
    MoeFinalize*.expertIdx MoeGating*.expertIdx MoeUpdate*.expertIds Moe*.expertTokenNumPerRank
    *GatedDeltaRule.actualSeqLengths *.numAcceptedTokens *Grad.maskedTarget
    *.index *.indices *.target *.targets *.sorter *.offsets *.repeats *.rowIndex *.groupList*
    *.groupIndex *SparseFlash*.actualSeqLengths* *Indexer*.actualSeqLengths*
"""
# Large values mean another rank's class, and all the rows.
ANY_INDEX = "FusedLinearOnlineMaxSum.target ClippedSwiglu.groupIndex"


@pytest.fixture(scope="module")
def shared():
    """Bad values that serve every operator."""
    device.start()
    host, world = torch.zeros(1 << 16), World()
    current = api.aclrtGetCurrentContext()
    other_context = api.aclrtCreateContext(0)
    other_stream = api.aclrtCreateStream()
    api.aclrtSetCurrentContext(current)
    event, pinned = api.aclrtCreateEvent(), api.aclrtMallocHost(1 << 18)
    executors = {"Abs": world.executor()}
    executors["Neg"] = api.aclnnNegGetWorkspaceSize(world.tensor(), world.tensor())[1]
    yield {
        "not_device": lambda: (host.data_ptr(), pinned, freed_memory()),
        "foreign": (host.data_ptr(), event),
        "other_stream": other_stream,
        "stale_stream": destroyed(api.aclrtCreateStream(), api.aclrtDestroyStream),
        "executors": executors,
    }
    api.aclrtDestroyContext(other_context)
    api.aclrtDestroyEvent(event)
    api.aclrtFreeHost(pinned)
    for address in world.allocations:
        api.aclrtFree(address)


def expect(call, case, outcome, status, *words):
    """`words` are patterns for the part of the message that comes before the fix."""
    said = outcome.message.partition(f"aclnn{call.operator.name}")[2].rsplit(";", 1)[0]
    if outcome.stage == "done":
        call.complaints.append(f"{case}: was accepted")
    elif status not in (None, outcome.status):
        call.complaints.append(f"{case}: gave {outcome.status}: {outcome.message}")
    elif missing := [
        w for w in words if not re.search(rf"(?<![\w-]){re.escape(str(w))}(?!\w)", said)
    ]:
        call.complaints.append(f"{case}: the message lacks {missing}: {outcome.message}")


def refuse(call, name, case, value, status, *words):
    case = f"{name} = {case}"
    expect(call, case, call.attempt(case, {name: value}), status, *words)


def stale(kind):
    makers = {"Tensor": lambda: api.pyaclCreatePendingTensor(0), "Scalar": lambda: scalar(1)}
    handle = makers.get(kind, lambda: getattr(api, f"aclCreate{kind}")([]))()
    return destroyed(handle, getattr(api, f"aclDestroy{kind}"))


def try_handles(call, argument, shared):
    name, kind = argument.name, argument.type
    if not argument.optional:
        refuse(call, name, "null", 0, NULL, name, "null")
    for handle in (stale(kind), *shared["foreign"]):
        refuse(call, name, "a bad handle", handle, BAD_HANDLE, name, hex(handle))
    if kind.endswith("List"):
        member = api.pyaclCreatePendingTensor(0) if kind == "TensorList" else scalar(1)
        members = call.own(getattr(api, f"aclCreate{kind}")([member]), kind)
        getattr(api, f"aclDestroy{kind.removesuffix('List')}")(member)
        refuse(call, name, "a stale member", members, BAD_HANDLE, f"{name}[0]", hex(member))


def places_of(call, argument):
    """The names of an argument's tensors: itself, or its members."""
    return [name for name in call.stored if name.partition("[")[0] == argument.name]


def with_last_tensor(call, argument, descriptor):
    if argument.type == "Tensor":
        return call.own(descriptor, "Tensor")
    *earlier, last = places_of(call, argument)
    length = int(re.search(r"\d+(?=\])", last)[0])
    names = (f"{argument.name}[{i}]" for i in range(length))
    members = [call.stored[name].describe() if name in earlier else None for name in names]
    return call.own(api.aclCreateTensorList([*members, descriptor]), "TensorList")


def try_views(call, argument, shared):
    name = places_of(call, argument)[-1]
    stored = call.stored[name]

    def refuse_view(case, descriptor, status, *words):
        value = with_last_tensor(call, argument, descriptor)
        refuse(call, argument.name, case, value, status, name, *words)

    refuse_view("rank 9", stored.describe(shape=[1] * 9), INVALID, "9 dimensions")
    if "int4" not in argument.dtypes:
        refuse_view("int4", stored.describe(dtype=api.ACL_INT4), INVALID, "int4")
    if argument.role != "out":
        refuse_view("pending", api.pyaclCreatePendingTensor(stored.dtype), INVALID, "pending")
    if 0 in stored.shape:
        return
    refuse_view("null data", stored.describe(address=None), NULL, "null")
    for address in shared["not_device"]():
        refuse_view("not on the device", stored.describe(address=address), INVALID, hex(address))
    for offset in (len(stored.image), -len(stored.image), 2**50):
        refuse_view(f"offset {offset}", stored.describe(offset=offset), INVALID, "allocation")
    rule = call.operator.overlap
    is_fill = rule == "uniform" or (rule == "selective" and argument.role == "inout")
    if argument.role != "in" and math.prod(stored.shape) > 1 and not is_fill:
        refuse_view("one address", stored.describe(strides=[0] * len(stored.shape)), INVALID)


def try_overlapping_outputs(call):
    written = [
        (argument, name)
        for argument in call.operator.arguments
        for name in places_of(call, argument)[-2:]
        if argument.role != "in" and 0 not in call.stored[name].shape
    ]
    for (_, first), (argument, second) in itertools.combinations(written, 2):
        if second != places_of(call, argument)[-1]:
            continue
        # The larger has room for the smaller, and the shift keeps them from being one view.
        earlier, later = call.stored[first], call.stored[second]
        shift = (
            len(earlier.image) - len(later.image) if len(later.image) > len(earlier.image) else 0
        )
        if shift < -device.GUARD_BYTES:
            continue
        shift -= call.operator.overlap == "successive"
        moved = with_last_tensor(call, argument, later.describe(address=earlier.address + shift))
        refuse(call, argument.name, f"over {first}", moved, INVALID, first, second, "overlap")


def wild_values(argument, value):
    """Values that may be right or wrong. Either way, Call.attempt checks what was written."""
    if argument.type in ("int64_t", "int32_t", "int8_t"):
        yield from (-1, 0, 100, *([2**31] if argument.type == "int64_t" else []))
    elif argument.type in ("float", "double", "Scalar"):
        yield from (math.nan, math.inf, -1e30, 0.0)
        yield from (1j, -(2**63)) if argument.type == "Scalar" else ()
    elif argument.type == "bool":
        yield not value
    elif argument.type == "DType":
        yield from (torch.bool, torch.complex128, None)
    elif argument.type.endswith(("Array", "List")) and value:
        yield from ([], value[1:], [*value, value[-1]], [value[-1]] * 9)
        if argument.type == "IntArray":
            yield from ([*value[:-1], number] for number in (-1, 0, 100, 2**31))
    elif argument.type == "Tensor" and value is not None:
        yield from (value.new_zeros(()), value.new_zeros(value.shape, dtype=torch.int8))
        if value.dim() > 0 and len(value) > 0:
            yield from (value[1:], value[:0], value[0], value[..., 1:])


def try_integers(call, argument, value, ranks):
    name, place = argument.name, f"{call.operator.name}.{argument.name}"
    bits = int(re.sub(r"\D", "", argument.type) or 64)
    extremes = [2 ** (bits - 1) - 1, -(2 ** (bits - 1)), 2 ** (bits - 2)]
    if is_among(place, AXES):
        numbers = [max(ranks) + 1, -max(ranks) - 2, 2**32, *extremes]
    else:
        numbers = [99, -2, 2 ** (bits // 2), *extremes] if is_among(place, CHOICES) else extremes
    for number in numbers:
        given = number if argument.type != "IntArray" else [*(value or [0])[:-1], number]
        if is_among(place, ANY_INTEGER):
            call.attempt(f"{name} = {given}", {name: call.convert(argument, given)})
        else:
            wanted = (INVALID, name, number) if is_among(place, f"{AXES} {CHOICES}") else [None]
            refuse(call, name, given, call.convert(argument, given), *wanted)


def try_indices(call, argument, value):
    """The bad index comes last, after those that would have been written."""
    *others, tensor = value if argument.type == "TensorList" else [value]
    if tensor.dtype not in (torch.int32, torch.int64) or tensor.numel() == 0:
        return
    limits = torch.iinfo(tensor.dtype)
    for number in (100_000, -100_000, limits.max, limits.min, limits.max // 2 + 1):
        wrong = tensor.clone(memory_format=torch.contiguous_format)
        wrong.view(-1)[-1] = number
        with call.scope():
            given = call.convert(
                argument, [*others, wrong] if argument.type == "TensorList" else wrong
            )
            shown = [number] if argument.name != "repeats" else []  # or their sum
            refuse(call, argument.name, f"[..., {number}]", given, None, argument.name, *shown)


def try_phase_one(call, values, shared):
    for outs, name in (((False, True), "workspaceSize"), ((True, False), "executor")):
        with pytest.raises(AclError, match=f"{name} is null"):
            call.plan(outs=outs)
    ranks = [len(stored.shape) for stored in call.stored.values()]
    for argument in call.operator.arguments:
        name, value = argument.name, values[argument.name]
        if TYPES[argument.type].public.startswith("const acl"):
            try_handles(call, argument, shared)
        if places_of(call, argument):
            try_views(call, argument, shared)
            full = f"{call.operator.name}.{name}"
            if argument.role == "in" and is_among(full, INDICES) and not is_among(full, ANY_INDEX):
                try_indices(call, argument, value)
        if argument.type in ("IntArray", "int64_t", "int32_t", "int8_t"):
            try_integers(call, argument, value, ranks)
        if argument.type == "DType":
            for number in (-2, 5, 2**31 - 1):
                refuse(call, name, number, number, INVALID, name, number)
        if argument.type == "String":
            refuse(call, name, "unknown", b"\xff%n" + b"x" * 9999, INVALID, name)
            if not argument.optional:
                refuse(call, name, "null", call.convert(argument, None), NULL, name, "null")
        for index, wild in enumerate(wild_values(argument, value)):
            with call.scope():
                call.attempt(f"{name} = wild value {index}", {name: call.convert(argument, wild)})
    try_overlapping_outputs(call)


def bad_launches(call, size, shared):
    """The argument, its value, the status, and a word of the message."""
    another = "Neg" if call.operator.name == "Abs" else "Abs"
    yield "executor", None, NULL, "null"
    yield "executor", shared["executors"][another], INVALID, f"aclnn{another}GetWorkspaceSize"
    for handle in (destroyed(call.plan()[1], api.aclDestroyAclOpExecutor), *shared["foreign"]):
        yield "executor", handle, BAD_HANDLE, hex(handle)
    for handle in (shared["stale_stream"], *shared["foreign"]):
        yield "stream", handle, BAD_HANDLE, hex(handle)
    yield "stream", shared["other_stream"], api.ACL_ERROR_RT_STREAM_CONTEXT, "context"
    if size:
        yield "workspaceSize", size - 1, INVALID, str(size - 1)
        yield "workspace", None, NULL, "null"
        inside = next(stored for stored in call.stored.values() if 0 not in stored.shape).address
        for address in (*shared["not_device"](), inside):
            yield "workspace", address, INVALID, hex(address)


def try_phase_two(call, shared):
    size, executor = call.plan()
    workspace = api.aclrtMalloc(size + 1, 0)
    call.callback(api.aclrtFree, workspace)
    valid = {"workspace": workspace, "workspaceSize": size, "executor": executor, "stream": None}
    for name, value, status, word in bad_launches(call, size, shared):
        with pytest.raises(
            AclError, match=f"aclnn{call.operator.name}: {name} .*{word}"
        ) as refusal:
            call.launch(**valid | {name: value})
        assert refusal.value.code == status
        api.aclrtSynchronizeStream(None)
        call.check_memory(f"{name} = {value}")
    call.launch(**valid)
    api.aclrtSynchronizeStream(None)
    call.check_memory("the valid call", has_run=True)
    with pytest.raises(AclError, match="a launch frees its executor"):
        call.launch(**valid)


@pytest.mark.filterwarnings("ignore:Casting complex values")
@pytest.mark.parametrize("operator", device.OPERATORS.values(), ids=lambda operator: operator.name)
def test_each_bad_argument_is_refused(operator, shared):
    device.start()
    values = sample_for(operator)
    with Call(operator, values) as call:
        outcome = call.attempt("the valid call")
        assert outcome.stage == "done", outcome.message
        try_phase_one(call, values, shared)
        try_phase_two(call, shared)
    assert not call.complaints, "\n".join(call.complaints)
