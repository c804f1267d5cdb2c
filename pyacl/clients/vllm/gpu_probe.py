"""Spares each step its searches for NVIDIA's library.

vLLM has PyTorch ask that library whether there is a GPU, and torch_npu puts the question each time
it looks up the current stream. PyPI's torch, being built for CUDA, then searches the disk anew.
"""

import os

import torch


def stop_repeating() -> None:
    """After a search that fails, PyTorch falls back on a count that it remembers."""
    if torch.cuda._device_count_nvml() < 0:
        os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "0"
