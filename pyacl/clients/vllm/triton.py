"""Sends the launches of Triton kernels to their stand-ins."""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import torch

from . import stand_in


class Kernel:
    """What `triton.jit` gives. It is launched as `kernel[grid](...)`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.fn = function
        self.__name__ = function.__name__

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.fn)

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        return partial(self._launch, grid)

    def _launch(self, grid: Any, /, *arguments: Any, **options: Any) -> None:
        stand_in.load()
        name = self.fn.__name__
        if name not in stand_in.KERNELS:
            what = f"the Triton kernel {self.fn.__module__}.{name}"
            raise NotImplementedError(stand_in.absence(what))
        # The other options, such as num_warps, are the compiler's.
        own = {key: value for key, value in options.items() if key in self._signature.parameters}
        bound = self._signature.bind_partial(*arguments, **own)
        bound.apply_defaults()
        stand_in.KERNELS[name](grid=grid, **bound.arguments)


def _jit(function: Callable[..., Any] | None = None, **_: Any) -> Any:
    return _jit if function is None else Kernel(function)


def take_over() -> None:
    """With no Triton, the clients take their own ways round most kernels, and give the rest to a
    placeholder."""
    importing: Any = sys.modules["vllm.triton_utils.importing"]

    class Placeholder(importing.TritonPlaceholder):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.jit = _jit
            self.next_power_of_2 = lambda n: 1 << max(n - 1, 0).bit_length()

    importing.HAS_TRITON = False
    importing.TritonPlaceholder = Placeholder


def count_cores() -> None:
    """Launchers size their grids by these counts, which only Triton's driver would give."""
    utilities: Any = sys.modules["vllm_ascend.ops.triton.triton_utils"]

    def count() -> None:
        device = torch.npu.get_device_properties(torch.npu.current_device())
        utilities._NUM_AICORE = device.cube_core_num
        utilities._NUM_VECTORCORE = device.vector_core_num

    utilities.init_device_properties_triton = count


def register_operators() -> None:
    """vllm-ascend defines these operators only if it has Triton, but calls them regardless."""
    for name in ("split_qkv_rmsnorm_rope", "split_qkv_rmsnorm_mrope", "split_qkv_tp_rmsnorm_rope"):
        if importlib.util.find_spec(module := f"vllm_ascend.ops.triton.linearnorm.{name}"):
            importlib.import_module(module)


def penalise_each_draft() -> None:
    """With no Triton, vllm-ascend gives drafted tokens other requests' penalties. The method that
    it overrides is right."""
    del sys.modules["vllm_ascend.sample.rejection_sampler"].AscendRejectionSampler.apply_penalties


def launch_rope() -> None:
    """With no Triton, rope would go to a call of the wheel that keeps the first table it is given,
    which under graphs is a fusion pattern's example."""
    rope: Any = sys.modules["vllm_ascend.ops.rotary_embedding"]
    launchers = importlib.import_module("vllm_ascend.ops.triton.rope")
    rope.HAS_TRITON, rope.rope_forward_triton = True, launchers.rope_forward_triton
    rope.AscendMRotaryEmbedding.forward_triton = rope.MRotaryEmbedding.forward_native
