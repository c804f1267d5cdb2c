"""Pickle files that version 0.1.0 wrote look for Tensor here."""

from pyacl._typed.tensor import Tensor

__all__ = ["Tensor"]
