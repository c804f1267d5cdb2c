"""Cases of the types that only torch_npu's older npu_* calls reach."""

import itertools
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F

from operators.device import ACL_DTYPES
from operators.record import Maker
from pyacl import Tensor, ops

FLOATS = (torch.float32, torch.float16)
REALS = (*FLOATS, torch.int8, torch.int64)
OLDER_CASES = {}


def cases(*names, dtypes=FLOATS, table=OLDER_CASES):
    """For a function of the type's name and a Maker. Expected float64 is rounded to the dtype."""

    def add(function):
        def rounded(name, dtype):
            def narrow(t):
                return t.detach().to(dtype if t.dtype == torch.float64 else t.dtype)

            for inputs, attributes, y in function(name, Maker(dtype, name)):
                yield inputs, attributes, tuple(map(narrow, y)) if type(y) is tuple else narrow(y)

        table.update(dict.fromkeys(names, (rounded, dtypes)))

    return add


def gradients(function, grad, *inputs):
    leaves = [x.double().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*leaves), leaves, grad.double())


@cases("Swish", "SwishGrad")
def _(name, make):
    x, grad = make(3, 11), make(3, 11)
    for scale in (1.0, -0.5, 0.0):

        def swish(x, scale=scale):
            return x * torch.sigmoid(scale * x)

        if name == "Swish":
            yield [x], {"scale": scale}, swish(x.double())
        else:
            yield [grad, x, swish(x)], {"scale": scale}, *gradients(swish, grad, x)


@cases("Mish", "MishGrad", "SiluGrad")
def _(name, make):
    x, grad = make(3, 11), make(3, 11)
    if name == "Mish":
        yield [x], {}, F.mish(x.double())
    else:
        yield [grad, x], {}, *gradients(F.mish if name == "MishGrad" else F.silu, grad, x)


@cases("IsFinite")
def _(_name, make):
    yield [make.extremes()], {}, make.extremes().isfinite()


@cases("StridedSlice", dtypes=REALS)
def _(_name, make):
    x, huge = make(4, 5, 6), 2**63 - 1
    for lists, masks, index in [
        (([1, -4], [9, -1], [2, 1]), {}, np.s_[1:9:2, -4:-1]),
        (([3, 9, 2], [0, -9, 2], [-2, -1, 1]), {}, np.s_[3:0:-2, 9:-9:-1, 2:2]),
        (([1, 3], [huge, -huge], [huge, -huge - 1]), {}, np.s_[1:2, 3:4]),
        (([2, 2, 2], [3, 1, 0], [1, -1, -2]), {"begin": 3, "end": 4}, np.s_[:3, :1:-1, 2::-2]),
        (
            ([0, 0, -2], [0, 0, 0], [1, 1, 1]),
            {"new_axis": 1, "ellipsis": 2, "shrink_axis": 4},
            np.s_[None, ..., -2],
        ),
    ]:
        attributes = {f"{key}_mask": bits for key, bits in masks.items()}
        yield [x, *lists], attributes, torch.from_numpy(x.numpy()[index].copy())


@cases("ConfusionTransposeD", dtypes=REALS)
def _(_name, make):
    x, perm = make(2, 3, 4), [2, 0, 1]
    first = {"perm": perm, "shape": [8, 3], "transpose_first": True}
    yield [x], first, x.permute(perm).reshape(8, 3)
    last = {"perm": perm, "shape": [4, 2, 3], "transpose_first": False}
    yield [x], last, x.reshape(4, 2, 3).permute(perm)


@cases("OneHotD")
def _(_name, make):
    x, on, off = torch.tensor([[0, 3, 4], [-1, 2, 1]], dtype=torch.int32), make(1), make(1)
    y = torch.where(x[..., None] == torch.arange(4), on, off)
    yield [x, on, off], {"depth": 4}, y
    yield [x, on, off], {"depth": 4, "axis": 0}, y.movedim(2, 0)


@cases("Pad", dtypes=REALS)
def _(_name, make):
    x = make(2, 3)
    yield [x, [1, 2, 3, 0]], {}, F.pad(x, (3, 0, 1, 2))
    yield [x, [[0, 1], [2, 4]]], {}, F.pad(x, (2, 4, 0, 1))


@cases("MaskedFillRange", dtypes=REALS)
def _(_name, make):
    start, end = torch.tensor([[[0, 3], [1, 4]], [[2, 5], [3, 1]]], dtype=torch.int32)
    for shape, axis in (((6,), 0), ((3, 5), 1), ((2, 6, 3), 1), ((3, 2, 7), 2), ((5, 2), 0)):
        x, value = make(*shape), make(2)
        y = x.clone()
        for i, j in itertools.product(range(2), range(2)):
            part = y[j : j + 1] if 0 < axis == x.dim() - 1 else y
            part.movedim(axis, 0)[start[i, j] : end[i, j]] = value[i]
        yield [x, start, end, value], {"axis": axis}, y


@cases("ReduceMin", "ReduceMax", dtypes=REALS)
def _(name, make):
    x, fold = make(2, 3, 4), torch.amin if name == "ReduceMin" else torch.amax
    yield [x, [-1, 0]], {"keep_dims": True}, fold(x, (0, 2), keepdim=True)
    yield [x, [0, 1, 2]], {}, fold(x).reshape(1)


