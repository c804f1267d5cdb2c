"""Every single-operator type against PyTorch."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F

from operators.compare import assert_matches
from operators.device import ACL_DTYPES
from operators.record import RECORDS, Maker, expected_results, map_tensors, widened
from operators.records import (
    cache,
    optimizer,  # noqa: F401 (it adds its records)
)
from operators.single.call import PLACEMENTS
from operators.single.general import GENERAL_CASES
from operators.single.networks import NETWORK_CASES
from operators.single.older import OLDER_CASES
from operators.single.recurrent import recurrent_cases
from operators.single.vision import VISION_CASES
from pyacl import AclError, api

FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
NUMBERS = (*FLOATS, torch.int8, torch.int32, torch.int64)
ALL = (*NUMBERS, torch.bool, torch.complex64)
CASES = GENERAL_CASES | OLDER_CASES | VISION_CASES


def values(dtype, *shape, positive=False):
    numbers = torch.rand(shape, dtype=torch.float64) * 8 + (0.25 if positive else -4)
    if dtype == torch.bool:
        return numbers > 0
    return (numbers.ceil() if positive and not dtype.is_floating_point else numbers).to(dtype)


def cases(*names, dtypes):
    """For a function of the type's name and a dtype that yields (inputs, attributes, expected)."""
    return lambda function: CASES.update(dict.fromkeys(names, (function, dtypes)))


UNARY = {
    "Abs": torch.abs, "Neg": torch.neg, "Floor": torch.floor, "Ceil": torch.ceil,
    "Reciprocal": torch.reciprocal, "Sqrt": torch.sqrt, "Sin": torch.sin,
    "Cos": torch.cos, "Erf": torch.erf, "Erfc": torch.erfc, "Relu": torch.relu,
    "Sigmoid": torch.sigmoid, "Tanh": torch.tanh, "Gelu": F.gelu,
}  # fmt: skip


@cases(*UNARY, dtypes=FLOATS)
def _(name, dtype):
    for shape in ((3, 37), (), (0, 2)):
        x = values(dtype, *shape)
        yield [x], {}, UNARY[name](x.double()).to(dtype)


@cases("OnesLike", "ZerosLike", dtypes=ALL)
def _(name, dtype):
    yield [values(dtype, 3, 5)], {}, torch.full((3, 5), int(name == "OnesLike")).to(dtype)


def pairs(dtype):
    for left, right in (((3, 37), (3, 37)), ((2, 1, 5), (4, 1)), ((7,), ()), ((0, 3), (3,))):
        yield values(dtype, *left), values(dtype, *right)


@cases("Add", "Mul", dtypes=ALL)
def _(name, dtype):
    for a, b in pairs(dtype):
        yield [a, b], {}, a + b if name == "Add" else a * b


@cases("Sub", dtypes=NUMBERS)
def _(_name, dtype):
    for a, b in pairs(dtype):
        yield [a, b], {}, a - b


COMPARISONS = {
    "Equal": torch.eq, "NotEqual": torch.ne, "Less": torch.lt, "LessEqual": torch.le,
    "Greater": torch.gt, "GreaterEqual": torch.ge,
}  # fmt: skip


@cases(*COMPARISONS, dtypes=NUMBERS)
def _(name, dtype):
    for a, b in pairs(dtype):
        yield [a, b], {}, COMPARISONS[name](a, b)


@cases("RealDiv", dtypes=FLOATS)
def _(_name, dtype):
    for a, b in pairs(dtype):
        yield [a, b], {}, a / b


@cases("Div", dtypes=NUMBERS)
def _(_name, dtype):
    for a, b in pairs(dtype):
        divisor = torch.where(b == 0, 3, b)
        yield [a, divisor], {}, a / divisor
        if not dtype.is_floating_point:
            yield [a, divisor], {}, torch.div(a, divisor, rounding_mode="trunc")
    if not dtype.is_floating_point:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        a, b, y = torch.tensor([[low, 5, high], [-1, 0, 1], [low, 0, high]], dtype=dtype)
        yield [a, b], {}, y


@cases("Pow", dtypes=NUMBERS)
def _(_name, dtype):
    a, b = values(dtype, 3, 9), values(dtype, 9, positive=True)
    yield [a.abs(), b], {}, a.abs() ** b


