"""What records cannot say about bounds, rounding modes and the optimisers' operators."""

import math

import numpy as np
import pytest
import torch

from operators.compare import assert_matches
from operators.device import run
from pyacl import AclError, Tensor, api

ONE, PAIR = torch.ones(1), torch.ones(2)
BYTES = torch.ones(2, dtype=torch.int8)
COUNT = torch.ones(1, dtype=torch.int32)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Clamp", (PAIR, None, None, PAIR), "min and max are both null"),
        ("Clamp", (BYTES, -128, 128, BYTES), "max is 128, which int8 cannot hold"),
        ("ClampMin", (BYTES, -129, BYTES), "min is -129, which int8 cannot hold"),
        ("RoundDecimals", (BYTES, -1, BYTES), "decimals is -1 and self has dtype int8"),
        ("ForeachRoundOffNumberV2", ([PAIR], 4, [PAIR]), "mode is 4"),
        ("ForeachRoundOffNumberV2", ([PAIR], 1.5, [PAIR]), "mode is 1.5"),
        ("Addcmul", (PAIR, PAIR, PAIR, 1j, PAIR), "value is complex"),
        ("ForeachMulScalar", ([ONE] * 3, PAIR, [ONE] * 3), r"other has the shape \[2\].*\[3\]"),
        ("ForeachCopy", ([ONE], [PAIR]), r"out\[0\] has the shape \[2\]"),
        ("ForeachNonFiniteCheckAndUnscale", ([ONE], ONE[:0], ONE), r"foundInf has the shape \[0\]"),
        ("ForeachNonFiniteCheckAndUnscale", ([ONE], ONE, PAIR), r"invScale has the shape \[2\]"),
        ("AmpUpdateScale", (ONE, COUNT, ONE[:0], 2, 0.5, 3, ONE, COUNT), "foundInf has the shape"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(AclError, match=message) as refusal:
        run(name, *arguments)
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID


def test_a_list_is_copied_to_other_types():
    source = torch.linspace(-9, 9, 70)
    expected = [source.half(), source.bfloat16(), source.int()]
    assert_matches(run("ForeachCopy", [source] * 3, expected), [expected], exact=True)


def test_a_list_that_threads_share_is_unscaled_once():
    gradients = [torch.arange(size, dtype=torch.float32) for size in (70001, 3, 0, 150000)]
    gradients[-1][-1] = math.inf
    actual = run("ForeachNonFiniteCheckAndUnscale", gradients, ONE * 0, ONE / 4)
    assert_matches(actual, [[gradient / 4 for gradient in gradients], ONE], exact=True)


@pytest.mark.parametrize("dtype", [torch.int32, torch.float64, torch.complex128])
def test_repeated_operands_span_buffers_threads_and_members(dtype):
    members = [torch.arange(size).to(dtype) for size in (70001, 1, 0, 1025, *range(45))]
    numbers = (torch.arange(len(members)) % 7).to(dtype)
    expected = [x + number * x * x for x, number in zip(members, numbers, strict=True)]
    (actual,) = run("ForeachAddcmulScalarList", members, members, members, numbers, expected)
    assert torch.equal(torch.cat(actual), torch.cat(expected))


@pytest.mark.parametrize(
    "dtype", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32)]
)
def test_a_scalar_keeps_the_ends_of_its_integer_type(dtype):
    for value in np.iinfo(dtype).min, np.iinfo(dtype).max:
        x = Tensor.empty(1, "int64")
        view = api.aclCreateTensor([1], api.ACL_INT64, None, 0, api.ACL_FORMAT_ND, [1], x.address)
        scalar = api.aclCreateScalar(value, getattr(api, f"ACL_{dtype.upper()}"))
        api.aclnnInplaceFillScalar(
            None, *api.aclnnInplaceFillScalarGetWorkspaceSize(view, scalar), None
        )
        api.aclrtSynchronizeStream(None)
        api.aclDestroyScalar(scalar)
        api.aclDestroyTensor(view)
        assert x.item() == value


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rsub_rounds_its_scalar_as_pytorch_does(dtype):
    x = torch.linspace(50, 60, 41).to(dtype)
    for name, other in [("Rsubs", 54.881), ("Rsub", torch.tensor(54.881))]:
        assert torch.equal(run(name, x, other, 1, x)[0], torch.rsub(x, other))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("layout", ["contiguous", "spaced"])
def test_a_scalar_meets_every_value_in_float32(dtype, layout):
    """With neighbours of every kind, since bfloat16 is rounded two vectors at a time."""
    order = torch.randperm(2**16, generator=torch.Generator().manual_seed(0))
    bits = (order - 2**15).short()
    x = (
        torch.cat([bits, bits[:29]])
        .view(torch.bfloat16 if dtype.itemsize == 4 else dtype)
        .to(dtype)
    )
    number = torch.tensor(1.001)
    for name, others, exact in [
        ("Muls", [number.item()], x.double() * number),
        ("Mul", [number], x.double() * number),
        ("Divs", [number.item()], x.double() / number),
        ("Adds", [number.item(), 1], x.double() + number),
        ("Add", [x.flip(0), 0.25], x.double() + x.flip(0).double() / 4),
    ]:
        (actual,) = run(name, x, *others, x, layout=layout)
        assert_matches(actual, exact.float().to(dtype), exact=True)
