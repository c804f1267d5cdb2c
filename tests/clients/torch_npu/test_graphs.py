"""torch.npu.graph: captured once, and replayed on new inputs."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close


def captured(work, **options):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = work()
    return graph, result


def small_model():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(24, 48), nn.GELU(), nn.LayerNorm(48), nn.Linear(48, 5))
    return model, copy.deepcopy(model).npu()


@torch.no_grad()
def test_a_model_is_replayed_on_new_inputs():
    model, on_npu = small_model()
    x = torch.zeros(7, 24, device="npu")
    graph, y = captured(lambda: on_npu(x).softmax(-1))
    for fresh in torch.randn(3, 7, 24):
        x.copy_(fresh)
        graph.replay()
        assert_close(y.cpu(), model(fresh).softmax(-1))


def test_a_training_step_is_replayed():
    def step(model, x):
        model.zero_grad()
        model(x).square().mean().backward()
        torch.optim.SGD(model.parameters(), lr=0.1).step()

    model, on_npu = small_model()
    x = torch.zeros(7, 24, device="npu")
    graph, _ = captured(lambda: step(on_npu, x))
    for fresh in torch.randn(3, 7, 24):
        x.copy_(fresh)
        graph.replay()
        step(model, fresh)
    assert_close(list(on_npu.parameters()), list(model.parameters()), check_device=False)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: nn.functional.dropout(x, 0.25),
        torch.rand_like,
        torch.randn_like,
        lambda x: torch.randint_like(x, 1000),
        lambda x: torch.multinomial(x, 20),
    ],
    ids=["dropout", "rand", "randn", "randint", "multinomial"],
)
def test_replays_draw_what_plain_calls_would(draw):
    x = torch.ones(4, 500, device="npu")
    graph, result = captured(lambda: draw(x) + 2 * draw(x))
    torch.manual_seed(5)
    expected = [(draw(x) + 2 * draw(x)).cpu() for _ in range(2)]
    assert not torch.equal(*expected)
    torch.manual_seed(5)
    for wanted in expected:
        graph.replay()
        assert torch.equal(result.cpu(), wanted)


@pytest.mark.parametrize(
    ("mode", "is_refused"), [("global", True), ("thread_local", True), ("relaxed", False)]
)
def test_the_modes_have_the_wheels_numbers(mode, is_refused):
    def work():
        try:
            torch.npu.synchronize()
        except RuntimeError as error:
            return "107027" in str(error)
        return False

    assert captured(work, capture_error_mode=mode)[1] == is_refused


def test_reading_a_value_during_capture_raises():
    x = torch.ones(1, device="npu")
    with pytest.raises(RuntimeError, match="107027"):
        captured(x.item)
    assert x.item() == 1