@cases("Exp", "Log", dtypes=FLOATS)
def _(name, dtype):
    x = values(dtype, 50, positive=True)
    for base, more in itertools.product(
        (None, -1.0, 2.0, 10.0, 3.0), ({}, {"scale": 0.5, "shift": 0.25})
    ):
        inner = x.double() * more.get("scale", 1) + more.get("shift", 0)
        factor = math.log(base) if base and base > 0 else 1
        expected = (inner * factor).exp() if name == "Exp" else inner.log() / factor
        yield [x], more | ({"base": base} if base else {}), expected.to(dtype)


@cases("Muls", dtypes=NUMBERS)
def _(_name, dtype):
    x = values(dtype, 4, 9)
    yield [x], {"value": -3.0}, x * -3
    yield [x], {"value": 0.375}, x * 0.375


@cases("LeakyRelu", dtypes=FLOATS)
def _(_name, dtype):
    x = values(dtype, 40)
    yield [x], {"negative_slope": 0.125}, F.leaky_relu(x, 0.125)
    yield [x], {}, F.leaky_relu(x, 0)


@cases("Cast", dtypes=(*NUMBERS, torch.bool))
def _(_name, dtype):
    x = values(dtype, 4, 9)
    for target in ALL:
        yield [x], {"dst_type": ACL_DTYPES[target]}, x.to(target)


def constant_or_attribute(name, x, key, constant, **attributes):
    return ([x], attributes | {key: constant}) if name[-1] == "D" else ([x, constant], attributes)


@cases("Transpose", "TransposeD", dtypes=ALL)
def _(name, dtype):
    x = values(dtype, 2, 3, 4)
    yield *constant_or_attribute(name, x, "perm", [2, 0, 1]), x.permute(2, 0, 1)


@cases("BroadcastTo", "BroadcastToD", dtypes=ALL)
def _(name, dtype):
    x = values(dtype, 3, 1)
    yield *constant_or_attribute(name, x, "shape", [2, 3, 4]), x.expand(2, 3, 4)


NORM_ORDERS = {p: p for p in (0.0, 1.0, 2.0, 0.5, -1.5)} | {
    2.0**31: math.inf,
    -(2.0**31): -math.inf,
}


@cases("LpNormReduceV2", "LpNormUpdateV2", dtypes=FLOATS)
def _(name, dtype):
    x = values(dtype, 2, 3, 4)
    for (p, order), (axes, keep) in itertools.product(
        NORM_ORDERS.items(), (([1], True), ([-1, 0], False), ([], False))
    ):
        norm = torch.linalg.vector_norm(x.double(), order, axes or None, keep)
        power = order if 0 < abs(order) < math.inf else 1
        fold = (norm**power).to(dtype)
        if name == "LpNormReduceV2":
            yield [x], {"p": p, "axes": axes or [0, 1, 2], "keepdim": keep}, fold
        else:
            root = fold.double() ** (1 / power)
            yield [fold], {"p": p, "epsilon": 0.5}, root.clamp(min=0.5).to(dtype)


@cases("ReduceSum", "ReduceSumD", dtypes=NUMBERS)
def _(name, dtype):
    x = values(torch.int32, 2, 3, 4).to(dtype)
    for axes, keep in itertools.product(([1], [-1, 0], [0, 1, 2], []), (False, True)):
        expected = x.sum(axes, keepdim=keep).to(dtype)
        yield *constant_or_attribute(name, x, "axes", axes, keep_dims=keep), expected
    yield *constant_or_attribute(name, x, "axes", [0, 1, 2]), x.sum().to(dtype).reshape(1)
    yield *constant_or_attribute(name, x, "axes", []), x


@cases("ReduceMean", dtypes=FLOATS)
def _(_name, dtype):
    x = values(torch.int32, 2, 3, 4).to(dtype)
    for axes, keep in itertools.product(([1], [-1, 0], []), (False, True)):
        yield [x, axes], {"keep_dims": keep}, x.mean(axes, keepdim=keep)


@cases("Slice", dtypes=ALL)
def _(_name, dtype):
    x = values(dtype, 4, 6)
    yield [x, [1, 2], [2, -1]], {}, x[1:3, 2:]


@cases("GatherV2", dtypes=ALL)
def _(_name, dtype):
    x, index = values(dtype, 3, 5, 2), torch.tensor([[4, 0], [1, 1]])
    yield [x, index, [1]], {"batch_dims": 0}, x[:, index]
    yield [x, index.int(), -2], {}, x[:, index]


@cases("Fill", dtypes=ALL)
def _(_name, dtype):
    value = values(dtype)
    yield [[2, 3], value], {}, value.expand(2, 3)
    yield [[1], value], {}, value