@cases("ArgMinWithValue", "ArgMaxWithValue", dtypes=REALS)
def _(name, make):
    for x, axis, keep in ((make(2, 9, 4), 1, False), (make(2, 9), -1, True), (make(9), 0, False)):
        values, indices = (torch.min if "Min" in name else torch.max)(x, axis, keep)
        yield [x], {"dimension": axis, "keep_dims": keep}, (indices.int(), values)


@cases("ArgMaxGrad")
def _(_name, make):
    for shape, rest, axis in (((2, 5, 3), (2, 3), 1), ((5,), (), 0)):
        x, index, updates = make(*shape), make.indices(5, *rest), make(*rest)
        y = x.scatter(axis, index.unsqueeze(axis), updates.unsqueeze(axis))
        yield [x, index.int(), updates], {"dimension": axis}, y


@cases("SortV2", dtypes=REALS)
def _(_name, make):
    x = make(5, 9)
    yield [x], {}, x.sort().values
    yield [x], {"axis": 0, "descending": True}, x.sort(0, descending=True).values


@cases("LogSoftmaxV2", "LogSoftmaxGrad", dtypes=FLOATS[:1])
def _(name, make):
    x, grad = make(3, 4, 5), make(3, 4, 5)
    if name == "LogSoftmaxV2":
        yield [x], {"axes": [1]}, x.double().log_softmax(1)
    else:
        yield [grad, x.log_softmax(1)], {"axis": [1]}, *gradients(torch.nn.LogSoftmax(1), grad, x)


@cases("SoftmaxCrossEntropyWithLogits")
def _(_name, make):
    x, labels = make(4, 11), make(4, 11, low=0, high=1)

    def loss(x):
        return F.cross_entropy(x, labels.double(), reduction="none")

    yield [x, labels], {}, (loss(x.double()), *gradients(loss, torch.ones(4), x))


@cases("DropOutGenMaskV3")
def _(_name, make):
    for keep in (0, 1):
        prob = torch.tensor(keep, dtype=make.dtype)
        yield [[3, 5], prob], {"seed": 2}, torch.full((128,), keep, dtype=torch.uint8)


@cases("DropOutDoMask", "DropOutDoMaskV3")
def _(name, make):
    x, kept = make(3, 11), make(128, dtype=torch.bool)
    bits = torch.from_numpy(np.packbits(kept.numpy(), bitorder="little"))
    mask = kept.byte() if name.endswith("V3") else bits
    y = x.double() * kept[:33].view(3, 11) / 0.75
    yield [x, mask, torch.tensor(0.75, dtype=make.dtype)], {}, y
    yield [x, mask * 0, torch.tensor(0, dtype=make.dtype)], {}, y * 0


@cases("AxpyWithSoftmaxAndDropOutDoMask", "DropoutWithMulsAndSoftmaxGrad", dtypes=FLOATS[:1])
def _(name, make):
    x1, x2, grad, mask = make(3, 11), make(3, 11), make(3, 11), make(128, dtype=torch.bool).byte()
    attributes = {"alpha": 0.25, "input_keep_prob": 0.75}
    softmax = (x1.double() + x2 / 4).softmax(-1)

    def dropped(x2):
        return (x1 + x2 / 4).softmax(-1) * mask[:33].view(3, 11) / 0.75

    if name.startswith("Axpy"):
        yield [x1, x2, mask], attributes, (softmax, dropped(x2.double()))
    else:
        yield [grad, mask, softmax.float()], attributes, *gradients(dropped, grad, x2)


@cases("AttentionScore", "AttentionScoreGrad", dtypes=FLOATS[:1])
def _(name, make):
    query, key, value, grad = make(4, 2, 3, 5, 4, low=-1, high=1)
    bias, scale, kept = make(2, 1, 5, 5), torch.tensor(0.5), make(150, dtype=torch.bool).byte()

    def softmax(query, key):
        return (bias + query @ key.mT / 2).softmax(-1)

    def attend(query, key, value):
        return (softmax(query, key) * kept.view(2, 3, 5, 5) / 0.75) @ value

    def by_token(x):
        return x.transpose(1, 2).reshape(10, 12)

    weights, attributes = softmax(query.double(), key.double()), {"keep_prob": 0.75}
    if name == "AttentionScore":
        y = by_token(attend(query.double(), key.double(), value.double()))
        yield [query, key, value, bias, scale, kept], attributes, (y, weights)
    else:
        of_query, of_key, of_value = map(by_token, gradients(attend, grad, query, key, value))
        inputs = [weights.float(), grad, value, key, query, scale, kept]
        yield inputs, attributes, (of_value, of_query, of_key)


@cases("SignBitsPack", "SignBitsUnpack")
def _(name, make):
    x = torch.cat([make(43), torch.zeros(1, dtype=make.dtype)])
    packed = np.packbits((x >= 0).numpy(), bitorder="little")
    if name == "SignBitsPack":
        yield [x], {"size": 2}, torch.from_numpy(packed).view(2, 3)
    else:
        signs = torch.from_numpy(np.unpackbits(packed, bitorder="little") * 2.0 - 1).view(4, 12)
        yield [torch.from_numpy(packed)], {"size": 4, "dtype": ACL_DTYPES[make.dtype]}, signs


