"""Gives a graph's tensors the strides that its trace assumed.

A trace lays out a result as its input, as PyTorch does, while the wheel makes most results
contiguous. Inductor's kernels would follow the trace.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor
from torch.fx import GraphModule


def _outermost_first(traced: Any) -> list[int] | None:
    """The axes of a tensor that has no gaps or repeats. None for anything else."""
    if not isinstance(traced, Tensor) or traced.dim() < 2 or traced.is_sparse:
        return None
    shape, strides = (
        [n if isinstance(n, int) else n.node.hint for n in numbers]
        for numbers in (traced.shape, traced.stride())
    )
    if None in shape or None in strides:
        return None
    order, expected = sorted(range(len(shape)), key=lambda axis: -strides[axis]), 1
    for axis in reversed(order):
        if shape[axis] != 1 and strides[axis] != expected:
            return None
        expected *= shape[axis]
    return order


def laid_out(x: Tensor, order: list[int]) -> Tensor:
    permuted = x.permute(order)
    if permuted.is_contiguous():
        return x
    return permuted.contiguous().permute([order.index(axis) for axis in range(len(order))])


def follow(module: GraphModule) -> None:
    """Only where it decides the result: in a graph that reads memory by strides."""
    graph = module.graph
    if not any("as_strided" in str(node.target) for node in graph.nodes):
        return
    for node in list(graph.nodes):
        order = _outermost_first(node.meta.get("example_value", node.meta.get("val")))
        if order and node.op.startswith("call"):
            with graph.inserting_after(node):
                result = graph.call_function(laid_out, (node, order))
            result.meta.update(node.meta)
            node.replace_all_uses_with(result)
            result.args = node, order
    module.recompile()
