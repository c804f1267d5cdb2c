"""Everyday calls off the main paths, against the CPU. Each case is a function of the device."""

# ruff: noqa: B007, B023 (compare calls each function at once)

import itertools

import pytest
import torch
from torch.nn import functional

INTEGERS = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def compare(function, **tolerance):
    results = []
    for device in ("npu", "cpu"):
        torch.manual_seed(0)
        results.append(function(device))
    torch.testing.assert_close(*results, check_device=False, equal_nan=True, **tolerance)


def with_gradient(function, x):
    y = function(x.requires_grad_())
    return y, torch.autograd.grad(y, x, torch.randn(y.shape).to(y))


@pytest.mark.cure("window-dtype")
@pytest.mark.parametrize("name", ["hann", "hamming", "bartlett", "blackman"])
def test_windows(name):
    window = getattr(torch, name + "_window")
    options = [(), (False,), (True,)] + [(True, 0.6), (False, 0.6, 0.3)] * (name == "hamming")
    for length, rest in itertools.product((0, 1, 2, 8, 401), options):
        compare(lambda device: window(length, *rest, device=device))


def test_a_window_with_a_dtype_needs_no_cure():
    compare(lambda device: torch.hann_window(8, device=device, dtype=torch.float32))


@pytest.mark.cure("kaiser-window")
def test_kaiser_window():
    options = [(), (False,), (True, 0.0), (False, 2.5), (True, 60.0)]
    for length, rest in itertools.product((0, 1, 2, 9, 400), options):
        expected = torch.kaiser_window(length, *rest, dtype=torch.float64).float()
        torch.testing.assert_close(torch.kaiser_window(length, *rest, device="npu").cpu(), expected)
    assert torch.kaiser_window(8, device="npu", dtype=torch.float16).dtype == torch.float16


@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
@pytest.mark.parametrize("dtype", [None, torch.float16, torch.int32, torch.int64])
def test_range(dtype):
    fractions = [(0, 1, 0.1), (2.5, -1, -0.25)] * (dtype is None)
    for bounds in [(1, 4), (3, 3), (0, 7, 2), (0.5, 7.5, 1.5), (9, -3, -4), *fractions]:
        compare(lambda device: torch.range(*bounds, dtype=dtype, device=device))


def affine_grid(size, align_corners, change=torch.clone):
    def grid(theta):
        return change(functional.affine_grid(theta, size, align_corners))

    shape = size[0], len(size) - 2, len(size) - 1
    compare(lambda device: with_gradient(grid, torch.randn(shape).to(device)))


@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_grid(align_corners):
    for size in ([2, 3, 4, 5], [1, 1, 1, 3], [2, 1, 3, 1]):
        affine_grid(size, align_corners)


@pytest.mark.cure("affine-grid-gradient")
@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_grid_of_volumes_and_transposed(align_corners):
    affine_grid([2, 3, 4, 5, 2], align_corners)
    affine_grid([2, 3, 4, 5], align_corners, lambda grid: grid.transpose(1, 2))


@pytest.mark.cure("affine-grid-gradient")
def test_affine_grid_is_differentiated_twice():
    def second(device):
        theta = torch.randn(2, 2, 3).to(device).requires_grad_()
        loss = functional.affine_grid(theta, [2, 1, 3, 4], False).square().mean()
        (gradient,) = torch.autograd.grad(loss, theta, create_graph=True)
        return torch.autograd.grad(gradient.square().sum() + theta.sum(), theta)

    compare(second)


def test_slogdet():
    for shape in ((3, 3), (2, 4, 20, 20), (0, 0)):
        compare(lambda device: tuple(torch.slogdet(torch.randn(shape).to(device))))
    compare(lambda device: tuple(torch.ones(3, 3, device=device).slogdet()))


@pytest.mark.cure("slogdet-gradient")
def test_slogdet_gradient():
    def loss(x):
        sign, logarithm = torch.slogdet(x)
        return sign * logarithm + x.sum()

    compare(lambda device: with_gradient(loss, (torch.randn(6, 3, 3) + torch.eye(3)).to(device)))


@pytest.mark.parametrize("name", ["ge", "gt", "le", "lt", "eq", "ne"])
def test_a_cpu_scalar_is_compared(name):
    dtypes = (torch.float32, torch.float16, torch.int32, torch.int64, torch.uint8, torch.bool)
    for dtype, scalar in itertools.product(dtypes, (2, 1.5, 2.0, True)):
        function, x = getattr(torch, name), torch.arange(4).to(dtype)
        compare(lambda device: function(torch.tensor(scalar), x.to(device)))
        compare(lambda device: function(x.to(device), torch.tensor(scalar)))


@pytest.mark.cure("scalar-comparison")
@pytest.mark.parametrize("name", ["ge", "gt", "le", "lt", "eq", "ne"])
def test_two_scalars_are_compared_in_the_wider_type(name):
    function = getattr(torch, name)
    for wide, dtype in ((0.1, torch.float16), (0.1, torch.bfloat16), (300, torch.uint8)):
        scalar = torch.tensor(wide)
        compare(lambda device: function(scalar, scalar.to(dtype).to(device)))
        compare(lambda device: function(scalar.to(dtype).to(device), scalar))


