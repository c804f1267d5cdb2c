"""Makes calls that need a chip raise, and say why. docs/torch-npu.md lists them.

The runtime cannot refuse these itself: the wheel would drop its status, or turn it into a result.
"""

from collections.abc import Callable
from typing import Any, NoReturn

import torch_npu

STATIC_KERNELS = "static kernels, which are device binaries; turn their compiling off"
OBFUSCATION = "model obfuscation, which needs a chip's trusted service"
DUMPS = "operator dumps; `pyacl run --trace FILE` records each operator that runs"
TUNING = "set_aoe(), which saves graphs for a chip's tuner; remove the call"

# What completes "pyacl does not support", for functions of `torch_npu._C` and of `torch_npu`.
NATIVE_CALLS = {
    "_npu_stress_detect": "stress_detect(), which tests a chip's hardware; there is none to test",
    "_npu_stopDevice": "stop_device(), which aborts queued work; wait for it with synchronize()",
    "_npu_sleep": "_sleep(), which counts a chip's cycles; queue some real work instead",
    "_aclop_start_dump": STATIC_KERNELS,
    "_aclnn_reselect_static_kernel": STATIC_KERNELS,
    "_aclnn_reselect_static_kernel_with_path": STATIC_KERNELS,
}
CALLS = {
    "obfuscation_initialize": OBFUSCATION,
    "obfuscation_calculate": OBFUSCATION,
    "obfuscation_finalize": OBFUSCATION,
}

# The same for options.
OPTIONS = {"mdldumpswitch": DUMPS, "mdldumpconfigpath": DUMPS, "autotune": TUNING}


def _refusal(feature: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise RuntimeError(f"pyacl does not support {feature}")

    return refuse


def install() -> None:
    for owner, calls in ((torch_npu._C, NATIVE_CALLS), (torch_npu, CALLS)):
        for name, feature in calls.items():
            if hasattr(owner, name):  # each release has only some
                setattr(owner, name, _refusal(feature))
    set_options = torch_npu._C._npu_setOption

    def set_supported_options(options: dict[str, str]) -> None:
        for name, feature in OPTIONS.items():
            if name in options:
                _refusal(feature)()
        set_options(options)

    torch_npu._C._npu_setOption = set_supported_options
