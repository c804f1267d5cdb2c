"""Operators whose tensors are on more than one device."""

from ..cure import Say, cure
from ..runtime import library


@cure(
    "mixed-devices",
    wheels=["2.13.0"],
    fault="an operator takes tensors of two devices, and waits for only one of them",
)
def mixed_devices(_say: Say) -> None:
    library.pyaclGuardMixedDevices(mixed_devices.notice().encode())


@cure(
    "cross-device-cast",
    wheels=["2.13.0"],
    fault="a copy between devices that changes the type is not ordered with both of them",
)
def cross_device_cast(_say: Say) -> None:
    library.pyaclGuardPeerOrder(cross_device_cast.notice().encode())
