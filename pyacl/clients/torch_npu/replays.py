"""mode="reduce-overhead": ordinary operators under the wheel's graph trees.

On a chip those trees capture Inductor's kernels. So the same calls warm up, record and replay here,
and a replay writes over the outputs of the one before.
"""

from __future__ import annotations

import ctypes
import os
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.backends.cudagraphs import (
    find_input_mutations,
    get_device_node_mapping,
    get_stack_traces,
)
from torch._inductor.compile_fx import get_static_input_idxs
from torch._inductor.cudagraph_utils import get_placeholder_info
from torch._inductor.utils import count_tangents, num_fw_fixed_arguments
from torch.fx import GraphModule

from torch_npu.npu._graph_tree import get_manager, npugraphify_impl
from torch_npu.utils._graph_tree import check_for_skip

from . import traced_strides
from .runtime import library

aten = torch.ops.aten
_count_waits = library.pyacl_private_count_waits
_count_waits.restype = ctypes.c_uint64


def _can_capture(graph: GraphModule) -> bool:
    """Asking the wheel loads its code generator, whose workers and Triton are of no use here."""
    if any("_npu_dropout" in str(node.target) for node in graph.graph.nodes):
        return False  # older releases trace dropout to this, whose mask is not in the trees' pool
    allow_writes = torch._dynamo.config.patch(cudagraph_backend_support_input_mutation=True)
    with allow_writes, mock.patch.dict(os.environ, TORCH_WARM_POOL="0"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "triton-ascend is not installed")
        return not check_for_skip(graph, 0)


def _allow_other_strides(module: GraphModule) -> None:
    """The trace made views of results that the wheel may lay out otherwise."""
    for node in module.graph.nodes:
        if node.target in (aten.view.default, aten._unsafe_view.default):
            node.target = aten.reshape.default
    traced_strides.follow(module)
    module.recompile()


def _dropout(x: torch.Tensor, p: float, train: bool | None) -> Any:
    """As in Inductor, whose mask is not the wheel's packed one."""
    if train is False or not 0 < p < 1:
        return NotImplemented
    kept = torch.rand_like(x, dtype=torch.float32) >= p
    return x * kept * (1 / (1 - p)), kept


class _Pass:
    """A forward or a backward graph. It takes its inputs as one list, which it empties."""

    def __init__(
        self,
        graph: GraphModule,
        inputs: Sequence[Any],
        static_inputs: Sequence[int],
        *,
        forward: _Pass | None = None,
        is_inference: bool = False,
    ) -> None:
        self._boxed_call = True  # wrappers copy it only from the instance
        self.graph, self.forward = graph, forward
        self.device: int | None = None
        self.replay: Callable[[list[Any]], Any] | None = None
        if _can_capture(graph):
            self.device = next(d.index for d in get_device_node_mapping(graph) if d.type == "npu")
            self.replay = npugraphify_impl(
                self._run,
                [0 if isinstance(x, torch.SymInt) else x for x in inputs],  # a graph for each size
                static_inputs,
                device_index=self.device,
                is_backward=forward is not None,
                is_inference=is_inference,
                stack_traces=get_stack_traces(graph),
                placeholders=get_placeholder_info(graph.graph),
                mutated_input_idxs=find_input_mutations(graph.graph),
            )
        _allow_other_strides(graph)

    def _run(self, inputs: list[Any]) -> Any:
        """Some operators wait for the device, which a capture refuses, where Inductor's kernels
        would not. The warm-up shows that, and the graph is then never captured."""
        waits = _count_waits()
        outputs = self.graph(*inputs)
        inputs.clear()
        if _count_waits() != waits:
            self.replay = None
        return list(outputs)

    def __call__(self, inputs: list[Any]) -> Any:
        forward = self.forward
        if self.replay is not None and (forward is None or forward.replay is not None):
            return self.replay(inputs)
        if forward is not None and forward.device is not None:
            # The trees begin no new step until they have seen the backward pass of the last.
            get_manager(forward.device).set_to_running_backward()
        return self._run(inputs)


def compile_graph(captured: GraphModule, example_inputs: Sequence[Any]) -> Any:
    forwards: list[_Pass] = []
    count = len(example_inputs)

    def forward(graph: GraphModule, inputs: Sequence[Any], *, is_inference: bool = False) -> _Pass:
        static_inputs = get_static_input_idxs(num_fw_fixed_arguments(count, len(inputs)))
        forwards.append(_Pass(graph, inputs, static_inputs, is_inference=is_inference))
        return forwards[-1]

    def backward(graph: GraphModule, inputs: Sequence[Any]) -> _Pass:
        return _Pass(graph, inputs, range(count_tangents(graph)), forward=forwards[-1])

    backend = aot_autograd(
        fw_compiler=forward,
        bw_compiler=backward,
        inference_compiler=partial(forward, is_inference=True),
        decompositions={aten.native_dropout.default: _dropout},
        keep_inference_input_mutations=True,
    )
    return backend(captured, example_inputs)
