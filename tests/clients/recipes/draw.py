"""Runs the sample text_to_image.py for each case in one process: draw.py DEVICE."""

import sys
from pathlib import Path

SCHEDULERS = [
    "DDIMScheduler",
    "DDPMScheduler",
    "DEISMultistepScheduler",
    "DPMSolverMultistepScheduler",
    "DPMSolverSinglestepScheduler",
    "EulerAncestralDiscreteScheduler",
    "EulerDiscreteScheduler",
    "HeunDiscreteScheduler",
    "KDPM2DiscreteScheduler",
    "LCMScheduler",
    "LMSDiscreteScheduler",
    "PNDMScheduler",
    "UniPCMultistepScheduler",
]

# The model, the type, the options for both devices, and those for npu alone.
CASES = {
    **{name: ("stable-diffusion", "float32", ["--scheduler", name], []) for name in SCHEDULERS},
    "unet-float16": ("stable-diffusion", "float16", [], []),
    "unet-fused": ("stable-diffusion", "float16", [], ["--fused-attention"]),
    "unet-bfloat16": ("stable-diffusion", "bfloat16", [], ["--fused-attention"]),
    "unet-offload": ("stable-diffusion", "float32", [], ["--offload"]),
    "flux": ("flux", "float32", [], []),
    "flux-fused": ("flux", "bfloat16", [], ["--fused-attention"]),
}

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3] / "samples/recipes"))
    import text_to_image

    device = sys.argv[1]
    Path(device).mkdir()
    for name, (model, dtype, options, npu_options) in CASES.items():
        print(name, flush=True)
        text_to_image.main(
            [
                *(model, "a red fox", "--device", device, "--dtype", dtype, *options),
                *(npu_options if device == "npu" else []),
                *("--output", f"{device}/{name}.png"),
            ]
        )
