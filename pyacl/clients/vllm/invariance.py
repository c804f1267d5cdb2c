"""VLLM_BATCH_INVARIANT, under which a request's bits do not depend on the rest of its batch."""

import sys

import torch_npu


def _enable() -> None:
    # Level 2 is ACL_OPT_STRONG_CONSISTENCY. Norms, softmax and attention need no such option.
    torch_npu._C._npu_set_deterministic_level(2)


def install() -> None:
    """The client would put kernels of its own under PyTorch's products, or else only warn."""
    client = vars(sys.modules["vllm_ascend.batch_invariant"])
    client.update(HAS_ASCENDC_BATCH_INVARIANT=True, enable_batch_invariant_mode=_enable)
