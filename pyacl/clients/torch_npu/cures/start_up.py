"""Settings that the wheel reads as it starts."""

import os
from typing import Any

import torch_npu

from ..cure import Say, cure


@cure(
    "visible-devices-spaces",
    wheels=["2.13.0"],
    fault="device_count() reads ASCEND_RT_VISIBLE_DEVICES only up to its first space",
)
def _visible_devices_spaces(say: Say) -> None:
    parse = torch_npu.npu._parse_visible_devices

    def parse_past_spaces() -> Any:
        found = parse()
        entries = os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "").strip().rstrip(",").split(",")
        if all(entry.strip().isdecimal() for entry in entries) and len(entries) > len(found):
            say()
            return list(map(int, entries))
        return found

    torch_npu.npu._parse_visible_devices = parse_past_spaces


def _has_overflow_flag() -> bool:
    """By the wheel's numbers for the 910A's and 310P's variants, and for the 310B's."""
    version = torch_npu._C._npu_get_soc_version()
    return bool(version < 220 or 240 <= version < 250)


@cure(
    "saturation",
    wheels=["2.13.0"],
    fault="INF_NAN_MODE_ENABLE=0 and INF_NAN_MODE_FORCE_DISABLE=1 make overflow saturate",
)
def _saturation(say: Say) -> None:
    """The wheel ignores the runtime's refusal to saturate, and stops later without a reason."""
    start = torch_npu._C._npu_init

    def start_unless_saturating() -> None:
        if not torch_npu._C._npu_is_support_inf_nan() and not _has_overflow_flag():
            say()
            raise RuntimeError(
                "pyacl does not support saturation: overflow always gives infinity; unset "
                "INF_NAN_MODE_ENABLE and INF_NAN_MODE_FORCE_DISABLE"
            )
        start()

    torch_npu._C._npu_init = start_unless_saturating


@cure(
    "forced-overflow-flag",
    wheels=["2.13.0"],
    fault="FORCE_OVERFLOW_CHECK=1 makes overflow checks read the chip's flag, not the values",
)
def _forced_overflow_flag(say: Say) -> None:
    """Only older chips have that flag here, and the wheel does not start without it."""
    if os.environ.get("FORCE_OVERFLOW_CHECK") == "1":
        say()
        os.environ["FORCE_OVERFLOW_CHECK"] = "0"


@cure(
    "internal-formats",
    wheels=["2.7.1", "2.9.0", "2.13.0"],
    fault="a 310P, 310B or 910A, or any chip with an older wheel, uses internal formats by default,"
    " and other operators with them",
)
def _internal_formats(say: Say) -> None:
    """Gives those chips the default that the wheel gives the later ones."""

    def keep_tensors_plain() -> None:
        if not torch_npu._C._npu_getOption("ALLOW_INTERNAL_FORMAT"):
            say()
            torch_npu.npu.config.allow_internal_format = False

    torch_npu.npu._lazy_call(keep_tensors_plain)
