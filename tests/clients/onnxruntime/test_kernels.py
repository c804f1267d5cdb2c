"""Each kernel that the provider registers, and the edges of their attributes."""

import itertools
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnxruntime as ort
import pytest
from onnx import TensorProto, helper

from clients.onnxruntime.sessions import (
    CANN,
    Graph,
    assert_same,
    on_cann,
    on_cpu,
    placement,
    session,
    whole,
)

F16, F32 = np.float16, np.float32
TYPES = {"MLFloat16": F16, "BFloat16": ml_dtypes.bfloat16, "float": F32, "double": np.float64}
TYPES |= {"bool": np.bool_}
TYPES |= {f"{u}int{n}_t": np.dtype(f"{u}int{n}").type for u in ("", "u") for n in (8, 16, 32, 64)}
STORED = [dtype for name, dtype in TYPES.items() if name != "BFloat16"]
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


def registered():
    """(operator, opset, type), from the names of the provider's classes."""
    library = Path(ort.__file__).parent / "capi" / "libonnxruntime_providers_cann.so"
    names = re.findall(rb"_(\d+)(kCannExecutionProvider_\w+)", library.read_bytes())
    for name in sorted({text[: int(length)].decode() for length, text in names}):
        pattern = r"\w+?_(\w+)_kOnnxDomain_ver(\d+)(?:_(\d+))?(?:_([A-Za-z0-9]+(?:_t)?))?"
        op, first, last, dtype = re.match(pattern, name).groups()
        if not op.startswith("Memcpy"):  # every model with nodes on both providers has these
            opset = int(last) if last else max(int(first), 7)
            for each in [TYPES[dtype]] if dtype else [F32] if opset < 12 else [F32, F16, np.int64]:
                yield pytest.param(op, opset, each, id=f"{op}-{opset}-{each.__name__}")


def one_node(op, opset, arrays, **attributes):
    inputs = {f"x{i}": x for i, x in enumerate(arrays)}
    g = Graph(opset, **inputs)
    return g.model(getattr(g, op)(*inputs, **attributes)), inputs


def widened(x):
    """To a type that the CPU provider has for the operator."""
    return x.astype(F32) if x.dtype == F16 else x


def compare(op, opset, arrays, **attributes):
    (found,) = on_cann(*one_node(op, opset, arrays, **attributes))
    (expected,) = on_cpu(*one_node(op, opset, map(widened, arrays), **attributes))
    assert found.dtype == arrays[0].dtype
    assert_same(found, expected)


def pooled(op, x, kernel, strides, pads, ceil=0, counts=0):
    """ONNX's definition, in float64."""
    axes = []
    for size, k, step, before, after in zip(
        x.shape[2:], kernel, strides, pads, pads[len(kernel) :], strict=False
    ):
        starts = range(-before, min(size + after - k + (step if ceil else 1), size), step)
        axes.append([(slice(max(s, 0), s + k), min(s + k, size + after) - s) for s in starts])
    y = np.empty((*x.shape[:2], *map(len, axes)))
    for index in np.ndindex(y.shape[2:]):
        slices, lengths = zip(*(axis[i] for axis, i in zip(axes, index, strict=True)), strict=True)
        window = x[:, :, *slices].reshape(*x.shape[:2], -1).astype(np.float64)
        divisor = np.prod(lengths) if counts else window.shape[2]
        y[:, :, *index] = window.max(2) if "Max" in op else window.sum(2) / divisor
    return y


def bfloat16_product(opset):
    """NumPy's arrays cannot be fed in this type, but can be bound."""
    a, b = whole(TYPES["BFloat16"], 3, 5), whole(TYPES["BFloat16"], 5, 4)
    made = session(one_node("MatMul", opset, [a, b])[0])
    assert set(placement(made)) == {CANN}
    binding, y = made.io_binding(), np.empty((3, 4), a.dtype)
    for bind, name, x in (("input", "x0", a), ("input", "x1", b), ("output", "MatMul0.0", y)):
        getattr(binding, f"bind_{bind}")(
            name, "cpu", 0, TensorProto.BFLOAT16, x.shape, x.ctypes.data
        )
    made.run_with_iobinding(binding)
    assert_same(y.astype(F32), a.astype(F32) @ b.astype(F32))


def test_the_kernels_are_found():
    assert len({case.values[0] for case in registered()}) == 31


