"""Which releases of PyTorch and of the wheel are running. docs/releases.md lists the tried ones."""

import re

import torch

import torch_npu


def _numbers(version: str) -> tuple[int, ...]:
    """ "2.7.1.post11+cpu" gives (2, 7, 1, 11)."""
    return tuple(map(int, re.findall(r"\d+", re.split(r"\+|a|b|rc|dev", version)[0])))


TORCH, WHEEL = _numbers(torch.__version__), _numbers(torch_npu.__version__)

# A post release has the operators of its own day, so the version does not tell their age. These are
# 2.7.1, 2.8.0, 2.9.0 and their first post releases.
_ROUTING = torch._C._jit_get_schemas_for_operator("npu::npu_moe_init_routing_v2")
IS_EARLY = "x_dtype" not in str(_ROUTING)

# Whether the C files' pictures of PyTorch's objects have been tried.
TORCH_IS_KNOWN = (2, 7) <= TORCH[:2] <= (2, 14)
