"""The wheel's integer and grouped products, against plain PyTorch on the CPU."""

import pytest
import torch
import torch_npu

NZ = 29
SIZES = [3, 0, 18]


@pytest.fixture(params=["rows", "columns", "blocks", "turned blocks"])
def stored(request):
    """Puts a weight on the device, in each of the ways that models keep one."""

    def store(weight):
        is_turned = request.param in ("columns", "turned blocks")
        weight = (weight.mT.contiguous() if is_turned else weight).npu()
        if "blocks" in request.param:
            weight = torch_npu.npu_format_cast(weight, NZ)
            assert torch_npu.get_npu_format(weight) == NZ
        return weight.mT if is_turned else weight

    torch.manual_seed(0)
    torch.npu.config.allow_internal_format = "blocks" in request.param
    yield store
    torch.npu.config.allow_internal_format = False


def octets(*shape):
    return torch.randint(-128, 128, shape, dtype=torch.int8)


def by_expert(x, weights):
    return torch.cat(
        [a.double() @ b.double() for a, b in zip(x.split(SIZES), weights, strict=True)]
    )


def test_quant_matmul(stored):
    x, weight, scale, token = octets(5, 96), octets(96, 64), torch.rand(64), torch.rand(5)
    found = torch_npu.npu_quant_matmul(
        x.npu(),
        stored(weight),
        scale.npu(),
        pertoken_scale=token.npu(),
        output_dtype=torch.bfloat16,
    )
    expected = (x.double() @ weight.double()) * scale * token[:, None]
    torch.testing.assert_close(found.cpu(), expected.bfloat16())


def test_int8_result_with_an_offset(stored):
    x, weight, scale = octets(5, 96), octets(96, 64), torch.full((64,), 2.0**-10)
    offset = octets(64).float()
    found = torch_npu.npu_quant_matmul(x.npu(), stored(weight), scale.npu(), offset=offset.npu())
    expected = ((x.double() @ weight.double()) * scale + offset).round().clamp(-128, 127)
    assert torch.equal(found.cpu(), expected.char())


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16])
def test_grouped_matmul(stored, dtype):
    x, weights = octets(21, 96).to(dtype), octets(3, 96, 64).to(dtype)
    expected, options = by_expert(x, weights), {"group_list": torch.tensor(SIZES).npu()}
    if dtype == torch.int8:
        scales = torch.rand(3, 64).bfloat16()
        expected *= scales.repeat_interleave(torch.tensor(SIZES), 0)
        options |= {"scale": [scales.npu()], "output_dtype": torch.bfloat16}
    [found] = torch_npu.npu_grouped_matmul(
        [x.npu()], [stored(weights)], split_item=2, group_type=0, group_list_type=1, **options
    )
    torch.testing.assert_close(found.cpu(), expected.bfloat16())


def test_the_experts_gradients():
    torch.manual_seed(0)
    x, weights = torch.randn(21, 24, requires_grad=True), torch.randn(3, 24, 10, requires_grad=True)
    grad, ends = torch.randn(21, 10), torch.tensor(SIZES).cumsum(0).npu()
    by_expert(x, weights).backward(grad.double())
    rows, options = x.detach().npu(), {"group_list": ends, "split_item": 2}
    turned = weights.detach().npu().mT
    [of_x] = torch_npu.npu_grouped_matmul([grad.npu()], [turned], group_type=0, **options)
    [of_weights] = torch_npu.npu_grouped_matmul([rows.T], [grad.npu()], group_type=2, **options)
    torch.testing.assert_close(of_x.cpu(), x.grad)
    torch.testing.assert_close(of_weights.cpu(), weights.grad)
    torch_npu.npu_grouped_matmul_add_(of_weights, rows, grad.npu(), ends)
    torch.testing.assert_close(of_weights.cpu(), 2 * weights.grad)


@pytest.mark.parametrize("stored", ["blocks"], indirect=True)
def test_sum_over_the_batch(stored):
    x, weights, token = octets(3, 5, 96), octets(3, 96, 64), torch.rand(3, 5)
    scale = torch.rand(64).bfloat16()
    found = torch_npu.npu_quant_matmul_reduce_sum(
        x.npu(), stored(weights), x1_scale=token.npu(), x2_scale=scale.npu()
    )
    expected = ((x.double() @ weights.double()) * token[..., None] * scale).sum(0)
    torch.testing.assert_close(found.cpu(), expected.bfloat16())
