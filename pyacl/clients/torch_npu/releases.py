"""Which releases of PyTorch and of the wheel are running. docs/releases.md lists the tried ones."""

import re

import torch

import torch_npu


def _numbers(version: str) -> tuple[int, ...]:
    """Of "2.7.1.post11+cpu", they are (2, 7, 1, 11)."""
    return tuple(map(int, re.findall(r"\d+", re.split(r"\+|a|b|rc|dev", version)[0])))


TORCH, WHEEL = _numbers(torch.__version__), _numbers(torch_npu.__version__)

# A post release has the operators of its own day, so the version does not tell their age. These are
# 2.7.1, 2.8.0, 2.9.0 and their first post releases.
_ROUTING = torch._C._jit_get_schemas_for_operator("npu::npu_moe_init_routing_v2")
IS_EARLY = "x_dtype" not in str(_ROUTING)

# Those, and all others up to 2.12.0 but the newest post releases.
IS_OLDER = not torch._C._dispatch_has_kernel_for_dispatch_key("aten::_fused_adam_", "PrivateUse1")

# Each line's newest tried release. The C files' pictures of objects in memory hold up to these.
_NEWEST = [(2, 7, 1, 11), (2, 8, 0, 5), (2, 9, 0, 9), (2, 9, 1), (2, 10, 0, 7), (2, 11, 0, 3)]
_NEWEST += [(2, 12, 0, 3), (2, 13, 0), (2, 14, 0)]
TORCH_IS_KNOWN = any(TORCH[:2] == each[:2] for each in _NEWEST)
WHEEL_IS_KNOWN = TORCH_IS_KNOWN and any(each[:3] <= WHEEL <= each for each in _NEWEST)
