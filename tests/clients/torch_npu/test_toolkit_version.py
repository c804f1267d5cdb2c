"""The ways that the wheel takes only with a recent toolkit."""

import pytest
import torch
import torch_npu
from torch.testing import assert_close


@pytest.mark.cure("foreach-copy-types")
@pytest.mark.parametrize(
    ("source", "target", "shape"),
    [
        ("npu", "npu", (3,)),
        ("cpu", "npu", (2, 3)),
        ("npu", "cpu", (2, 3)),
        pytest.param("npu:1", "npu:0", (2, 3), marks=pytest.mark.cure("cross-device-cast")),
    ],
)
def test_lists_are_converted_across_shapes_and_devices(source, target, shape):
    values = [torch.randn(shape) for _ in range(2)]
    outs = [torch.zeros(2, 3, dtype=torch.float16, device=target) for _ in values]
    torch._foreach_copy_(outs, [x.to(source) for x in values])
    assert_close([x.cpu() for x in outs], [x.half().expand(2, 3) for x in values], rtol=0, atol=0)


def test_the_gradient_of_windows_stays_on_the_device():
    def gradient(device):
        x = torch.arange(21.0, device=device).view(3, 7).requires_grad_()
        return torch.autograd.grad(x.unfold(1, 3, 2).square().sum(), x)[0].cpu()

    assert_close(gradient("npu"), gradient("cpu"))


def test_many_long_pieces_are_split_at_once():
    x = torch.randn(2, 33 * 2000)
    outs = [torch.empty(2, 2000, device="npu") for _ in range(33)]
    torch.split_with_sizes_copy(x.npu(), [2000] * 33, 1, out=outs)
    assert torch.equal(torch.cat(outs, 1).cpu(), x)


@pytest.mark.filterwarnings("ignore:.*set_deterministic_level")
def test_at_level_2_a_product_has_the_same_rows_in_any_batch():
    a, b = torch.randn(40, 900).npu(), torch.randn(900, 30).npu()
    torch_npu.npu.set_deterministic_level(2)
    try:
        assert torch.equal(a[:1] @ b, (a @ b)[:1])
    finally:
        torch_npu.npu.set_deterministic_level(0)


@pytest.mark.filterwarnings("ignore:.*set_deterministic_level")
def test_results_are_not_promised_to_be_independent_of_the_batch():
    with pytest.raises(RuntimeError, match="batch consistency"):
        torch_npu.npu.set_deterministic_level(3)
    assert not torch.are_deterministic_algorithms_enabled()
