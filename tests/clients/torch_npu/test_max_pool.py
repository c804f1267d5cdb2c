"""The indices of max pooling, and what is computed from them."""

import contextlib
from functools import partial

import pytest
import torch
from on_both import assert_as_on_cpu, derivatives, spread
from torch.nn import functional

cured = pytest.mark.cure("max-pool-indices")
each_rank = pytest.mark.parametrize("axes", [1, 2, 3])
each_mode = pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.inference_mode])
WINDOW = {"kernel_size": 3, "stride": 2, "padding": 1}


def images(axes, dtype=torch.float32):
    return spread(2, 3, *[7, 9, 12][-axes:], dtype=dtype)


def pool(axes, **options):
    return partial(getattr(functional, f"max_pool{axes}d"), **options)


@cured
@each_rank
@each_mode
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_indices(axes, mode, dtype):
    uneven = {"kernel_size": [2, 1, 3][-axes:], "dilation": 2, "ceil_mode": True}
    for x, window in (images(axes, dtype), WINDOW), (images(axes, dtype)[0], uneven):
        with mode():
            assert_as_on_cpu(pool(axes, **window, return_indices=True), x)


@pytest.mark.parametrize("axes", [1, 2, pytest.param(3, marks=cured)])
def test_adaptive_indices(axes):
    adaptive = getattr(functional, f"adaptive_max_pool{axes}d")
    assert_as_on_cpu(lambda x: adaptive(x, 4, return_indices=True), images(axes))


@cured
@pytest.mark.parametrize("axes", [2, 3])
def test_given_outputs(axes):
    forward = getattr(torch.ops.aten, f"max_pool{axes}d_with_indices")
    backward = getattr(torch.ops.aten, f"max_pool{axes}d_with_indices_backward")

    def both(x):
        out, indices, grad = x.new_empty(0), x.new_empty(0, dtype=torch.int64), x.new_empty(0)
        forward(x, [2], out=out, indices=indices)
        backward(out, x, [2], [2], [0], [1], False, indices, grad_input=grad)
        return out, indices, grad

    assert_as_on_cpu(both, images(axes))


@cured
@each_rank
def test_unpooling(axes):
    def there_and_back(x):
        unpool = getattr(functional, f"max_unpool{axes}d")
        return unpool(*pool(axes, return_indices=True)(x, 2), 2, output_size=x.shape[2:])

    assert_as_on_cpu(derivatives(there_and_back, 2), images(axes).requires_grad_())


@each_rank
def test_the_maxima_alone_need_no_cure(axes):
    adaptive = partial(getattr(functional, f"adaptive_max_pool{axes}d"), output_size=4)
    for function in (
        pool(axes, **WINDOW),
        pool(axes, kernel_size=1),
        pool(axes, kernel_size=2),
        adaptive,
    ):
        assert_as_on_cpu(derivatives(function, 1), images(axes).requires_grad_())
        with torch.inference_mode():
            assert_as_on_cpu(function, images(axes))


def test_the_maxima_alone_keep_the_wheels_mask():
    out = functional.max_pool2d(images(2).npu().requires_grad_(), 2)
    assert out.grad_fn._saved_result1.dtype == torch.int8


@pytest.mark.parametrize("axes", [pytest.param(1, marks=cured), pytest.param(2, marks=cured), 3])
def test_second_gradients(axes):
    assert_as_on_cpu(derivatives(pool(axes, **WINDOW), 2), images(axes).requires_grad_())


@cured
def test_tangents():
    assert_as_on_cpu(lambda x: torch.func.jvp(pool(2, **WINDOW), (x,), (x.cos(),)), images(2))
