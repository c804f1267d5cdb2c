"""What the records of the fused operators cannot say: refusals, shared memory and skipped keys."""

import contextlib
import math

import pytest
import torch

from operators.device import OPERATORS, Buffer, Pending, _launch, run
from operators.record import Maker
from operators.records.attention import make_call
from operators.records.inference import arguments, inference, window
from operators.records.normalization import add_rms_norm
from operators.records.rotary import rotary
from pyacl import AclError, api

INFERENCE = "FusedInferAttentionScoreV2"
NAMES = [argument.name for argument in OPERATORS[INFERENCE].arguments]


@pytest.fixture
def make():
    return Maker(torch.float32, "fused")


def run_in_place(name, x, *others):
    """Gives what becomes of x, which is one view wherever it is passed."""
    with contextlib.ExitStack() as cleanup:
        buffers = {}

        def describe(value):
            if not torch.is_tensor(value):
                return value
            if id(value) not in buffers:
                buffers[id(value)] = Buffer(cleanup, value.shape, value.dtype, "contiguous", value)
            handle = buffers[id(value)].describe()
            cleanup.callback(api.aclDestroyTensor, handle)
            return handle

        plan = getattr(api, f"aclnn{name}GetWorkspaceSize")(*map(describe, (x, *others)))
        _launch(name, *plan, cleanup)
        return buffers[id(x)].read("x", written=True)


@pytest.mark.parametrize("mode", [0, 1])
def test_rotation_in_place(make, mode):
    x, cos, sin = make(3, 70), make(70), make(70)
    actual = run_in_place("RotaryPositionEmbedding", x, cos, sin, mode, x)
    torch.testing.assert_close(actual, rotary(x, cos, sin, mode))


def test_a_norm_may_replace_its_sum(make):
    x, other, gamma = make(3, 70), make(3, 70), make(70)
    actual = run_in_place("AddRmsNorm", x, other, gamma, 1e-5, x, None, x)
    torch.testing.assert_close(actual, add_rms_norm(x, other, gamma, 1e-5)[0])


@pytest.mark.parametrize("queries", [1, 20])
def test_padding_that_the_bias_hides_is_not_read(make, queries):
    call = make_call(make, 1, 2, queries, 768, shift=window(make, queries, 768, 0, 270))
    expected = inference(*arguments(call))[0]
    call.key[:, :, 320:] = call.value[:, :, 320:] = math.nan
    torch.testing.assert_close(run(INFERENCE, *arguments(call), expected, None)[0], expected)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, torch.ones(1)) for name in ("deqScale1", "quantOffset2", "keyAntiquantOffset")),
        ("actualSharedPrefixLen", [2]),
        ("softmaxLseFlag", True),
        ("numKeyValueHeads", 1),
        ("key", [torch.ones(1, 2, 5, 8)] * 2),
        ("attenMask", torch.ones(2, 2, 5).bool()),
        ("inputLayout", "DNB"),
    ],
)
def test_inference_refuses_by_name(make, name, value):
    values = list(arguments(make_call(make, 2, 2, 3, 5)))
    values[NAMES.index(name)] = value
    with pytest.raises(AclError, match=rf": {name} "):
        run(INFERENCE, *values, Pending(), None, launch=False)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("RotaryPositionEmbedding", [*torch.ones(3, 4), 2], "mode is 2"),
        ("RotaryPositionEmbedding", [*torch.ones(3, 5), 0], "last dimension even"),
        ("RotaryPositionEmbedding", [torch.ones(4), *torch.ones(2, 1), 0], "cos has the shape"),
        ("RotaryPositionEmbedding", [*torch.ones(2, 4), torch.ones(2, 4), 0], "sin has the shape"),
        ("SwiGlu", [torch.ones(3, 4), 0], "that dimension even"),
        ("GeGluV3", [torch.ones(4), 0, 2, True, Pending()], "approximate is 2"),
    ],
)
def test_refusals_name_their_cause(name, values, message):
    with pytest.raises(AclError, match=message):
        run(name, *values, Pending(), launch=False)
