"""What a stand-in is written with:

    @kernel("scale_kernel")
    def _(x_ptr: Tensor, out_ptr: Tensor, factor: float, **_: Any) -> None:
        torch.mul(x_ptr, factor, out=out_ptr)

    @operator()
    def doubled(x: Tensor) -> Tensor:
        return x * 2

A stand-in computes on the device, through PyTorch's and torch_npu's operators, so that the checker
sees it. It reads no tensor's value on the host: it may be captured in a graph, and the kernel that
it stands for would not wait for the stream.
"""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[str, Callable[..., None]] = {}
OPERATORS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {}
GIVEN_ADDRESSES: set[str] = set()  # operators whose tensors are on the host, and hold addresses


def kernel(name: str) -> Callable[[Function], Function]:
    """For the Triton kernel `name`. It gets that kernel's arguments by name, and `grid`."""

    def register(function: Function) -> Function:
        KERNELS[name] = function
        return function

    return register


def operator(*written: str) -> Callable[[Function], Function]:
    """For the function's namesake in `torch.ops._C_ascend`, which writes the arguments `written`.

    The annotations are the schema. The same function gives the shapes when a model is traced.
    """

    def register(function: Function) -> Function:
        OPERATORS[function.__name__] = function, written
        return function

    return register


@cache
def load() -> None:
    """Fills the tables from `stand_ins/`, where each module is one topic."""
    for topic in pkgutil.iter_modules([str(Path(__file__).with_name("stand_ins"))]):
        importlib.import_module(f"{__package__}.stand_ins.{topic.name}")


def absence(what: str) -> str:
    return (
        f"pyacl has no stand-in for {what}, and device code cannot run on a CPU. docs/vllm.md in"
        " pyacl's manual lists the stand-ins, and the models and features that work."
    )