@cases("StrideAdd")
def _(_name, make):
    x1, x2 = make(2, 40, 1, 3), make(2, 50, 1, 3)
    y = F.pad(x1[:, 16:], (0, 0, 0, 0, 0, 8)) + x2[:, :32]
    yield [x1, x2], {"x1_c1_offset": 1, "x2_c1_offset": 0, "c1_len": 2}, y


@cases("MultiHeadAttention", "MultiHeadAttentionGrad", dtypes=FLOATS[:1])
def _(name, make):
    small = partial(make, low=-0.5, high=0.5)
    rows, weights = [small(6, 8), small(10, 8), small(10, 8)], [small(8, 8) for _ in range(4)]
    added, grad = small(2, 1, 3, 5), small(6, 8)
    for keep_prob, has_biases in ((0.75, True), (1.0, False)):
        biases = [small(8) * has_biases for _ in range(4)]
        kept = make(64, low=0, high=1) < keep_prob
        bits = torch.from_numpy(np.packbits(kept.numpy(), bitorder="little"))
        factors = kept[:60].view(2, 2, 3, 5).double() / keep_prob

        def layer(*given, factors=factors):
            w, x, b = given[:4], given[4:7], given[7:]
            q, k, v = (
                F.linear(x[i], w[i], b[i]).view(2, -1, 2, 4).swapaxes(1, 2) for i in range(3)
            )
            scores = (q / 2 @ k.mT + added).softmax(-1)
            context = (scores * factors @ v).swapaxes(1, 2).reshape(6, 8)
            return F.linear(context, w[3], b[3]), q / 2, k, v, scores, scores * factors, context

        y, *stages = layer(*(t.double() for t in (*weights, *rows, *biases)))
        sizes = {"attn_head_num": 2, "attn_dim_per_head": 4, "src_len": 5, "tgt_len": 3}
        sizes["keep_prob"] = keep_prob
        if name == "MultiHeadAttention":
            extras = [*biases, bits] if has_biases else []
            yield [*rows, *weights[:3], added, weights[3], *extras], sizes, (y, bits, *stages)
        else:
            grads = gradients(lambda *given: layer(*given)[0], grad, *weights, *rows, *biases)
            inputs = [*rows, *weights, *(t.float() for t in stages), grad, *[bits] * has_biases]
            yield inputs, sizes, (*grads[:7], *(g[None] for g in grads[7:]))


@cases("NormalizeBatch")
def _(_name, make):
    x, lengths = make(2, 3, 9), torch.tensor([4, 9], dtype=torch.int32)
    for kind, axes in (("per_feature", [1]), ("all_features", [0, 1])):
        rows = []
        for row, length in zip(x.double(), lengths, strict=True):
            deviation, mean = torch.std_mean(row[:, :length], axes, keepdim=True)
            rows.append((row - mean) / (deviation + 0.25))
        yield [x, lengths], {"normalize_type": kind, "epsilon": 0.25}, torch.stack(rows)


# The records of the two-phase operators test the numbers themselves.
@cases("StatelessDropOutGenMask")
def _(_name, make):
    mask = torch.from_numpy(ops.dropout_gen_mask([10, 20], 0.25, 7, 12).numpy())
    yield [[10, 20], torch.tensor(0.75, dtype=make.dtype), 7, 0, [0, 12]], {}, mask


@cases("StatelessRandomNormalV2", dtypes=FLOATS[:1])
def _(_name, _make):
    y = Tensor.empty((3, 5), "float32")
    ops.normal_(y, 0, 1, 7, 12)
    yield [[3, 5], [7], [0, 12], 1], {}, torch.from_numpy(y.numpy())


@cases("IFMR")
def _(_name, make):
    for shape, with_offset in itertools.product([(5, 5), (3, 701)], (True, False)):
        data = make(*shape, low=-1, high=3)
        x = data.double().flatten()
        cumsum = torch.histc(x, 32).cumsum(0).int()
        edges = torch.linspace(x.min(), x.max(), 33, dtype=torch.float64)
        shares = torch.tensor([0.05, 0.9]) * len(x)
        low, high = edges[torch.searchsorted(cumsum.float(), shares)]
        factors = torch.arange(0.5, 1.5, 0.125, dtype=torch.float64)[:, None]
        scales = (high * factors - low) / 255 if with_offset else high * factors / 127
        offsets = (-(low / scales).round() - 128) * with_offset
        codes = ((x / scales).round() + offsets).clamp(-128, 127)
        best = ((codes - offsets) * scales - x).square().sum(1).argmin()
        search = {"search_range": (0.5, 1.5), "search_step": 0.125, "with_offset": with_offset}
        inputs = [data, data.min()[None], data.max()[None], cumsum]
        percentiles = {"min_percentile": 0.95, "max_percentile": 0.9}
        yield inputs, percentiles | search, (scales[best], offsets[best])
