"""Integer and grouped products: what a record cannot describe."""

import contextlib

import pytest
import torch

from operators.device import ACL_DTYPES, Buffer, Pending, run
from operators.record import Maker, map_tensors, widened
from operators.records import grouped_matmul
from operators.records.grouped_matmul import ENDS, PAIRS, SIZES
from operators.records.integer_matmul import call, integers, nibbles, octets, pack, pack_scale
from operators.test_quantized import describe, launch, own, upload
from pyacl import AclError, api

ONE = torch.ones(1)


@pytest.fixture
def make():
    return Maker(torch.float32, "integer products")


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
@pytest.mark.parametrize("rows", [1, 17])
def test_sums_are_exact_beyond_float32(rows, layout):
    x, weight = torch.full((rows, 20001), -128), torch.tensor([-128, 127] * 8).repeat(20001, 1)
    x[:, 0], bias = 1, torch.arange(16, dtype=torch.int32)
    expected = (x @ weight + bias).int()
    sample = call(x.char(), weight.char(), ONE, bias=bias)
    assert torch.equal(run("QuantMatmulV5", *sample, expected, layout=layout)[0], expected)


@pytest.mark.parametrize("layout", ["contiguous", "transposed"])
@pytest.mark.parametrize(("rows", "share"), [(18, 0), (19, 0.002), (20, 0.01), (18, 0.5)])
def test_sums_are_exact_around_the_limit_of_int16(make, rows, share, layout):
    """Neighbours in depth add up to about 128 in a `share` of the places, and there two products
    with x + 128 are about 2^15. With many, the first rows still look harmless."""
    x = octets(make, rows, 1170).long()
    x[::2], x[1] = 127, -128
    weight = octets(make, 585, 2, 150).long() >> 1
    weight[::7], weight[3::7] = 64, -64
    edges = torch.tensor([[64, 65], [-65, -64], [127, 127], [-128, -128], [127, -128], [2, 127]])
    chosen = make(585, 1, 150, low=0, high=1) < share
    chosen[:64] &= share < 0.1
    weight = torch.where(chosen, edges[torch.arange(585) % 6, :, None], weight).flatten(0, 1)
    expected = (x @ weight).int()
    sample = call(x.char(), weight.char(), ONE)
    assert torch.equal(run("QuantMatmulV5", *sample, expected, layout=layout)[0], expected)


@pytest.mark.parametrize("given", ["packed", "apart", "both"])
def test_int8_results_round_saturate_and_take_the_offset_once(make, given):
    x, weight, bias = octets(make, 9, 40), octets(make, 40, 37), integers(make, 37)
    scale, offset = torch.full((37,), 2.0**-8), octets(make, 37).float()
    expected = ((x.double() @ weight.double() + bias) * scale + offset).round().clamp(-128, 127)
    sample = call(
        x,
        weight,
        scale if given == "apart" else pack_scale(scale, offset),
        bias=bias,
        offset=None if given == "packed" else offset,
    )
    assert torch.equal(run("QuantMatmulV5", *sample, expected.char())[0], expected.char())


def test_floating_products_with_int8_results(make):
    x, values, scale = nibbles(make, 5, 64).float(), nibbles(make, 64, 40), torch.full((40,), 0.25)
    offset = octets(make, 40).float()
    expected = (x @ values.float() * scale + offset).round().clamp(-128, 127).char()
    for weight in values, pack(values), pack(values.T).T:
        for terms in (scale, offset), (pack_scale(scale, offset), None):
            sample = x, weight, ONE, None, *terms, None, 0
            assert torch.equal(run("WeightQuantBatchMatmulV2", *sample, expected)[0], expected)
    operands = x[None], values.float()[None], None, pack_scale(scale, offset)
    orders = [0, 1, 2], [0, 1, 2], [1, 0, 2]
    [found] = run("TransposeBatchMatMul", *operands, *orders, 0, 1, expected[:, None])
    assert torch.equal(found, expected[:, None])


