"""Pickle files that version 0.1.0 wrote look for Device here."""

from pyacl._typed.device import Device

__all__ = ["Device"]
