"""Fourier transforms into a given tensor. The wheel takes its storage for scratch."""

from ..cure import Say, cure
from ..outputs import through_functional


@cure(
    "fft-out",
    wheels=["2.13.0"],
    fault="a Fourier transform with out= changes that tensor's strides, writes outside it if it is"
    " a view, and may not resize it",
)
def _out(say: Say) -> None:
    for operator in ("_fft_c2c", "_fft_c2r", "_fft_r2c"):
        through_functional(operator, "out", "out", say=say)
