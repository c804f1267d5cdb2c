"""Products, convolutions and attention against float64 under each microkernel that this CPU runs.

A process reads PYACL_MICROKERNEL once, so the checks run in children of this file as a script.
"""

import contextlib
import importlib
import itertools
import multiprocessing
import os
import sys

import pytest
import torch

from operators import device
from operators.record import RECORDS, Maker
from operators.records.attention import COMPRESSED, gradient_call, make_call
from operators.records.convolution import convolve, gradients
from operators.records.integer_matmul import nibbles, octets, pack
from operators.test_quantized import describe, multiply, upload
from operators.test_records import check_sample
from pyacl import AclError, api
from support import toolkit

F32, F16, BF16 = torch.float32, torch.float16, torch.bfloat16
USABLE = list(itertools.takewhile(bool, map(api.pyaclGetUsableMicrokernel, itertools.count())))

# The work that each kind takes on, when it is forced.
TAKES = {
    "f32": {F32, F16, BF16, "attention"},
    "bf16": {BF16},
    "bf16_subnormal": {BF16},
    "bf16_amx": {BF16},
    "bf16_amx_model": {BF16},
    "bf16_mmla": {BF16},
    "int8_weights": {"int8"},
    "int4_weights": {"int4"},
    "int8": {"integers"},
    "int8_quads": {"integers"},
    "int8_amx": {"integers"},
    "int8_amx_model": {"integers"},
    "int8_mmla": {"integers"},
}

# Skinny, then packed with an edge on every side, then with several blocks of rows and columns.
SHAPES = (3, 96, 38), (59, 417, 150), (490, 32, 18), (13, 32, 1050)
INTEGER_SHAPES = (1, 296, 88), (15, 1112, 536), (23, 1064, 280), (583, 24, 24)


def whole(dtype, *shape):
    """Small whole numbers, whose products and sums are exact in float32."""
    return torch.randint(-3, 4, shape).to(dtype)


def product(dtype, rows, depth, columns, layout):
    a, b, addend = (whole(dtype, *s) for s in ((rows, depth), (depth, columns), (columns,)))
    expected = (2 * addend.double() + a.double() @ b.double() / 2).to(dtype)
    [found] = device.run("Addmm", addend, a, b, 2.0, 0.5, expected, 0, layout=layout)
    assert torch.equal(found, expected)


