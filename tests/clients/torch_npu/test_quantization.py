"""The wheel's quantisation calls, against plain PyTorch on the CPU."""

import pytest
import torch
import torch_npu
from torch.nn.functional import gelu, rms_norm, silu
from torch.testing import assert_close


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(4, 32).half()


def assert_stands_for(y, scale, values):
    """Each integer is the nearest."""
    assert y.dtype == torch.int8
    assert_close(y.cpu().float(), values.float() / scale.cpu()[..., None], atol=0.501, rtol=0)


def test_dynamic_forms(x):
    wide, ones = x.float(), torch.ones(32).half().npu()
    assert_stands_for(*torch_npu.npu_dynamic_quant(x.npu()), x)
    assert_stands_for(*torch_npu.npu_dynamic_quant(x.npu(), quant_mode="pertensor"), x)
    assert_stands_for(*torch_npu.npu_gelu_quant(x.npu()), gelu(wide))
    y, scale = torch_npu.npu_dynamic_block_quant(x.npu())
    assert_stands_for(y, scale[:, 0], x)
    y, _, total, scale, _ = torch_npu.npu_add_rms_norm_dynamic_quant(x.npu(), x.npu(), ones)
    assert_stands_for(y, scale, rms_norm(2 * wide, [32]))
    assert_close(total.cpu(), 2 * x)
    gated = wide[:, :16] * silu(wide[:, 16:])
    assert_stands_for(*torch_npu.npu_dequant_swiglu_quant(x.npu(), quant_mode=1), gated)
    y, inverse = torch_npu.npu_swiglu_quant(x.npu(), quant_mode=1)
    assert_stands_for(y, 1 / inverse, gated)


def test_int4_there_and_back(x):
    two = torch.tensor([2.0]).npu()
    packed = torch_npu.npu_quantize(x.npu(), two, None, torch.quint4x2, -1, False)
    assert_close(torch_npu.npu_anti_quant(packed, 1 / two).cpu(), (2 * x).round().clamp(-8, 7) / 2)


@pytest.mark.cure("float64-cast")
@pytest.mark.filterwarnings("ignore:torch.quantize_per_tensor")
def test_quantized_tensors_come_back_as_float32(x):
    given = x.float(), torch.tensor([0.1, 0.2, 0.3, 0.4]), torch.arange(4).int()
    expected = torch.quantize_per_channel(*given, 0, torch.qint8)
    actual = torch.quantize_per_channel(*(tensor.npu() for tensor in given), 0, torch.qint8)
    assert_close(actual.int_repr().cpu(), expected.int_repr())
    assert_close(actual.dequantize().cpu(), expected.dequantize())
    assert actual.q_per_channel_scales().dtype == torch.float64


@pytest.mark.parametrize("eight", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_float8_there_and_back(x, eight):
    assert_close(x.npu().to(eight).float().cpu(), x.to(eight).float(), atol=0, rtol=0)