def test_experts_may_have_the_shape_of_their_blocks(make):
    x, weight = octets(make, 5, 48), octets(make, 2, 48, 64)
    blocks = weight.view(2, 3, 16, 2, 32).permute(0, 3, 1, 2, 4)
    rest = None, None, torch.full((2, 64), 1e-4), torch.ones(5), torch.tensor([2, 5])
    outputs = x[:, :32], torch.ones(5), torch.ones(())
    plain, blocked = (
        run("GroupedMatmulSwigluQuantWeightNZ", x, each, *rest, *outputs)
        for each in (weight, blocks)
    )
    assert all(map(torch.equal, plain, blocked))


def in_blocks(cleanup, matrices, c0, is_transposed):
    """A descriptor of FRACTAL_NZ storage, whose padding is not zeros."""
    stored = matrices.mT if is_transposed else matrices
    rows, columns = stored.shape[-2:]
    padded = torch.nn.functional.pad(stored, (0, -columns % c0, 0, -rows % 16), value=77)
    blocks = padded.unflatten(-1, (-1, c0)).movedim(-2, -3).unflatten(-2, (-1, 16))
    strides = stored.contiguous().mT.stride() if is_transposed else stored.contiguous().stride()
    view = matrices.shape, ACL_DTYPES[matrices.dtype], strides, 0
    address = upload(cleanup, blocks).start
    return api.aclCreateTensor(*view, api.ACL_FORMAT_FRACTAL_NZ, blocks.shape, address)


def summed(cleanup, x, weight, shape, transposes=False):
    """With operands that are already described."""
    out = Buffer(cleanup, shape, torch.int32, "contiguous")
    scale, result = (own(cleanup, each.describe()) for each in (upload(cleanup, ONE), out))
    launch(cleanup, "QuantMatmulV3", x, weight, scale, None, None, False, transposes, result)
    return out.read("out", written=True)


@pytest.mark.parametrize("rows", [1, 4, 20])
@pytest.mark.parametrize("order", ["rows", "columns", "flag"])
@pytest.mark.parametrize(("is_int4", "c0"), [(False, 32), (False, 16), (True, 8), (True, 2)])
def test_weights_in_blocks(cleanup, make, rows, order, is_int4, c0):
    x, values = octets(make, rows, 200), (nibbles if is_int4 else octets)(make, 2, 200, 152)
    expected = (x.double() @ values.double()).int()
    stored = values if order == "rows" else values.mT
    stored = pack(stored) if is_int4 else stored
    weight = in_blocks(cleanup, stored.mT if order == "columns" else stored, c0, order == "columns")
    x, weight = own(cleanup, upload(cleanup, x).describe()), own(cleanup, weight)
    assert torch.equal(summed(cleanup, x, weight, expected.shape, order == "flag"), expected)