def quantized_product(kind, rows, depth, columns):
    x, values = whole(F32, rows, depth), whole(torch.int8, depth, columns)
    scales = whole(F32, -(-depth // 32), columns)
    expected = x.double() @ (values * scales.double().repeat_interleave(32, 0)[:depth])
    flat = values.T.flatten()
    with contextlib.ExitStack() as cleanup:
        if kind == "int4":
            stored, dtype = upload(cleanup, flat[::2] & 15 | flat[1::2] << 4), api.ACL_INT4
        else:
            stored, dtype = upload(cleanup, flat), api.ACL_INT8
        weight = describe(cleanup, stored.start, values.shape, dtype, (1, depth))
        assert torch.equal(multiply(cleanup, x, weight, scales).double(), expected)


def integer_product(rows, depth, columns, is_int4, layout):
    make = Maker(torch.int8, "microkernels")
    x = octets(make, rows, depth)
    weight = (nibbles if is_int4 else octets)(make, depth, columns)
    x[0], weight[:, 0] = -128, weight.min()
    expected = (x.double() @ weight.double()).int()
    if is_int4:
        weight = pack(weight.T).T if layout == "transposed" else pack(weight)
    operands = x, weight, torch.ones(1), None, None, False, False
    [found] = device.run("QuantMatmulV3", *operands, expected, layout=layout)
    assert torch.equal(found, expected)


def convolution(dtype, is_backward):
    x, w, bias = whole(dtype, 2, 9, 13, 11), whole(dtype, 20, 9, 3, 3), whole(dtype, 20)
    options = [1, 1], [1, 1], [1, 1], False, [0, 0], 1
    if is_backward:
        grad, rest = whole(dtype, 2, 20, 13, 11), (None, *options, [True] * 3, 0)
        expected = [g.to(dtype) for g in gradients(grad.double(), x.double(), w.double(), *rest)]
        found = device.run("ConvolutionBackward", grad, x, w, *rest, *expected)
    else:
        expected = [convolve(x.double(), w.double(), bias.double(), *options).to(dtype)]
        found = device.run("Convolution", x, w, bias, *options, *expected, 0)
    assert all(map(torch.equal, found, expected))


def attention(is_backward):
    make = Maker(F32, "microkernels")
    options = {"value_size": 70, "mask": COMPRESSED, "mode": 4, "before": 90, "after": 3}
    call = make_call(make, 1, 2, 110, 300, 21, key_heads=1, **options)
    name = "FlashAttentionScoreGrad" if is_backward else "FlashAttentionScore"
    [record] = (record for record in RECORDS if record.name == name)
    check_sample(record, gradient_call(make, call) if is_backward else (*call,), F32, ["spaced"])


def cases():
    """The kind of work, a check, and its arguments."""
    for dtype in F32, F16, BF16:
        in_each_layout = itertools.product(SHAPES[:2], device.LAYOUTS)
        for shape, layout in *in_each_layout, *zip(SHAPES[2:], device.LAYOUTS, strict=False):
            yield dtype, product, (dtype, *shape, layout)
        for is_backward in False, True:
            yield dtype, convolution, (dtype, is_backward)
    for kind, (rows, depth, columns) in itertools.product(("int8", "int4"), SHAPES):
        yield kind, quantized_product, (kind, rows, depth + depth % 2, columns)
    for shape, is_int4 in itertools.product(INTEGER_SHAPES, (False, True)):
        for layout in device.LAYOUTS[:2]:
            yield "integers", integer_product, (*shape, is_int4, layout)
    for is_backward in False, True:
        yield "attention", attention, (is_backward,)


def called_by(check, arguments):
    before = {name: api.pyaclGetMicrokernelCalls(name) for name in USABLE}
    check(*arguments)
    return {name for name in USABLE if api.pyaclGetMicrokernelCalls(name) > before[name]}


def check_forced(name):
    os.environ["PYACL_MICROKERNEL"] = f" {name.upper()} "
    device.start()
    torch.manual_seed(0)
    takes, others = TAKES[name.rsplit("_", 1)[0]], set()
    for kind, check, arguments in cases():
        if kind in takes:
            assert called_by(check, arguments) == {name}, (check, arguments)
        elif kind not in others:
            others.add(kind)
            [chosen] = called_by(check, arguments)
            assert chosen != name
            assert chosen.endswith(api.pyaclGetIsa())
    print(name, flush=True)


def check_refused(name):
    os.environ["PYACL_MICROKERNEL"] = name
    device.start()
    message = f'PYACL_MICROKERNEL is "{name}", which is not a microkernel; use one of: '
    for _, check, arguments in {case[1]: case for case in cases()}.values():
        with pytest.raises(AclError, match=message + " ".join(USABLE)):
            check(*arguments)
    print(name, flush=True)


def test_each_microkernel_can_be_forced_and_is_right():
    names = [*USABLE, "f32_typo"]
    paths = os.pathsep.join(filter(None, sys.path))
    result = toolkit.run([sys.executable, "-P", __file__, *names], env={"PYTHONPATH": paths})
    assert result.stdout.split() == names, result.stderr


def test_every_usable_instruction_set_has_its_microkernels():
    isas = itertools.takewhile(bool, map(api.pyaclGetUsableIsa, itertools.count()))
    kinds = "f32", "int8_weights", "int4_weights", "int8"
    assert {f"{kind}_{isa}" for isa in isas for kind in kinds} <= set(USABLE)


def test_calls_of_an_unknown_microkernel_are_refused():
    with pytest.raises(AclError, match=r'name is "f32", .*f32_generic'):
        api.pyaclGetMicrokernelCalls("f32")


if __name__ == "__main__":
    torch.set_num_threads(1)
    # Autograd takes a second to load this, which each child would repeat.
    importlib.import_module("torch.fx.experimental.symbolic_shapes")
    for argument in sys.argv[1:]:
        target = check_forced if argument in USABLE else check_refused
        child = multiprocessing.get_context("fork").Process(target=target, args=[argument])
        child.start()
        child.join()