@cases("Concat", "ConcatD", dtypes=ALL)
def _(name, dtype):
    for count in (1, 3, 40):
        parts = [values(dtype, 2, (i + 1) % 3) for i in range(count)]
        if name == "Concat":
            yield [1, *parts], {"N": count}, torch.cat(parts, 1)
        else:
            yield parts, {"concat_dim": -1}, torch.cat(parts, 1)


@cases("ScaledMaskedSoftmax", "ScaledMaskedSoftmaxGrad", dtypes=FLOATS[:1])
def _(name, dtype):
    x, dy, mask = values(dtype, 2, 3, 5), values(dtype, 2, 3, 5), values(torch.bool, 3, 5)
    for causal, hidden in (False, mask), (True, torch.ones(3, 5).triu(1).bool()):
        y = (x.requires_grad_() * 0.5).masked_fill(hidden, -1e4).softmax(-1)
        options = {"scale": 0.5, "fixed_triu_mask": causal}
        if name.endswith("Grad"):
            yield [dy, y.detach(), mask], options, torch.autograd.grad(y, x, dy)[0]
        else:
            yield [x.detach(), mask], options, y.detach()


@cases("SoftmaxV2", dtypes=FLOATS)
def _(_name, dtype):
    x = values(dtype, 3, 4, 5)
    powers = x.double().exp()
    yield [x], {}, x.double().softmax(-1).to(dtype)
    for axes in ([1], [1, 2], [0, -1]):
        yield [x], {"axes": axes}, (powers / powers.sum(axes, keepdim=True)).to(dtype)


@cases("LayerNorm", "LayerNormV3", dtypes=FLOATS)
def _(name, dtype):
    x = values(dtype, 3, 4, 5)
    for norm, params in ((2, -1), (1, 1), (1, 2), (2, 1)):
        gamma, beta = (values(dtype, *x.shape[params:]) for _ in range(2))
        y = F.layer_norm(x.double(), x.shape[norm:], eps=0.125) * gamma + beta
        variance, mean = torch.var_mean(x.double(), [*range(norm, 3)], correction=0, keepdim=True)
        attributes = {"begin_norm_axis": norm, "begin_params_axis": params, "epsilon": 0.125}
        spread = variance if name == "LayerNorm" else (variance + 0.125).rsqrt()
        yield [x, gamma, beta], attributes, tuple(t.to(dtype) for t in (y, mean, spread))


@cases("LayerNormGrad", dtypes=FLOATS)
def _(_name, dtype):
    x, dy = values(dtype, 3, 4, 5), values(dtype, 3, 4, 5)
    for first in (1, 2):
        gamma = values(dtype, *x.shape[first:])
        leaves = [t.double().clone().requires_grad_() for t in (x, gamma, gamma)]
        y = F.layer_norm(leaves[0], gamma.shape, *leaves[1:], eps=0.125)
        statistics = torch.var_mean(x.double(), [*range(first, 3)], correction=0, keepdim=True)
        wide = [t.to(torch.promote_types(dtype, torch.float32)) for t in statistics]
        grads = torch.autograd.grad(y, leaves, dy.double())
        yield [dy, x, *wide, gamma], {"epsilon": 0.125}, tuple(t.to(dtype) for t in grads)


@cases("NPUAllocFloatStatus", dtypes=(torch.float32,))
def _(_name, dtype):
    yield [], {}, torch.zeros(8, dtype=dtype)


# tests/runtime/test_chip_profiles.py runs these, under a chip that has them.
NEED_ANOTHER_CHIP = {f"NPU{verb}FloatStatus{v}" for verb in ("Get", "Clear") for v in ("", "V2")}


@cases("ApplyAdamV2", dtypes=FLOATS)
def _(_name, dtype):
    var, m, v, grad = (values(dtype, 3, 7) for _ in range(4))
    numbers = [torch.tensor(x, dtype=dtype) for x in (0.25, 0.5, 0.75, 0.125, 4, 3, 0.5)]
    mean, square = (m.double() + grad) / 2, 0.75 * v.double().abs() + 0.25 * grad.double() ** 2
    moved = var - 0.25 * (mean / (square.sqrt() + 0.125) + 0.5 * var.double())
    inputs = [var, m, v.abs(), *numbers[:4], grad, *numbers[4:]]
    yield inputs, {"adam_mode": "adam"}, tuple(t.to(dtype) for t in (moved, mean, square))


