import pytest
import torch

from operators.device import run
from operators.record import Maker


def rrelu(x, training, seed=1, inplace=False):
    arguments = x, torch.empty_like(x), 0.125, 0.375, training, seed, 0
    if inplace:
        return run("InplaceRReluWithNoise", *arguments)[::-1]
    return run("RReluWithNoise", *arguments, torch.empty_like(x))


@pytest.mark.parametrize("inplace", [False, True])
def test_training_draws_uniform_slopes(inplace):
    x = Maker(torch.float32, "slopes")(8000)
    noise, out = rrelu(x, True, inplace=inplace)
    assert torch.equal(out, x * noise)
    assert (noise[x > 0] == 1).all()
    slopes = noise[x <= 0].sort().values
    assert (slopes - torch.linspace(0.125, 0.375, len(slopes))).abs().max() < 0.01
    assert not torch.equal(noise, rrelu(x, True, seed=2)[0])


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 67)])
def test_evaluation_takes_the_mean_slope(shape):
    x = Maker(torch.float32, "slopes")(*shape)
    assert torch.equal(rrelu(x, False)[1], torch.rrelu(x, 0.125, 0.375))
