"""Window functions."""

import math
from typing import Any

import torch
from torch import Tensor

from ..cure import Kernel, Say, cure, override, portable_kernel


@cure(
    "window-dtype",
    wheels=["2.13.0"],
    fault="hann_window, hamming_window, bartlett_window and blackman_window fail without a dtype",
)
def _window_dtype(say: Say) -> None:
    def window(wheel: Kernel, length: int, *arguments: Any, **options: Any) -> Any:
        if options.get("dtype") is None and length > 1:
            say()
            options["dtype"] = torch.get_default_dtype()
        return wheel(length, *arguments, **options)

    for name in ("hann", "hamming", "bartlett", "blackman"):
        override(f"{name}_window")(window)
        override(f"{name}_window.periodic")(window)
    override("hamming_window.periodic_alpha")(window)
    override("hamming_window.periodic_alpha_beta")(window)


def _bessel_i0(quarter_square: Tensor, largest: float) -> Tensor:
    """I0(x) from x^2 / 4, by its power series. The wheel's own i0 runs on the CPU."""
    total = torch.ones_like(quarter_square)
    # Past 100, float32 has overflowed.
    for k in range(math.ceil(min(100, largest)) + 12, 0, -1):
        total = total * (quarter_square / k**2) + 1
    return total


@cure("kaiser-window", wheels=["2.13.0"], fault="kaiser_window fails")
def _kaiser_window(say: Say) -> None:
    pytorch = portable_kernel("kaiser_window.beta")

    def window(
        _: Kernel, length: int, periodic: bool = True, beta: float = 12.0, **options: Any
    ) -> Any:
        dtype = options.get("dtype") or torch.get_default_dtype()
        if length <= 1 or not dtype.is_floating_point:
            return pytorch(length, periodic, beta, **options)
        say()
        span = length if periodic else length - 1
        at = torch.arange(length, dtype=torch.float32, device=options["device"])
        quarter_squares = at * (span - at) * (beta / span) ** 2
        peak = _bessel_i0(at.new_full((), beta**2 / 4), abs(beta))
        return (_bessel_i0(quarter_squares, abs(beta)) / peak).to(dtype)

    for overload in ("", ".periodic", ".beta"):
        override(f"kaiser_window{overload}")(window)