@cases("ApplyAdamD", "ApplyAdamW", dtypes=FLOATS)
def _(name, dtype):
    is_plain = name == "ApplyAdamD"
    record = next(r for r in RECORDS if r.name == ("ApplyAdam" if is_plain else name))
    flags = ("use_locking", "use_nesterov") if is_plain else ("amsgrad", "maximize")
    for sample in record.samples(Maker(dtype, name)):
        inputs = [x for x in sample[:-2] if x is not None]
        attributes = dict(zip(flags, sample[-2:], strict=True))
        yield inputs, attributes, tuple(expected_results(record, sample, dtype))


@cases("AsStrided", dtypes=ALL)
def _(_name, dtype):
    x = values(dtype, 4, 6)
    yield [x, [3, 2, 2], [1, 6, 0], 5], {}, x.as_strided((3, 2, 2), (1, 6, 0), 5)


@cases("ViewCopy", dtypes=ALL)
def _(_name, dtype):
    dst, src = values(dtype, 4, 6), values(dtype, 9)
    expected = dst.clone()
    expected.as_strided((2, 3), (1, 6), 2).copy_(src.as_strided((2, 3), (3, 1), 1))
    yield [dst, [2, 3], [1, 6], 2, src, [2, 3], [3, 1], 1], {}, expected


@cases("Qr", dtypes=FLOATS)
def _(_name, dtype):
    x = values(dtype, 2, 5, 3)
    for mode in ("reduced", "complete"):
        factors = tuple(factor.to(dtype) for factor in torch.linalg.qr(x.double(), mode))
        yield [x], {"full_matrices": mode == "complete"}, factors


@cases("CdistGrad", dtypes=(torch.float32, torch.float64))
def _(_name, dtype):
    for p, batch in itertools.product((1.0, 2.0, math.inf), ((), (2,))):
        x1, x2, grad = values(dtype, *batch, 3, 5), values(dtype, 2, 4, 5), values(dtype, 2, 3, 4)
        distances = torch.cdist(x1.requires_grad_(), x2, p)
        (expected,) = torch.autograd.grad(distances, x1, grad)
        spread = grad[..., None], x1[..., None, :], x2[:, None], distances[..., None]
        inputs = [t.detach().contiguous() for t in torch.broadcast_tensors(*spread)]
        yield inputs, {"p": -1.0 if p == math.inf else p}, expected


def whole(dtype, *shape):
    """Small whole numbers, whose products and sums are exact in float32."""
    return values(torch.int32, *shape).to(dtype)


@cases("MatMul", "MatMulV2", "BatchMatMul", "BatchMatMulV2", dtypes=(*FLOATS, torch.int32))
def _(name, dtype):
    prefix, batch = ("adj", (2, 3)) if name.startswith("Batch") else ("transpose", ())
    a, b, bias = whole(dtype, *batch, 14, 5), whole(dtype, *batch[1:], 5, 19), whole(dtype, 19)
    yield [a, b], {}, a @ b
    yield [a.mT, b, bias], {f"{prefix}_x1": True}, a @ b + bias
    yield [a, b.mT], {f"{prefix}_x1": False, f"{prefix}_x2": True}, a @ b
    if batch:
        yield [a, b[0, :, 0]], {}, a @ b[0, :, 0]


@cases("Conv2D", dtypes=FLOATS[:3])
def _(_name, dtype):
    x, w, bias = whole(dtype, 2, 4, 7, 9), whole(dtype, 6, 2, 3, 2), whole(dtype, 6)
    padded = F.pad(x.double(), (0, 3, 1, 2))
    y = F.conv2d(padded, w.double(), bias.double(), (2, 1), 0, (1, 2), 2).to(dtype)
    shared = {"pads": [1, 2, 0, 3], "groups": 2}
    yield [x, w, bias], {"strides": [1, 1, 2, 1], "dilations": [1, 1, 1, 2], **shared}, y
    last = {"strides": [1, 2, 1, 1], "dilations": [1, 1, 2, 1], "data_format": "NHWC"}
    yield [x.movedim(1, 3), w, bias], last | shared, y.movedim(1, 3)
    # As onnxruntime sends them.
    rows, taps = x[:, :2, 0], w[:, :, 0]
    y = F.conv1d(F.pad(rows.double(), (2, 1)), taps.double(), None, 2, 0, 3).to(dtype)
    yield [rows, taps], {"strides": [1, 1, 2], "dilations": [1, 1, 3], "pads": [2, 1]}, y
    for auto_pad, padding in [
        ("SAME_UPPER", (0, 1, 1, 1)),
        ("SAME_LOWER", (1, 0, 1, 1)),
        ("VALID", ()),
    ]:
        y = F.conv2d(F.pad(x.double(), padding), w.double(), None, (2, 1), groups=2).to(dtype)
        attributes = {"strides": [1, 1, 2, 1], "pads": [1, 0, 1, 1], "auto_pad": auto_pad}
        yield [x, w], attributes | {"group": 2, "dim_size": 4}, y


