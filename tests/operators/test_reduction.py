"""What records do not show of reductions: accuracy, any axes, threads and refusals."""

import math
import os
import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from operators.device import LAYOUTS, run
from pyacl import AclError, Tensor, api


def total(x, dims, layout="contiguous"):
    return run("ReduceSum", x, dims, False, x.dtype, x.sum(dims), layout=layout)[0]


@pytest.mark.parametrize(("shape", "dims"), [((1 << 22,), [0]), ((1 << 18, 5), [0])])
def test_long_sums_do_not_drift(shape, dims):
    x = torch.full(shape, 0.1)
    torch.testing.assert_close(total(x, dims).double(), x.double().sum(dims), rtol=5e-7, atol=0)


def test_any_axes_of_any_shape():
    choices = random.Random(0)
    generator = torch.Generator().manual_seed(0)
    for _ in range(150):
        shape = [choices.choice([1, 2, 2, 3]) for _ in range(choices.randint(1, 8))]
        shape[choices.randrange(len(shape))] = choices.choice([2, 17, 33, 129, 300])
        dims = choices.sample(range(len(shape)), choices.randint(1, len(shape)))
        dtype = choices.choice([torch.float32, torch.float64, torch.int64])
        x = torch.randint(-9, 9, shape, generator=generator).to(dtype)
        assert torch.equal(total(x, dims, choices.choice(LAYOUTS)), x.sum(dims)), (shape, dims)


@pytest.mark.parametrize("dims", [[0], [1], [2], [0, 2], [0, 1, 2]])
def test_broadcast_and_reversed_views(dims):
    x = np.random.default_rng(0).integers(-9, 9, (140, 1, 70)).astype(np.float32)
    view = np.broadcast_to(x[::-1, :, ::-1], (140, 3, 70))
    expected = view.sum(tuple(dims))
    stored, out = Tensor(x), Tensor(np.zeros_like(expected))
    layout = view.shape, api.ACL_FLOAT, [-70, 0, -1], x.size - 1, api.ACL_FORMAT_ND, [x.size]
    source = api.aclCreateTensor(*layout, stored.address)
    layout = expected.shape, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, expected.shape
    result = api.aclCreateTensor(*layout, out.address)
    axes = api.aclCreateIntArray(dims)
    size, executor = api.aclnnReduceSumGetWorkspaceSize(source, axes, False, api.ACL_FLOAT, result)
    workspace = Tensor(np.zeros(size + 1, np.uint8))
    api.aclnnReduceSum(workspace.address, size, executor, None)
    api.aclrtSynchronizeStream(None)
    api.aclDestroyIntArray(axes)
    api.aclDestroyTensor(source)
    api.aclDestroyTensor(result)
    np.testing.assert_array_equal(out.numpy(), expected)


def test_a_constant_has_no_deviation():
    x = torch.full((3, 1001), 0.1)
    assert not run("Std", x, [1], 1, False, torch.empty(3))[0].any()


def test_the_norm_of_one_large_element_is_finite():
    x = torch.tensor([-1e30])
    assert run("Norm", x, 2, [], False, torch.empty(()))[0] == -x


def test_results_do_not_depend_on_the_thread_count():
    script = """
import numpy as np
from pyacl import Tensor, ops
x = Tensor(np.random.default_rng(0).standard_normal((20000, 50), np.float32))
for dims in [0], [0, 1]:
    print(ops.reduce_sum(x, dims).numpy().tobytes().hex())
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-P", "-c", script], env={**os.environ, "PYACL_NUM_THREADS": threads}
        )
        for threads in ("1", "3")
    }
    assert len(outputs) == 1


X, EMPTY, ONE = torch.ones(2, 3), torch.ones(0), torch.ones(())


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ReduceSum", (X, [2], False, X.dtype, ONE), "dims is 2"),
        ("ReduceSum", (X, [1, -1], False, X.dtype, ONE), "axis 1 twice"),
        ("Mean", (X, [], False, torch.int32, ONE), "cannot hold a mean"),
        ("Max", (EMPTY, ONE), "no largest element"),
        ("ArgMin", (EMPTY, 0, False, ONE.long()), "no smallest element"),
        ("Norm", (EMPTY, math.inf, [], False, ONE), "order inf"),
        ("Norm", (X, 2j, [], False, ONE), "give a real number"),
        ("ForeachNorm", ([X, X], 2, [ONE]), "same length"),
        ("Cumprod", (X, 0.5, X.dtype, X), "give an integer"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(AclError, match=message):
        run(name, *arguments)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sums_and_sequences_may_have_leading_axes_of_one_element(layout):
    x = torch.arange(24.0).reshape(2, 3, 4)
    for expected, name, *arguments in [
        (x.sum()[None], "ReduceSum", x, [], False, None),
        (x.sum(1)[None, None], "ReduceSum", x, [1], False, None),
        (x.sum(1, keepdim=True)[None], "ReduceSum", x, [1], True, None),
        (x.reshape(1, 1, 1, 24), "Arange", 0, 24, 1),
    ]:
        assert torch.equal(run(name, *arguments, expected, layout=layout)[0], expected)
    with pytest.raises(AclError, match=r"out has the shape \[1, 2, 12\]"):
        run("Arange", 0, 24, 1, x.reshape(1, 2, 12))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64, torch.float64], ids=str)
def test_the_first_of_equal_maxima_is_found_wherever_it_lies(dtype):
    x = torch.ones(101, 101, dtype=dtype).triu()
    expected = torch.arange(101)
    assert torch.equal(run("ArgMax", x, 1, False, expected)[0], expected)