@pytest.mark.parametrize("by_columns", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_floating_experts_in_blocks(cleanup, make, dtype, by_columns):
    x, values = nibbles(make, 21, 410).to(dtype), nibbles(make, 2, 410, 150).to(dtype)
    expected = torch.cat([x[:2].float() @ values[0].float(), x[2:].float() @ values[1].float()])
    out = Buffer(cleanup, expected.shape, expected.dtype, "contiguous")
    weight = in_blocks(cleanup, values, 16, by_columns)
    members = upload(cleanup, x).describe(), weight, out.describe()
    x, weight, result = lists = [api.aclCreateTensorList([member]) for member in members]
    ends = api.aclCreateIntArray([2, 21])
    cleanup.callback(api.aclDestroyIntArray, ends)
    for each in lists:
        cleanup.callback(api.aclDestroyTensorList, each)
    launch(cleanup, "GroupedMatmul", x, weight, *[None] * 5, ends, 3, result)
    assert torch.equal(out.read("out", written=True), expected)


@pytest.mark.parametrize("by_columns", [False, True])
def test_operands_described_as_int4(cleanup, make, by_columns):
    x, weight = nibbles(make, 3, 134), nibbles(make, 134, 38)

    def described(values, is_turned):
        flat = (values.T if is_turned else values).flatten()
        address = upload(cleanup, flat[::2] & 15 | flat[1::2] << 4).start
        strides = (1, len(values)) if is_turned else values.stride()
        return describe(cleanup, address, values.shape, api.ACL_INT4, strides)

    found = summed(cleanup, described(x, False), described(weight, by_columns), (3, 38))
    assert torch.equal(found, x.int() @ weight.int())


@pytest.mark.parametrize("dtype", [torch.int8, torch.float32])
def test_many_uneven_groups(make, dtype):
    sizes = torch.tensor([600, *make.indices(3, 299)])
    x, weight = nibbles(make, int(sizes.sum()) + 5, 8), nibbles(make, 300, 8, 300)
    sample = grouped_matmul.call(x.to(dtype), weight.to(dtype), sizes, SIZES)
    [expected], _, _ = grouped_matmul.grouped(*map_tensors(widened, sample))
    [[found], _, _] = run("GroupedMatmulV4", *sample, [expected.float()], [], [])
    assert torch.equal(found, expected.float())


def test_a_list_on_the_host_gives_pending_results_their_shapes():
    lists = [torch.ones(9, 4)], [torch.ones(4, 2), torch.ones(4, 3)], *[None] * 5
    [found] = run("GroupedMatmul", *lists, [2, 9], 0, [Pending(), Pending()], launch=False)
    assert found == [((2, 2), api.ACL_FLOAT), ((7, 3), api.ACL_FLOAT)]


@pytest.mark.parametrize(
    ("form", "groups", "message"),
    [
        (ENDS, [4, 3], "the end 3 for group 1; use 4 to 6"),
        (ENDS, [-1, 6], "the end -1 for group 0"),
        (ENDS, [2, 7], "the end 7 for group 1"),
        (SIZES, [4, 3], "the size 3 for group 1; use 0 to 2"),
        (SIZES, [1, 2**63 - 1], f"the size {2**63 - 1} for group 1"),
        (SIZES, [-(2**63), 1], "for group 0"),
        (PAIRS, [[0, 1], [2, 1]], "the weight 2 in row 1; use 0 to 1"),
        (PAIRS, [[-1, 1]], "the weight -1 in row 0"),
        (SIZES, [1, 1, 1], r"has the shape \[3\]"),
    ],
)
def test_a_bad_group_list_is_named(form, groups, message):
    sample = grouped_matmul.call(torch.ones(6, 4), torch.ones(2, 4, 3), torch.tensor(groups), form)
    with pytest.raises(AclError, match=f"groupList.*{message}"):
        run("GroupedMatmulV4", *sample, [torch.ones(6, 3)], [], [])


def test_a_list_must_agree_with_separate_tensors():
    x, weight = [torch.ones(2, 4), torch.ones(4, 4)], [torch.ones(4, 3)] * 2
    sample = grouped_matmul.call(x, weight, torch.tensor([3, 6]))
    with pytest.raises(AclError, match="has 3 for group 0, whose tensor has 2 rows"):
        run("GroupedMatmulV4", *sample, [torch.ones(6, 3)], [], [])


@pytest.mark.parametrize(
    ("changes", "dtype", "message"),
    [
        ({"scale": torch.ones(4)}, torch.half, r"x2Scale has the shape \[4\]; give it \[3\]"),
        ({"scale": torch.ones(4, 3)}, torch.half, "x2Scale has 4 rows, for groups of 16"),
        ({"scale": torch.ones(0, 3), "group": 32}, torch.half, "x2Scale has 0 rows"),
        ({"token": torch.ones(3)}, torch.half, r"x1Scale has the shape \[3\]; give it \[2\]"),
        ({"token": torch.ones(2)}, torch.int32, "out is int32"),
        ({"assist": torch.ones(3)}, torch.half, "yOffset is given"),
        ({"group": 128 << 16}, torch.half, "groupSize is 8388608"),
        ({"x2": torch.ones(60, 3).char()}, torch.half, "x2 holds values of the shape"),
    ],
)
def test_refusals(changes, dtype, message):
    good = {"x1": torch.ones(2, 64).char(), "x2": torch.ones(64, 3).char(), "scale": ONE}
    with pytest.raises(AclError, match=message):
        run("QuantMatmulV5", *call(**good | changes), torch.ones(2, 3, dtype=dtype))
