"""Draws a prompt with a diffusers pipeline."""

import argparse

import diffusers
import torch


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder, or a name on Hugging Face")
    parser.add_argument("prompt")
    parser.add_argument("--device", default="npu")
    parser.add_argument("--dtype", default="float16", choices=["float16", "bfloat16", "float32"])
    parser.add_argument("--scheduler", help="a class of diffusers, such as DDIMScheduler")
    parser.add_argument("--fused-attention", action="store_true", help="use npu_fusion_attention")
    parser.add_argument("--offload", action="store_true", help="keep idle models on the CPU")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--size", type=int, default=32)
    parser.add_argument("--output", default="image.png")
    options = parser.parse_args(arguments)

    dtype = getattr(torch, options.dtype)
    pipeline = diffusers.DiffusionPipeline.from_pretrained(options.model, dtype=dtype)
    if options.scheduler:
        scheduler = getattr(diffusers, options.scheduler)
        pipeline.scheduler = scheduler.from_config(pipeline.scheduler.config)
    if options.offload:
        pipeline.enable_model_cpu_offload(device=options.device)
    else:
        pipeline.to(options.device)
    if options.fused_attention:
        denoiser = pipeline.components.get("unet") or pipeline.transformer
        denoiser.enable_npu_flash_attention()

    result = pipeline(
        options.prompt,
        height=options.size,
        width=options.size,
        num_inference_steps=options.steps,
        generator=torch.Generator("cpu").manual_seed(0),  # the same noise for every device
    )
    result.images[0].save(options.output)


if __name__ == "__main__":
    main()
