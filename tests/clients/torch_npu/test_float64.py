"""A float64 tensor holds float64, however it was made."""

import pytest
import torch
from on_both import assert_as_on_cpu, derivatives, spread
from torch.nn import functional

cured = pytest.mark.cure("float64-cast")
CASTS = {
    "double": torch.Tensor.double,
    "to": lambda x: x.to(torch.float64),
    "keywords": lambda x: x.to(dtype=torch.float64, non_blocking=True, copy=True),
    "type": lambda x: x.type(torch.float64),
    "operator": lambda x: torch.ops.aten._to_copy(x, dtype=torch.float64),
    "within PyTorch": lambda x: torch.float_power(x, 1),
}


@cured
@pytest.mark.parametrize("cast", CASTS)
@pytest.mark.parametrize("in_inference", [False, True])
def test_a_cast_keeps_every_bit(cast, in_inference):
    with torch.inference_mode(in_inference):
        assert_as_on_cpu(CASTS[cast], torch.tensor([2**40 + 1, -(2**25) - 1]), rtol=0, atol=0)


@cured
def test_a_model_in_float64():
    def through_a_layer(x):
        torch.manual_seed(0)
        return torch.nn.Linear(5, 3).to(x.device).double()(x.double())

    assert_as_on_cpu(through_a_layer, spread(4, 5), rtol=1e-13, atol=1e-13)
    assert_as_on_cpu(derivatives(through_a_layer, 1), spread(4, 5).requires_grad_())


def test_other_casts_need_no_cure():
    x = torch.tensor([1 + 2**-40, 1e300], dtype=torch.float64)
    assert_as_on_cpu(
        lambda x: (x.double() / 3, x.to(x.dtype, copy=True), x.float()), x, rtol=0, atol=0
    )
    on_npu = x.npu()
    assert on_npu.double() is on_npu
    assert on_npu.to(x.dtype, copy=True).data_ptr() != on_npu.data_ptr()


@pytest.mark.parametrize("p", [0.9, -1, 5])
def test_norms(p):
    def norms(x):
        return (
            torch.linalg.vector_norm(x * 1e50, p),
            torch.linalg.vector_norm(x.float(), p, 0, True, dtype=torch.float64),
            torch.linalg.vector_norm(x, p, 1, out=x.new_empty(0)),
            torch.pairwise_distance(x, x.cos(), p),
        )

    assert_as_on_cpu(norms, spread(3, 5).double(), rtol=1e-13, atol=0)


@pytest.mark.cure("float64-gradients")
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("is_affine", [False, True])
def test_the_gradient_of_batch_norm(training, is_affine):
    def norm(x, weight=None, bias=None):
        running = x.detach()[0, :, 0] / 3, x.detach()[0, :, 1].exp()
        return functional.batch_norm(x, *running, weight, bias, training)

    shapes = [(4, 3, 5), (3,), (3,)][: 3 if is_affine else 1]
    inputs = (spread(*shape).double().requires_grad_() for shape in shapes)
    assert_as_on_cpu(derivatives(norm, 1), *inputs, rtol=1e-12, atol=1e-12)


@pytest.mark.cure("float64-gradients")
def test_the_gradient_of_layer_norm():
    inputs = (spread(*shape).double().requires_grad_() for shape in [(4, 3, 5), (3, 5), (3, 5)])
    norm = derivatives(lambda x, *affine: functional.layer_norm(x, [3, 5], *affine), 1)
    assert_as_on_cpu(norm, *inputs, rtol=1e-12, atol=1e-12)


@pytest.mark.cure("float64-parameters")
@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cdist(x, x[0].cos(), 1.3),
        lambda x: x.renorm(1.3, 1, 11.7),
        lambda x: functional.smooth_l1_loss(x, x.cos(), beta=0.3),
    ],
)
def test_parameters(function):
    x = spread(2, 3, 5).double().requires_grad_()
    assert_as_on_cpu(derivatives(function, 1), x, rtol=1e-12, atol=1e-12)


REFUSING = {
    "conv2d": lambda x: functional.conv2d(x, x[:, :, :2, :2], x[:, 0, 0, 0]),
    "conv_transpose1d": lambda x: functional.conv_transpose1d(x[0], x[1].transpose(0, 1)),
    "svd": torch.linalg.pinv,
    "svdvals": torch.linalg.svdvals,
    "sort": lambda x: x.sort(stable=True).values,
    "argsort": lambda x: x * x.argsort(stable=True),
    "isin": lambda x: x * torch.isin(x, x[0]),
    "bilinear": lambda x: functional.interpolate(x, scale_factor=1.5, mode="bilinear"),
}


@pytest.mark.cure("float64-operators")
@pytest.mark.parametrize("name", REFUSING)
def test_operators_that_the_wheel_has_only_for_float32(name):
    def results(x):
        y = REFUSING[name](x.requires_grad_())
        return y, torch.autograd.grad(y.square().sum(), x)

    x = torch.randn(2, 3, 4, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    actual, expected = results(x.npu()), results(x)
    torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-10, atol=1e-10)


def test_printing_is_no_cast_of_the_programs():
    x = torch.tensor([0.5, 1e-3, 7e5])
    assert str(x.npu()) == str(x).replace("])", "], device='npu:0')")
