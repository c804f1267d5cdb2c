"""npu_format_cast, and work on its result, against the CPU."""

import copy
import io

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from programs import python

ND, NZ = 2, 29
TENSORS = [
    (NZ, (5, 7), torch.float16),
    (NZ, (2, 16, 32), torch.float32),
    (3, (2, 5, 3, 4), torch.float16),
    (4, (3, 5, 3, 4), torch.float32),
    (27, (2, 5, 2, 3, 4), torch.float32),
    (32, (2, 5, 2, 3, 4), torch.float16),
    (33, (2, 5, 2, 3, 4), torch.float32),
]
every_tensor = pytest.mark.parametrize(("layout", "shape", "dtype"), TENSORS, ids=str)


@pytest.fixture
def private_formats():
    torch.npu.config.allow_internal_format = True
    yield
    torch.npu.config.allow_internal_format = False


def numbers(shape, dtype, seed=0):
    return torch.randint(-4, 5, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def other(x):
    return numbers(x.shape, x.dtype, seed=1).to(x.device)


def rows(x, length):
    return numbers((3, length), x.dtype, seed=2).to(x.device)


def saved(x):
    file = io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    return torch.load(file, weights_only=False)


READS = {
    "cpu": lambda x: x,
    "clone": lambda x: x.clone(),
    "deepcopy": copy.deepcopy,
    "save": saved,
    "transpose": lambda x: x.mT.contiguous(),
    "row": lambda x: x[1:2].clone(),
    "slice": lambda x: x[1:, ..., 1:3],
    "flatten": lambda x: x.flatten() * x.flatten(),
    "arithmetic": lambda x: (x + other(x)).relu() * 2 - x / 2,
    "rows": lambda x: x[:1] + x[1:2],
    "compare": lambda x: (x == 1, x != 1, x < 1, x <= 1, x > 1, x >= 1),
    "sum": lambda x: x.sum(-1, keepdim=True),
    "mean": lambda x: x.mean(-1, keepdim=True),
    "softmax": lambda x: x.softmax(-1),
    "cast": lambda x: x.int(),
    "cat": lambda x: torch.cat([x, x]),
    "product": lambda x: (rows(x, x.shape[-2]) @ x, rows(x, x.shape[-1]) @ x.mT),
    "copy from the host": lambda x: x.copy_(other(x).cpu()),
    "copy": lambda x: x.copy_(other(x)),
    "in place": lambda x: x.mul_(other(x)),
    "zero": lambda x: x.zero_(),
}

WRITES = {
    "row from the host": lambda x: x[1].copy_(other(x[1]).cpu()),
    "slice from the host": lambda x: x[1:].copy_(other(x[1:]).cpu()),
    "transpose from the host": lambda x: x.mT.copy_(other(x.mT).cpu()),
    "row": lambda x: x[1].copy_(other(x[1])),
    "own row": lambda x: x[0].copy_(x[1]),
    "broadcast": lambda x: x.copy_(other(x[0])),
    "flat": lambda x: x.view(-1).copy_(other(x.view(-1))),
    "zero a row": lambda x: x[1].zero_(),
    "multiply a row": lambda x: x[1].mul_(x[0]),
    "more axes": lambda x: x[None].mul_(2),
    "assign": lambda x: x.__setitem__(1, 5),
}


def check_reads(layout, shape, dtype, expected_layout):
    x = numbers(shape, dtype)
    for name, read in READS.items():
        cast = torch_npu.npu_format_cast(x.npu(), layout)
        assert torch_npu.get_npu_format(cast) in expected_layout
        torch.testing.assert_close(read(cast), read(x.clone()), check_device=False, msg=name)
    back = torch_npu.npu_format_cast(torch_npu.npu_format_cast(x.npu(), layout), ND)
    assert torch.equal(back.cpu(), x)


@every_tensor
def test_by_default_a_cast_gives_a_plain_tensor(layout, shape, dtype):
    check_reads(layout, shape, dtype, expected_layout=(0, ND, 30))


@every_tensor
@pytest.mark.usefixtures("private_formats")
def test_work_on_a_tensor_in_a_private_format(layout, shape, dtype):
    check_reads(layout, shape, dtype, expected_layout=(layout,))


@pytest.mark.usefixtures("private_formats")
def test_a_linear_layer_with_a_weight_in_blocks():
    x, w, bias = (numbers(shape, torch.float16) for shape in ((2, 3, 40), (24, 40), (24,)))
    found = F.linear(x.npu(), torch_npu.npu_format_cast(w.npu(), NZ), bias.npu())
    assert torch.equal(found.cpu(), F.linear(x, w, bias))


@pytest.mark.usefixtures("private_formats")
def test_a_quantised_weight_in_blocks():
    x, w, scale = numbers((3, 64), torch.half), numbers((40, 64), torch.int8), torch.ones(40).half()
    blocks = torch_npu.npu_format_cast(w.npu(), NZ)
    found = torch_npu.npu_weight_quant_batchmatmul(x.npu(), blocks.T, scale.npu())
    assert torch.equal(found.cpu(), x @ w.half().T)


@every_tensor
@pytest.mark.cure("private-format-views")
@pytest.mark.usefixtures("private_formats")
def test_views_reach_their_own_elements(layout, shape, dtype):
    for name, write in WRITES.items():
        x = numbers(shape, dtype)
        cast = torch_npu.npu_format_cast(x.npu(), layout)
        write(x)
        write(cast)
        assert torch.equal(cast.cpu(), x), name
        assert torch_npu.get_npu_format(cast) == layout
    x = numbers(shape, dtype)
    cast = torch_npu.npu_format_cast(x.npu(), layout)
    assert [value.item() for value in cast.flatten()[:30]] == x.flatten()[:30].tolist()
    with pytest.raises(RuntimeError, match="has no view as"):
        cast[1:].view(torch.uint8)


@pytest.mark.cure("private-format-views", "single-integer-sum")
@pytest.mark.usefixtures("private_formats")
def test_bytes_in_blocks_have_a_view_as_words():
    x = numbers((2, 32, 96), torch.int8)
    batches = {
        "more axes": lambda x: x[None] * 2,
        "viewed": lambda x: x.view(2, 1, 32, 24) * 2,
        "reshaped": lambda x: x[1].reshape(1, 32, 24) * 2,
    }
    for name, read in (READS | batches).items():
        if name not in ("mean", "softmax", "product"):
            found = read(torch_npu.npu_format_cast(x.npu(), NZ).view(torch.int32))
            expected = read(x.clone().view(torch.int32))
            torch.testing.assert_close(found, expected, check_device=False, msg=name)
    blocks = torch_npu.npu_format_cast(x.npu(), NZ)
    for each in (x, blocks):
        each.view(torch.int32)[1].copy_(other(each.view(torch.int32)[1]))
    assert torch.equal(blocks.cpu(), x)
    assert torch.equal(blocks.view(torch.int32).view(torch.int8).cpu(), x)


@pytest.mark.cure("private-format-views")
@pytest.mark.usefixtures("private_formats")
def test_int4_experts_that_were_cast_as_bytes():
    x, w = numbers((5, 64), torch.int8), numbers((2, 64, 128), torch.int8, seed=1)
    pairs = (w[..., ::2] & 15) | (w[..., 1::2] << 4)
    words = torch_npu.npu_format_cast(pairs.npu(), NZ).view(torch.int32)
    ones = torch.ones(2, 1, 128).view(torch.int32).long()
    [found] = torch_npu.npu_grouped_matmul(
        [x.npu()],
        [words],
        scale=[ones.npu()],
        per_token_scale=[torch.ones(5).npu()],
        group_list=torch.tensor([2, 5]).npu(),
        split_item=2,
        group_type=0,
        output_dtype=torch.float16,
    )
    assert torch.equal(
        found.cpu(), torch.cat([x[:2].half() @ w[0].half(), x[2:].half() @ w[1].half()])
    )


@pytest.mark.cure("private-format-views")
@pytest.mark.usefixtures("private_formats")
def test_products_with_a_part_of_a_weight_in_blocks():
    w = numbers((18, 40), torch.float16)
    blocks = torch_npu.npu_format_cast(w.npu(), NZ)
    for part in (lambda w: w[3:], lambda w: w[:, :9].T, lambda w: w.view(20, 36)):
        x = rows(w, len(part(w)))
        for product in (torch.mm, torch.matmul, lambda x, w: torch.addmm(x[:, :1], x, w)):
            assert torch.equal(product(x.npu(), part(blocks)).cpu(), product(x, part(w)))


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.usefixtures("private_formats")
def test_gradients_pass_through_a_cast(allowed):
    torch.npu.config.allow_internal_format = allowed
    x, w = numbers((3, 40), torch.float16), numbers((24, 40), torch.float16, seed=1)
    results = []
    for device in ("cpu", "npu"):
        leaves = [t.to(device, copy=True).requires_grad_() for t in (x, w)]
        weight = torch_npu.npu_format_cast(leaves[1], NZ) if device == "npu" else leaves[1]
        y = (leaves[0] @ weight.T).relu() + F.linear(leaves[0], weight * 2)
        results.append((y, *torch.autograd.grad(y, leaves, other(y))))
    torch.testing.assert_close(*results, check_device=False)


@pytest.mark.cure("private-format-views")
@pytest.mark.usefixtures("private_formats")
def test_a_batch_of_bytes_whose_padding_the_wheel_overlooks():
    x = numbers((2, 16, 16), torch.int8)
    for cast in (torch_npu.npu_format_cast, torch_npu.npu_format_cast_):
        blocks = cast(x.npu(), NZ)
        assert torch.equal((blocks[0] + blocks[1]).cpu(), x[0] + x[1])


@pytest.mark.cure("private-format-views")
def test_private_formats_may_be_allowed_before_the_wheel_starts():
    program = """
import torch, torch_npu
torch.npu.config.allow_internal_format = True
print(torch_npu.npu_format_cast(torch.arange(35.0).view(5, 7).npu(), 29)[2, 3].item())
"""
    assert python("-c", program).stdout.split() == ["17.0"]


@pytest.mark.usefixtures("private_formats")
def test_lazily_conjugated_and_negated_tensors_are_copied():
    x = torch.complex(torch.arange(4.0), torch.ones(4))
    assert torch.equal(x.npu().conj().clone().cpu(), x.conj())
    assert torch.equal(x.npu().conj().imag.clone().cpu(), -x.imag)
