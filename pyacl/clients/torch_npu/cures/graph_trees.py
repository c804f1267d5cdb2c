"""The backend "npugraphs", which should record a graph for each set of dynamic sizes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import torch

from ..cure import Say, cure

TREES = "torch_npu.npu._graph_tree"


@cure(
    "npugraphs-sizes",
    wheels=["2.7.1", "2.10.0.post7", "2.13.0"],
    fault='the backend "npugraphs" replays the first dynamic sizes and integers for all later ones',
    module=TREES,
)
def _sizes(say: Say) -> None:
    """The wheel looks for the integers among the inputs of a trace, where they are symbols."""
    trees: Any = sys.modules[TREES]
    wheel = trees.npugraphify_impl

    def npugraphify_impl(model: Any, inputs: Sequence[Any], *rest: Any, **options: Any) -> Any:
        symbols = [i for i, x in enumerate(inputs) if isinstance(x, torch.SymInt)]
        replay = wheel(
            model, [0 if i in symbols else x for i, x in enumerate(inputs)], *rest, **options
        )
        seen = set()

        def call(values: list[Any]) -> Any:
            seen.add(tuple(values[i] for i in symbols))
            if len(seen) > 1:
                say()
            return replay(values)

        return call if symbols else replay

    trees.npugraphify_impl = npugraphify_impl