@pytest.mark.cure("cpu-scalars")
@pytest.mark.parametrize(
    "name",
    ["ge", "eq", "logical_and", "logical_or", "logical_xor", "logaddexp", "logaddexp2", "isclose"],
)
def test_a_cpu_scalar_in_every_form(name):
    def forms(device):
        function, x = getattr(torch, name), torch.arange(4.0, device=device)
        results = []
        for pair in ((scalar, x), (x, scalar)):
            results.append(function(*pair))
            if name != "isclose":
                results.append(function(*pair, out=torch.empty_like(results[-1])))
        if hasattr(x, name + "_"):
            results.append(getattr(x, name + "_")(scalar))
        return results

    for scalar in torch.tensor([0.0, 2.0]):
        compare(forms)


@pytest.mark.cure("integer-math")
@pytest.mark.parametrize("name", ["exp", "erf", "erfc", "logit"])
def test_float_functions_of_integers(name):
    function = getattr(torch, name)
    for x in (torch.tensor([-2, 0, 1, 3]).to(dtype) for dtype in INTEGERS):
        compare(lambda device: function(x.to(device)))
        compare(lambda device: function(x.to(device), out=torch.empty(4, device=device)))
        if name == "logit":
            compare(lambda device: function(x.to(device), 0.125))


@pytest.mark.parametrize("name", ["mse_loss", "l1_loss", "smooth_l1_loss", "soft_margin_loss"])
def test_losses_with_an_integer_target(name):
    # The CPU's gradient of soft_margin_loss negates the target, which wraps round in uint8.
    dtypes = INTEGERS[2:] if name == "soft_margin_loss" else INTEGERS[1:]
    for dtype, reduction in itertools.product(dtypes, ("none", "mean", "sum")):
        target = torch.randint(3, (4, 5)).to(dtype)

        def loss(x):
            return getattr(functional, name)(x, target.to(x.device), reduction=reduction)

        compare(lambda device: with_gradient(loss, torch.randn(4, 5).to(device)))


FILLS = {
    "fill_": lambda view: view.fill_(-1),
    "fill_ with a tensor": lambda view: view.fill_(torch.tensor(-1, device=view.device)),
    "zero_": torch.Tensor.zero_,
    "ones": lambda view: torch.ones(view.shape, out=view),
    "assignment": lambda view: view.__setitem__(..., -1),
    "masked_fill_": lambda view: view.masked_fill_(view.new_ones(view.shape).tril(-1).bool(), -1),
    "index_fill_": lambda view: view.index_fill_(1, torch.tensor([2], device=view.device), -1),
    "fill_diagonal_": lambda view: view.fill_diagonal_(-1),
    "_foreach_zero_": lambda view: torch._foreach_zero_([view]),
}


@pytest.mark.filterwarnings("ignore:Use of .* on expanded tensors is deprecated")
@pytest.mark.parametrize("name", FILLS)
def test_fills_of_a_view_that_overlaps_itself(name):
    def filled(device):
        x = torch.arange(1.0, 20.0, device=device)
        FILLS[name](x.as_strided((4, 3), strides, 1))
        return x

    # For a stride of 0, PyTorch refuses a value that is on the device.
    for strides in [(2, 1), (2, 2), (2, 4)] + [(0, 3)] * (
        name not in ("fill_ with a tensor", "assignment")
    ):
        compare(filled)


def test_several_values_are_not_copied_to_such_a_view():
    view = torch.zeros(9, device="npu").unfold(0, 3, 2)
    with pytest.raises(RuntimeError, match="overlap itself"):
        view.copy_(torch.ones(3, device="npu"))


@pytest.mark.parametrize("beta", [False, True])
@pytest.mark.parametrize("alpha", [False, True])
def test_addr_of_booleans(beta, alpha):
    x, column, row = torch.eye(3, 4).bool(), torch.arange(3) > 0, torch.arange(4) < 2
    actual = torch.addr(x.npu(), column.npu(), row.npu(), beta=beta, alpha=alpha)
    assert torch.equal(actual.cpu(), torch.addr(x, column, row, beta=beta, alpha=alpha))


def test_complex_of_float16():
    parts = torch.arange(12.0).reshape(6, 2).half()
    number = torch.complex(*parts.npu().unbind(1))
    assert number.dtype == torch.complex32
    assert torch.equal(torch.view_as_real(number).cpu(), parts)


@pytest.mark.cure("masked-softmax-rows")
def test_masked_softmax_of_a_row_that_is_all_masked():
    x, mask = torch.randn(1, 2, 3, 4), torch.arange(24).view(1, 2, 3, 4) % 12 < 6
    found = torch._masked_softmax(x.npu(), mask.npu(), 3, 2).cpu()
    torch.testing.assert_close(found, torch._masked_softmax(x, mask, 3, 2), equal_nan=True)