@pytest.mark.parametrize(("op", "opset", "dtype"), list(registered()))
def test_registered_kernel(op, opset, dtype):
    x = whole(dtype, 2, 3, 4, 5)

    def check(expected, *arrays, **attributes):
        (found,) = on_cann(*one_node(op, opset, arrays, **attributes))
        assert found.dtype == dtype
        assert_same(found, expected)

    if op in BINARY:
        x = x if np.dtype(dtype).itemsize == 1 else x * dtype(9000 if dtype is np.uint16 else 30)
        check(BINARY[op](x, other := whole(dtype, 4, 1)), x, other)
    elif op == "Cast":
        for to in STORED:
            given = abs(x) if np.dtype(to).kind == "u" else x
            given = given * dtype(0.75) if np.dtype(dtype).kind == "f" else given.copy()
            given.flat[0] = 0
            code = helper.np_dtype_to_tensor_dtype(np.dtype(to))
            (found,) = on_cann(*one_node(op, opset, [given], to=code))
            np.testing.assert_array_equal(found, given.astype(to), strict=True)
    elif op.startswith("Global"):
        check(pooled(op, x, (4, 5), (1, 1), [0] * 4), x)
    elif op.endswith("Pool"):
        check(pooled(op, x, (2, 3), (1, 1), [0] * 4), x, kernel_shape=[2, 3])
    elif op == "BatchNormalization":
        compare(op, opset, [x, *(abs(whole(dtype, 3, seed=i)) for i in range(4))])
    elif op == "Conv":
        compare(op, opset, [x, whole(dtype, 4, 3, 2, 2), whole(dtype, 4)])
    elif op == "Gemm":
        compare(op, opset, [whole(dtype, 3, 5), whole(dtype, 5, 4), whole(dtype, 4)])
    elif dtype is TYPES["BFloat16"]:
        bfloat16_product(opset)
    elif op == "MatMul":
        check(x @ whole(dtype, 5, 7), x, whole(dtype, 5, 7))
    elif op == "Flatten":
        check(x.reshape(6, 20), x, axis=2)
    elif op == "Transpose":
        check(x.transpose(2, 0, 3, 1), x, perm=[2, 0, 3, 1])
    elif op == "Reshape" and opset < 5:
        check(x.reshape(2, 60), x, shape=[0, -1])
    elif op == "Reshape":
        check(x.reshape(2, 60), x, np.array([0, -1]))
    elif op in ("Identity", "Dropout"):
        check(x, x)
    elif np.dtype(dtype).kind == "i":
        check({"Abs": abs(x), "Neg": -x, "Relu": x.clip(0)}[op], x)
    else:
        x = np.append(x * dtype(0.625), dtype([0, 0.5, 1.5, np.inf, -np.inf]))
        (expected,) = on_cpu(*one_node(op, 13, [x.astype(F32)]))
        check(expected, x)


@pytest.mark.parametrize("op", BINARY)
@pytest.mark.parametrize(
    "shapes",
    [((3, 1), (1, 4)), ((1, 400), (300, 1)), ((), (5,)), ((2, 5), ()), ((), ()), ((0, 3), (3,)),
     ((2, 1, 4, 1), (3, 1, 5)), ((1, 3), (0, 1))],
    ids=str,
)  # fmt: skip
def test_broadcasts(op, shapes):
    compare(op, 14, [whole(F32, *shape, seed=i) for i, shape in enumerate(shapes)])


@pytest.mark.parametrize(
    "shapes",
    [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 2)),
     ((3, 0), (0, 2)), ((0, 5), (5, 2))],
    ids=str,
)  # fmt: skip
def test_products(shapes):
    compare("MatMul", 13, [whole(F32, *shape, seed=i) for i, shape in enumerate(shapes)])