@cases("Round", dtypes=FLOATS)
def _(_name, dtype):
    x = values(dtype, 5, 7) * 10
    yield [x], {}, x.round()
    for decimals in (2, -1) if dtype.itemsize > 2 else ():
        yield [x], {"decimals": decimals}, x.round(decimals=decimals)


# test_formats.py has the blocked formats.
@cases("Identity", "TransData", dtypes=ALL)
def _(name, dtype):
    x = values(dtype, 2, 3, 4, 5)
    if name == "Identity":
        yield [x], {}, x
    else:
        yield [x], {"src_format": "NCHW", "dst_format": "NHWC"}, x.movedim(1, 3)


@cases("MlaProlog", dtypes=FLOATS[:1])
def _(name, dtype):
    given = next(cache.prolog_v2_samples(Maker(dtype, name), weights=0, cache=0))[:12]
    results = cache.prolog_v2(*map_tensors(widened, given), *[None] * 7, 1e-5, 1e-5, "PA_BSND")
    yield given, {}, tuple(results[i].to(dtype) for i in (2, 3, 0, 1))


CASES.update(NETWORK_CASES)

# Rounding the saved gates would change the gradients, so the wheel's tests have their half types.
cases("DynamicRNN", "DynamicRNNV2", "DynamicGRUV2", dtypes=FLOATS[:3])(recurrent_cases)
cases("DynamicRNNGrad", "DynamicRNNV2Grad", "DynamicGRUV2Grad", dtypes=FLOATS[:1])(recurrent_cases)


@pytest.mark.parametrize(
    "attribute",
    [
        {"gate_order": "ijfo"}, {"direction": "BIDIRECTIONAL"}, {"activation": "clip"},
        {"cell_depth": 2}, {"num_proj": 4}, {"keep_prob": 0.5}, {"cell_clip": 1.0},
        {"forget_bias": 1.0}, {"use_peephole": True}, {"time_major": False}, {"reset_after": False},
        {"cell_type": "GRU"}, {"recurrent_activation": "hard_sigmoid"}, {"stateful": True},
    ],
    ids=str,
)  # fmt: skip
def test_other_recurrent_cells_are_refused(call, attribute):
    given, attributes, expected = next(recurrent_cases("DynamicRNN", torch.float32))
    inputs, outputs = list(map(call.input, given)), list(map(call.output, expected))
    with pytest.raises(AclError, match=f"{next(iter(attribute))} is ") as refusal:
        call.launch("DynamicRNN", inputs, outputs, **attributes | attribute)
    assert refusal.value.code == api.ACL_ERROR_OP_ATTR_NOT_MATCH


def test_every_type_has_cases():
    listed = itertools.takewhile(bool, map(api.pyaclGetSingleOperatorType, itertools.count()))
    assert set(listed) == set(CASES) | NEED_ANOTHER_CHIP


@pytest.mark.parametrize("name", CASES)
def test_type(call, name):
    torch.manual_seed(0)
    function, dtypes = CASES[name]
    placements = itertools.cycle(PLACEMENTS)
    for dtype in dtypes:
        for given, attributes, expected in function(name, dtype):
            placement = next(placements)
            inputs = [call.input(v, "device" if torch.is_tensor(v) else placement) for v in given]
            if isinstance(expected, tuple):
                outputs = inputs[:3] if "Adam" in name else list(map(call.output, expected))
                call.launch(name, inputs, outputs, **attributes)
                api.aclrtSynchronizeStream(None)
                assert_matches([output.read() for output in outputs], expected)
                continue
            output = inputs[0] if name in ("ViewCopy", "IndexPutV2") else call.output(expected)
            assert_matches(call.run(name, inputs, output, **attributes), expected)


def test_each_byte_mask_is_new(call):
    inputs, like = [call.input([4096]), call.input(torch.tensor(0.75))], torch.empty(4096).byte()
    a, b = (call.run("DropOutGenMaskV3", inputs, call.output(like), seed=2) for _ in range(2))
    assert a.float().mean() == pytest.approx(0.75, abs=0.05)
    assert (a & b).float().mean() == pytest.approx(0.75**2, abs=0.05)
