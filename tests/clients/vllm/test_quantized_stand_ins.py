"""The stand-ins for int8 experts, in the forms that the models' tests do not reach."""

import pytest
import torch
import torch_npu
import vllm_ascend.ops  # noqa: F401

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def blocked_formats():
    torch.npu.config.allow_internal_format = True
    yield
    torch.npu.config.allow_internal_format = False


def check(results, products, limit):
    gate, value = products.chunk(2, 1)
    if limit:
        gate, value = gate.clamp(max=limit), value.clamp(-limit, limit)
    expected = torch.nn.functional.silu(gate) * value
    step = expected.abs().amax(1) / 127
    integers, scale = (result.cpu()[: len(products)] for result in results[:2])
    torch.testing.assert_close(scale.double(), step, rtol=1e-5, atol=0)
    assert integers.dtype == torch.int8
    assert (integers - expected / step[:, None]).abs().max() < 0.501


@pytest.mark.parametrize("limit", [0.0, 1.5])
@pytest.mark.parametrize("is_list", [False, True])
def test_experts(is_list, limit):
    torch.manual_seed(0)
    x = torch.randint(-128, 128, (9, 64), dtype=torch.int8)
    weights = torch.randint(-128, 128, (3, 64, 96), dtype=torch.int8)
    scales, x_scale = torch.rand(3, 96) / 100, torch.rand(9) / 50
    owners = [0, 0, 2, 2, 2, 2, 2]  # one expert has no token, and two tokens have no expert
    products = (x[:7, None].double() @ weights[owners].double())[:, 0]
    products *= scales[owners] * x_scale[:7, None]

    def blocked(weight):
        return torch_npu.npu_format_cast(weight.npu(), 29)

    name = "grouped_matmul_swiglu_quant_weight_nz" + "_tensor_list" * is_list
    results = getattr(torch.ops._C_ascend, name)(
        x.npu(),
        [blocked(weight) for weight in weights] if is_list else blocked(weights),
        list(scales.npu()) if is_list else scales.npu(),
        x_scale.npu(),
        torch.tensor([2, 2, 7]).npu(),
        swiglu_limit=limit,
    )
    check(results, products, limit)


@pytest.mark.parametrize(("mode", "limit"), [(0, 0.0), (1, 0.0), (1, 1.5)])
def test_a_shared_expert(mode, limit):
    torch.manual_seed(0)
    sums = torch.randint(-1000, 1000, (5, 192), dtype=torch.int32)
    scales, x_scale = torch.rand(192) / 10, torch.rand(5)
    results = torch.ops._C_ascend.npu_dequant_swiglu_quant(
        x=sums.npu(),
        weight_scale=scales.npu(),
        activation_scale=x_scale.npu(),
        group_index=None if limit else torch.tensor([5]).npu(),
        activate_left=True,
        quant_mode=1,
        swiglu_mode=mode,
        clamp_limit=limit,
    )
    check(results, sums.double() * scales * x_scale[:, None], limit)