@pytest.mark.parametrize("bias", [None, (), (1,), (4,), (3, 1), (1, 4), (3, 4)], ids=str)
@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 1.0), (0.5, -2.0), (2.0, 0.0)])
def test_gemm(bias, alpha, beta):
    """An earlier product leaves numbers in the memory that this one is given."""
    for turns_a, turns_b in itertools.product((0, 1), repeat=2):
        a, b = whole(F16, *(3, 5)[:: 1 - 2 * turns_a]), whole(F16, *(5, 4)[:: 1 - 2 * turns_b])
        c = [] if bias is None else [whole(F16, *bias)]
        attributes = {"alpha": alpha, "beta": beta, "transA": turns_a, "transB": turns_b}
        model, inputs = one_node("Gemm", 13, [a, b, *c], **attributes)
        made = session(model)
        assert set(placement(made)) == {CANN}
        made.run(None, inputs | {"x0": a * F16(np.inf)})
        expected = alpha * (a.T if turns_a else a) @ (b.T if turns_b else b) + beta * sum(c)
        assert_same(made.run(None, inputs)[0], expected)


CONVOLUTIONS = [
    ((9, 8), (3, 2), {"pads": [1, 2, 1, 2]}),
    ((9, 8), (3, 3), {"pads": [0, 0, 1, 1], "strides": [2, 2]}),
    ((8, 8), (3, 3), {"pads": [0, 1, 2, 0], "strides": [3, 3]}),
    ((9, 8), (3, 2), {"pads": [4, 0, 0, 3], "dilations": [2, 3]}),
    ((9, 8), (1, 1), {"strides": [2, 3], "kernel_shape": [1, 1]}),
    ((9,), (3,), {"pads": [2, 1], "strides": [2], "dilations": [2]}),
    ((5, 6, 7), (2, 3, 2), {"pads": [0, 1, 2, 1, 0, 1], "strides": [1, 2, 3]}),
    *(
        (size, kernel, {"auto_pad": mode, "strides": [step] * len(size)})
        for mode in ("SAME_UPPER", "SAME_LOWER", "VALID")
        for size, kernel in (
            ((8,), (3,)),
            ((9, 8), (2, 3)),
            ((5, 6, 7), (2, 3, 2)),
            ((8, 8), (1, 1)),
        )
        for step in (1, 2, 3)
    ),
]


@pytest.mark.parametrize(("size", "kernel", "attributes"), CONVOLUTIONS, ids=str)
def test_convolution(size, kernel, attributes):
    for dtype, groups, bias in ((F32, 1, []), (F16, 2, [whole(F16, 8)]), (F32, 4, [whole(F32, 8)])):
        arrays = [whole(dtype, 2, 4, *size), whole(dtype, 8, 4 // groups, *kernel), *bias]
        compare("Conv", 13, arrays, group=groups, **attributes)


def test_a_convolution_with_negative_padding_is_refused(capfd):
    """The CPU provider and ONNX's reference disagree on where its windows begin."""
    arrays = whole(F32, 1, 1, 8, 8), whole(F32, 1, 1, 1, 1)
    with pytest.raises(Exception, match="CANN error"):
        on_cann(*one_node("Conv", 13, arrays, auto_pad="SAME_UPPER", strides=[4, 4]))
    assert "Conv2D: padding is [-1," in capfd.readouterr().err


WINDOWS = [
    ((9, 8), (3, 3), (2, 2), (1, 1, 1, 1)),
    ((9, 40), (3, 5), (1, 2), (1, 2, 1, 2)),
    ((9, 40), (3, 3), (2, 1), (0, 2, 2, 0)),
    ((8, 8), (3, 3), (3, 3), (0, 1, 2, 0)),
    ((5, 5), (2, 2), (3, 3), (1, 1, 1, 1)),
    ((7, 6), (2, 3), (2, 2), (0, 0, 0, 0)),
    ((2, 2), (4, 4), (1, 1), (3, 2, 3, 1)),
    ((8, 40), (1, 2), (4, 5), (0, 0, 0, 0)),
    ((41,), (4,), (2,), (1, 3)),
    ((5, 6, 7), (2, 3, 2), (1, 2, 3), (0, 1, 1, 1, 0, 1)),
]


@pytest.mark.parametrize(("size", "kernel", "strides", "pads"), WINDOWS, ids=str)
def test_pools(size, kernel, strides, pads):
    x = whole(F32, 2, 3, *size)
    window = {"kernel_shape": kernel, "strides": strides, "pads": pads}
    compare("MaxPool", 7, [x], **window)
    compare("GlobalMaxPool", 13, [x])
    compare("GlobalAveragePool", 13, [x])
    for ceil, counts in itertools.product((0, 1), repeat=2):
        attributes = window | {"ceil_mode": ceil, "count_include_pad": counts}
        (found,) = on_cann(*one_node("AveragePool", 13, [x], **attributes))
        assert_same(found, pooled("Average", x, kernel, strides, pads, ceil, counts))
        if not (ceil and counts):  # the CPU provider then also counts what lies past the padding
            compare("AveragePool", 13, [x], **attributes)


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER", "VALID"])
@pytest.mark.parametrize(
    ("size", "kernel", "strides"), [w[:3] for w in WINDOWS if w[0] != (2, 2)], ids=str
)
def test_pools_that_pad_themselves(mode, size, kernel, strides):
    x = whole(F32, 2, 3, *size)
    window = {"kernel_shape": kernel, "strides": strides, "auto_pad": mode}
    compare("MaxPool", 7, [x], **window)
    compare("AveragePool", 13, [x], **window)
    compare("AveragePool", 13, [x], count_include_pad=1, **window)
    compare("AveragePool", 13, [x], ceil_mode=1, **window)


@pytest.mark.parametrize("shape", [(4, 3), (2, 3, 5), (2, 3, 4, 5), (2, 3, 2, 4, 5)], ids=str)
@pytest.mark.parametrize("epsilon", [1e-5, 0.75])
def test_batch_normalization(shape, epsilon):
    statistics = [abs(whole(F32, 3, seed=i)) for i in range(4)]
    x = whole(F32, *shape)
    (found,) = on_cann(*one_node("BatchNormalization", 15, [x, *statistics], epsilon=epsilon))
    scale, offset, mean, variance = (s.astype(float) for s in statistics)
    assert_same(
        found,
        ((x.swapaxes(1, -1) - mean) / np.sqrt(variance + epsilon) * scale + offset).swapaxes(1, -1),
    )


@pytest.mark.parametrize("axis", [-3, -1, 0, 1, 3])
def test_flatten(axis):
    compare("Flatten", 13, [whole(F32, 2, 3, 4)], axis=axis)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 4)], ids=str)
