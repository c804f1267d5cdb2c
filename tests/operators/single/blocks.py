"""The blocked formats, made with PyTorch's pad, reshape and permute."""

import torch
import torch.nn.functional as F

FORMATS = {
    "NCHW": 0, "NHWC": 1, "ND": 2, "NC1HWC0": 3, "FRACTAL_Z": 4, "HWCN": 16, "NDHWC": 27,
    "FRACTAL_NZ": 29, "NCDHW": 30, "NDC1HWC0": 32, "FRACTAL_Z_3D": 33, "FRACTAL_NZ_C0_32": 51,
}  # fmt: skip

# Each has a format, a shape, a type and C0.
TENSORS = [
    ("FRACTAL_NZ", (32, 48), torch.float16, 16),
    ("FRACTAL_NZ", (2, 3, 19, 37), torch.float32, 16),
    ("FRACTAL_NZ", (35, 9), torch.float32, 8),
    ("FRACTAL_NZ", (17, 70), torch.int8, 32),
    ("FRACTAL_NZ", (5, 1), torch.int64, 16),
    ("FRACTAL_NZ", (1, 5), torch.bfloat16, 16),
    ("FRACTAL_NZ_C0_32", (3, 40), torch.float16, 32),
    ("NC1HWC0", (2, 21, 3, 5), torch.float16, 16),
    ("NC1HWC0", (2, 32, 1, 2), torch.int8, 32),
    ("NDC1HWC0", (2, 19, 2, 3, 4), torch.float32, 16),
    ("FRACTAL_Z", (18, 35, 3, 2), torch.float16, 16),
    ("FRACTAL_Z_3D", (17, 20, 2, 3, 2), torch.float32, 16),
]


def numbers(shape, dtype):
    return torch.randint(-50, 50, shape, generator=torch.Generator().manual_seed(0)).to(dtype)


def _cut(x, axis, size, filler):
    axis %= x.dim()
    padding = [0, 0] * (x.dim() - 1 - axis) + [0, -x.shape[axis] % size]
    return F.pad(x, padding, value=filler).unflatten(axis, (-1, size))


def pack(x, name, c0=16, filler=0):
    if name.startswith("FRACTAL_NZ"):
        return _cut(_cut(x, -2, 16, filler), -1, c0, filler).movedim(-2, -4).contiguous()
    x = _cut(x, 1, c0, filler).movedim(2, -1)  # [N, C1, (D,) H, W, C0]
    if name in ("NDC1HWC0", "FRACTAL_Z_3D"):
        x = x.transpose(1, 2)
    if name.startswith("FRACTAL_Z"):
        x = _cut(x.flatten(1, -2).transpose(0, 1), 1, 16, filler)
    return x.contiguous()
