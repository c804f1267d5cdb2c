"""Writes two tiny diffusers pipelines with seeded weights: stable-diffusion/ and flux/."""

import diffusers
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

WIDTH = 32


def clip() -> dict[str, object]:
    letters = sorted(ByteLevel.alphabet())
    tokens = [
        *letters,
        *(letter + "</w>" for letter in letters),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    vocab = {token: number for number, token in enumerate(tokens)}
    tokenizer = transformers.CLIPTokenizer(vocab=vocab, merges=[], model_max_length=32)
    config = transformers.CLIPTextConfig(
        vocab_size=len(tokens),
        hidden_size=WIDTH,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return {"tokenizer": tokenizer, "text_encoder": transformers.CLIPTextModel(config)}


def t5() -> dict[str, object]:
    tokens = ["<pad>", "</s>", "<unk>", *"\N{LOWER ONE EIGHTH BLOCK}abcdefghijklmnopqrstuvwxyz"]
    tokenizer = transformers.T5Tokenizer(vocab=[(token, 0.0) for token in tokens], extra_ids=0)
    config = transformers.T5Config(
        vocab_size=len(tokens),
        d_model=WIDTH,
        d_ff=64,
        d_kv=16,
        num_layers=2,
        num_heads=2,
        feed_forward_proj="gated-gelu",
    )
    return {"tokenizer_2": tokenizer, "text_encoder_2": transformers.T5EncoderModel(config)}


def vae() -> object:
    return diffusers.AutoencoderKL(
        block_out_channels=(16, 32),
        down_block_types=["DownEncoderBlock2D"] * 2,
        up_block_types=["UpDecoderBlock2D"] * 2,
        norm_num_groups=8,
        shift_factor=0.1,
    )


def write_stable_diffusion() -> None:
    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        block_out_channels=(32, 64),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        cross_attention_dim=WIDTH,
        attention_head_dim=4,
        norm_num_groups=8,
    )
    scheduler = diffusers.PNDMScheduler(
        beta_schedule="scaled_linear",
        beta_start=0.00085,
        beta_end=0.012,
        skip_prk_steps=True,
        steps_offset=1,
    )
    unused = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    diffusers.StableDiffusionPipeline(
        unet=unet, vae=vae(), scheduler=scheduler, **clip(), **unused
    ).save_pretrained("stable-diffusion")


def write_flux() -> None:
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        num_attention_heads=2,
        attention_head_dim=16,
        axes_dims_rope=(4, 6, 6),
        joint_attention_dim=WIDTH,
        pooled_projection_dim=WIDTH,
        guidance_embeds=True,
    )
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
    diffusers.FluxPipeline(
        transformer=transformer, vae=vae(), scheduler=scheduler, **clip(), **t5()
    ).save_pretrained("flux")


if __name__ == "__main__":
    torch.manual_seed(0)
    write_stable_diffusion()
    write_flux()