@pytest.mark.parametrize("op", ["Transpose", "Identity", "Relu", "Dropout"])
def test_scalars_and_empty_tensors(op, shape):
    compare(op, 12, [whole(F32, *shape)])


def test_casts_of_large_and_odd_numbers():
    for x, targets in [
        (F32([0.5, -0.0, np.nan, np.inf, 65520, 1e-8, 2049]), (F16, np.bool_, np.float64)),
        (np.int64([2**53 + 1, -(2**40) - 1, 256, -1]), STORED),
        (np.uint64([2**64 - 1, 2**63, 2**32]), STORED),
        (np.float64([2**63 + 2**11, 2**32 + 0.5]), (np.uint64, F32)),
    ]:
        for to in targets:
            code = helper.np_dtype_to_tensor_dtype(np.dtype(to))
            model = one_node("Cast", 13, [x], to=code)
            np.testing.assert_array_equal(on_cann(*model)[0], on_cpu(*model)[0], strict=True)


def dropout(opset, *options):
    g = Graph(opset, x=whole(F32, 3, 5))
    return g.model(*g.Dropout("x", *options, outputs=2)), g.inputs


@pytest.mark.parametrize(
    "given", [(11,), (13,), (13, F32(0.3)), (13, F32(0.3), False), (13, F32(0), True)], ids=str
)
def test_dropout_that_drops_nothing(given):
    for found, expected in zip(on_cann(*dropout(*given)), on_cpu(*dropout(*given)), strict=True):
        assert_same(found, expected)


def test_dropout_in_training_is_refused():
    with pytest.raises(Exception, match="pyacl: Dropout cannot run with training_mode"):
        on_cann(*dropout(13, F32(0.3), True))


def test_batch_normalization_in_training_is_refused():
    g = Graph(15, x=whole(F32, 4, 3))
    outputs = g.BatchNormalization("x", *[F32([1, 2, 3])] * 4, outputs=3, training_mode=1)
    with pytest.raises(Exception, match="raining"):
        on_cann(g.model(*outputs), g.inputs)


def test_the_reason_for_a_refusal_is_shown(capfd):
    with pytest.raises(Exception, match="CANN error"):
        on_cann(*one_node("Relu", 14, [whole(F32, *[1] * 20)]))
    assert re.search("^pyacl: .*20", capfd.readouterr().err, re.MULTILINE)
