"""The wheel's callers of ATB."""

from __future__ import annotations

import weakref
from typing import Any

import torch
from torch import Tensor

from ..cure import Kernel, Say, cure, override

WHEELS = ["2.13.0"]

OUTPUTS = {
    "npu_paged_cache_load.out": ("key", "value"),
    "npu_fused_add_topk_div.out": ("y", "indices"),
    "npu_self_attention_prefix_encoder.out": ("output",),
    "npu_multi_head_latent_attention.out": ("output",),
    "npu_multi_head_latent_attention.lse_out": ("output", "lse"),
    "npu_ring_mla.out": ("output", "softmax_lse"),
}


class _FirstTable:
    """The table that the wheel has kept."""

    def __init__(self, table: Tensor) -> None:
        self.values = table.detach().clone()
        self._remember(table)

    def _remember(self, table: Tensor) -> None:
        self.source, self.version = weakref.ref(table), _version_of(table)

    def differs_from(self, table: Tensor) -> bool | None:
        """None if only a wait could tell, and a capture allows none."""
        if self.source() is table and self.version == _version_of(table):
            return False
        kept = self.values
        if (kept.shape, kept.dtype, kept.device) != (table.shape, table.dtype, table.device):
            return True
        if torch.get_device_module("npu").is_current_stream_capturing():
            return None
        if not torch.equal(kept, table):
            return True
        self._remember(table)
        return False


def _version_of(table: Tensor) -> int:
    return 0 if table.is_inference() else int(table._version)


def _rotate(x: Tensor, rows: Tensor, head_size: int, pairs_halves: bool) -> None:
    cos, sin = rows.float().unsqueeze(1).chunk(2, -1)
    width = rows.shape[-1]
    heads = x.reshape(len(rows), -1, head_size)
    shape, axis = ((2, -1), -2) if pairs_halves else ((-1, 2), -1)
    a, b = heads[..., :width].float().unflatten(-1, shape).unbind(axis)
    turned = torch.stack((a * cos - b * sin, b * cos + a * sin), axis).flatten(-2)
    x.copy_(torch.cat((turned.to(x.dtype), heads[..., width:]), -1).view(x.shape))


@cure(
    "atb-rope-cache",
    wheels=WHEELS,
    fault="_npu_rotary_embedding keeps its first cos_sin_cache, and takes its width for head_size",
)
def _rope_cache(say: Say) -> None:
    first: list[_FirstTable] = []

    @override("_npu_rotary_embedding", namespace="atb")
    def _(wheel: Kernel, *arguments: Any) -> None:
        positions, query, key, head_size, table, pairs_halves = arguments
        differs: bool | None = table.shape[-1] != head_size
        if not differs and not first:
            first.append(_FirstTable(table))
        differs = differs or first[0].differs_from(table)
        if differs is False:
            wheel(*arguments)
            return
        if differs:
            say()
        rows = table.index_select(0, positions.flatten())
        for x in (query, key) if len(rows) else ():
            _rotate(x, rows, head_size, pairs_halves)


@cure("atb-out", wheels=WHEELS, fault="ATB's calls leave a non-contiguous output unwritten")
def _out(say: Say) -> None:
    def stage(operator: str, names: tuple[str, ...]) -> None:
        @override(operator, namespace="atb")
        def _(wheel: Kernel, *arguments: Any, **options: Any) -> Any:
            staged = {n: options[n].contiguous() for n in names if not options[n].is_contiguous()}
            result = wheel(*arguments, **options | staged)
            if not staged:
                return result
            say()
            for name, values in staged.items():
                options[name].copy_(values)
            if len(names) == 1:
                return options[names[0]]
            return tuple(x if x is None else options[n] for n, x in zip(names, result))

    for operator, names in OUTPUTS.items():
        # Older wheels lack some.
        name, overload = operator.split(".")
        if hasattr(getattr(torch.ops.atb, name, None), overload):
            stage(operator, names)
