"""Capturing, replaying and updating graphs."""

import json
from pathlib import Path

import pytest
import torch
from torch_npu import npu

from public_calls import cases
from public_calls.cases import refused

covers = cases.of("npu")


@covers(
    """NPUGraph NPUGraph.capture_begin NPUGraph.capture_end NPUGraph.replay NPUGraph.reset
    NPUGraph.pool NPUGraph.register_generator_state graph graph_pool_handle
    is_current_stream_capturing make_graphed_callables"""
)
def capturing():
    x, pool, graph = torch.zeros(3).npu(), npu.graph_pool_handle(), npu.NPUGraph()
    with npu.stream(npu.Stream()):
        graph.capture_begin(pool)
        assert npu.is_current_stream_capturing()
        x += 1
        graph.capture_end()
        assert not npu.is_current_stream_capturing()
    graph.replay()
    graph.replay()
    assert (x.tolist(), graph.pool()) == ([2] * 3, pool)
    graph.reset()
    with pytest.raises(RuntimeError, match="without a preceding successful capture"):
        graph.replay()

    generator, graph = torch.Generator("npu").manual_seed(1), npu.NPUGraph()
    graph.register_generator_state(generator)
    with npu.graph(graph):
        drawn = torch.rand(5, device="npu", generator=generator)
    graph.replay()
    assert torch.equal(drawn, torch.rand(5, device="npu", generator=generator.manual_seed(1)))

    square = npu.make_graphed_callables(lambda x: x * x, (x.clone().requires_grad_(),))
    y = torch.arange(3.0).npu().requires_grad_()
    square(y).sum().backward()
    assert y.grad.tolist() == [0, 2, 4]


@covers("NPUGraph.debug_dump NPUGraph.enable_debug_mode")
def listing():
    x, graph = torch.zeros(3).npu(), npu.NPUGraph()
    graph.enable_debug_mode()
    with npu.graph(graph):
        x.sigmoid_()
    if "debug_dump" not in vars(npu.NPUGraph):  # the oldest releases print to the log
        with refused("printing a graph"):
            graph.debug_dump()
        return
    graph.debug_dump("graph.json")
    assert "Sigmoid" in str(json.loads(Path("graph.json").read_text()))


@covers("graph_task_group_begin graph_task_group_end graph_task_update_begin graph_task_update_end")
def updating_by_hand():
    x, graph, other = torch.zeros(3).npu(), npu.NPUGraph(), npu.Stream()
    with npu.graph(graph):
        npu.graph_task_group_begin(npu.current_stream())
        x.fill_(1)
        group = npu.graph_task_group_end(npu.current_stream())
    with npu.stream(other):
        npu.graph_task_update_begin(other, group)
        x.fill_(7)
        npu.graph_task_update_end(other)
    other.synchronize()
    assert x.tolist() == [0] * 3
    graph.replay()
    assert x.tolist() == [7] * 3


@covers("NPUGraph.update")
def updating_attention():
    query, values = torch.zeros(1, 1, 1, 16).half().npu(), torch.arange(8.0).half().npu()
    values, graph = values.view(1, 1, 8, 1).repeat(1, 1, 1, 16), npu.NPUGraph()
    with npu.graph(graph, auto_dispatch_capture=True):
        mean, _ = torch.ops.npu.npu_fused_infer_attention_score(
            query, values, values, num_heads=1, input_layout="BNSD", actual_seq_lengths_kv=[8]
        )
    graph.update([{"actual_seq_lengths_kv": [4]}])
    graph.replay()
    assert mean.unique().tolist() == [1.5]


@covers(
    """register_npu_graph_handler NpuGraphOpHandler NpuGraphOpHandler.prepare_capture
    NpuGraphOpHandler.postprocess_result NpuGraphOpHandler.update_args
    NpuGraphOpHandler.record_wrap_kwarg NpuGraphOpHandler.get_update_specs"""
)
def updating_with_a_handler():
    used = set()

    @npu.register_npu_graph_handler("add_.Tensor")
    class Handler(npu.NpuGraphOpHandler):
        @classmethod
        def update_args(cls, record, update):
            super().update_args(record, update)
            used.add(update["alpha"])

    x, one, graph = torch.zeros(3).npu(), torch.ones(3).npu(), npu.NPUGraph()
    with npu.graph(graph, auto_dispatch_capture=True):
        x.add_(one, alpha=2)
    graph.update([{"alpha": 5}])
    graph.replay()
    assert (x.tolist(), used) == ([5] * 3, {5})
    assert Handler.prepare_capture(torch.add, (1,), {}) == (torch.add, (1,), {})
    assert Handler.postprocess_result(x, {}) is x
    assert Handler.record_wrap_kwarg("out", x, ["out"]).data_ptr() == x.data_ptr()
    if hasattr(Handler, "get_update_specs"):
        assert Handler.get_update_specs("add_.Tensor") == []


@covers("super_kernel_scope_begin super_kernel_scope_end NPUGraph.super_kernel_optimize")
def super_kernels_are_hints():
    x, graph = torch.ones(3).npu(), npu.NPUGraph()
    with npu.graph(graph):
        npu.super_kernel_scope_begin("both")
        y = (x + 1) * 3
        npu.super_kernel_scope_end("both")
    graph.super_kernel_optimize({"preload_code": 1})
    graph.replay()
    assert y.tolist() == [6] * 3


@covers(
    """NPUGraph.begin_capture_to_if_node NPUGraph.end_capture_to_conditional_node
    NPUGraph.get_currently_capturing_graph"""
)
def conditions():
    condition, graph = torch.tensor(True).npu(), npu.NPUGraph()
    with npu.graph(graph):
        opposite = ~condition
        assert npu.NPUGraph.get_currently_capturing_graph() is graph
        with refused("conditional nodes"):
            graph.begin_capture_to_if_node(condition)
        with pytest.raises(RuntimeError):
            graph.end_capture_to_conditional_node()
    graph.replay()
    assert not opposite.item()
