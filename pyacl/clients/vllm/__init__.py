"""Stand-ins for vllm-ascend's device code. docs/vllm.md lists them.

The toolkit holds this package as `pyacl_vllm`. vLLM reaches a device only through torch_npu, so
that wheel's loader starts it, whatever VLLM_PLUGINS says. It imports nothing more until the program
imports vLLM, and then only the standard library, the clients and `pyacl_torch_npu`.
"""

import importlib
from collections.abc import Callable
from functools import partial

AfterImport = Callable[[str, Callable[[], None]], None]

# A client's module, and the function that is called as soon as it has been imported.
_HOOKS = {
    "vllm.triton_utils.importing": "triton.take_over",
    "vllm.v1.core.sched.scheduler": "page_reuse.install",
    "vllm_ascend": "extension.provide",
    "vllm_ascend.utils": "extension.hide_compiled_operators",
    "vllm_ascend.batch_invariant": "invariance.install",
    "vllm_ascend.device_allocator.camem": "sleep.install",
    "vllm_ascend.logger": "releases.name_untried",
    "vllm_ascend.ops.triton.triton_utils": "triton.count_cores",
    "vllm_ascend.ops.rotary_embedding": "triton.launch_rope",
    "vllm_ascend.ops": "triton.register_operators",
    "vllm_ascend.lora.punica_npu": "cures.give_each_row_its_adapter",
    "vllm_ascend.patch.worker.patch_cudagraph": "cures.share_graphs_with_lora",
    "vllm_ascend.sample.rejection_sampler": "triton.penalise_each_draft",
    "vllm_ascend.sample.sampler": "cures.keep_noise_until_used",
    "vllm_ascend.worker.model_runner_v1": "cures.mend_sampling",
    "vllm_ascend.compilation.acl_graph": "gpu_probe.stop_repeating",
    "vllm_ascend.quantization.methods.w8a8_static": "cures.zero_absent_input_offsets",
}


def _call(hook: str) -> None:
    module, function = hook.split(".")
    getattr(importlib.import_module(f"{__name__}.{module}"), function)()


def start(after_import: AfterImport) -> None:
    for module, hook in _HOOKS.items():
        after_import(module, partial(_call, hook))
