"""torch.npu.graph: captured once, and replayed on new inputs."""

import copy
import json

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


HEADS, HEAD_SIZE, KEYS = 4, 32, 1536
LENGTHS = [[1, 1], [700, 3], [KEYS, KEYS], [17, 1100]]


def attention_operands():
    torch.manual_seed(0)
    return [torch.randn(2, HEADS, rows, HEAD_SIZE).half() for rows in (1, KEYS, KEYS)]


def attention_on_cpu(query, key, value, lengths):
    seen = torch.arange(KEYS) < torch.tensor(lengths).view(-1, 1, 1, 1)
    operands = (x.double() for x in (query, key, value))
    return nn.functional.scaled_dot_product_attention(*operands, seen).half()


def attention_options(version, lengths):
    names = {
        "": ("num_heads", "scale", "actual_seq_lengths_kv"),
        "_v2": ("num_query_heads", "softmax_scale", "actual_seq_kvlen"),
    }[version]
    return dict(zip(names, (HEADS, HEAD_SIZE**-0.5, lengths), strict=True), input_layout="BNSD")


@pytest.mark.parametrize("version", ["", "_v2"])
def test_attention_is_updated_to_longer_lengths(version):
    operands = attention_operands()
    on_npu = [x.npu() for x in operands]
    attend = getattr(torch.ops.npu, f"npu_fused_infer_attention_score{version}")
    graph, (out, _) = captured(
        lambda: attend(*on_npu, **attention_options(version, [1, 1])), auto_dispatch_capture=True
    )
    for lengths in LENGTHS:
        name = "actual_seq_kvlen" if version else "actual_seq_lengths_kv"
        graph.update(cpu_update_input=[{name: lengths}])
        graph.replay()
        assert_close(out.cpu(), attention_on_cpu(*operands, lengths), atol=1e-3, rtol=1e-3)


def packed_attention_on_cpu(query, key, value, ends):
    by_head = [x.transpose(0, 1).tensor_split(ends[:-1], 1) for x in (query, key, value)]
    results = map(nn.functional.scaled_dot_product_attention, *by_head)
    return torch.cat(list(results), 1).transpose(0, 1)


def test_packed_attention_and_its_gradient_are_updated_to_a_longer_sequence():
    """Which needs more workspace than those that were captured."""
    torch.manual_seed(0)
    *operands, dy = torch.randn(4, 600, 2, 8).unbind()
    on_npu, dy_on_npu = [x.npu() for x in operands], dy.npu()
    operands = [x.double().requires_grad_() for x in operands]

    def lengths(ends):
        return dict.fromkeys(["actual_seq_qlen", "actual_seq_kvlen"], torch.tensor(ends))

    short = lengths(range(20, 601, 20))

    def step():
        out, most, sums, *_ = torch.ops.npu.npu_fusion_attention_v3(
            *on_npu, 2, "TND", scale=8**-0.5, **short
        )
        saved = {"softmax_max": most, "softmax_sum": sums, "attention_in": out}
        gradients = torch.ops.npu.npu_fusion_attention_grad_v3(
            *on_npu, dy_on_npu, 2, "TND", scale_value=8**-0.5, **saved, **short
        )
        return out, *gradients[:3]

    graph, results = captured(step, auto_dispatch_capture=True)
    for ends in ([600], [1, 590, 600]):
        graph.update(cpu_update_input=[lengths(ends)])
        graph.replay()
        out = packed_attention_on_cpu(*operands, ends)
        expected = out, *torch.autograd.grad(out, operands, dy.double())
        assert_close([x.cpu() for x in results], [x.float() for x in expected])


def test_a_replay_is_queued_before_the_updates_of_its_layers():
    """As vLLM does it."""
    query, key, value = attention_operands()
    x, *cache = (tensor.npu() for tensor in (query, key, value))
    options = attention_options("", [1, 1])
    workspace = torch.ops.npu._npu_fused_infer_attention_score_get_max_workspace(
        x, *cache, **options
    )
    states = [x, *(torch.empty_like(x) for _ in range(3))]
    unused, events, groups = x.new_empty(1), [torch.npu.ExternalEvent() for _ in range(3)], []

    def attend(layer, lengths):
        torch.ops.npu.npu_fused_infer_attention_score.out(
            states[layer],
            *cache,
            **attention_options("", lengths),
            workspace=workspace,
            out=[states[layer + 1], unused],
        )

    def layers():
        stream = torch.npu.current_stream()
        for layer, event in enumerate(events):
            event.wait(stream)
            event.reset(stream)
            torch.npu.graph_task_group_begin(stream)
            attend(layer, [1, 1])
            groups.append(torch.npu.graph_task_group_end(stream))

    graph, _ = captured(layers)
    updates = torch.npu.Stream()
    for lengths in LENGTHS:
        graph.replay()
        result = states[-1].clone()
        expected = query
        with torch.npu.stream(updates):
            for layer, event in enumerate(events):
                torch.npu.graph_task_update_begin(updates, groups[layer])
                attend(layer, lengths)
                torch.npu.graph_task_update_end(updates)
                event.record(updates)
                expected = attention_on_cpu(expected, key, value, lengths)
        assert_close(result.cpu(), expected, atol=1e-3, rtol=1e-3)


def test_a_dump_names_the_operators(tmp_path):
    x = torch.ones(4, device="npu")
    graph, _ = captured(lambda: x.neg().abs())
    graph.debug_dump(str(path := tmp_path / "graph.json"))
    assert [node["name"] for node in json.loads(path.read_text())] == ["aclnnNeg", "aclnnAbs"]
