"""transformers' flash_attention_2, against its plain attention on the CPU."""

import pytest
import torch
import transformers

CURE = pytest.mark.cure("flash-attention-window")
SIZES = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}


def on_both(kind, config):
    torch.manual_seed(0)
    cpu = kind.from_config(config(), attn_implementation="eager").half().float().eval()
    npu = kind.from_config(config(), attn_implementation="flash_attention_2", dtype=torch.half)
    npu.load_state_dict(cpu.state_dict())
    return cpu, npu.npu().eval()


def mistral(window):
    return lambda: transformers.MistralConfig(
        **SIZES,
        num_attention_heads=4,
        num_key_value_heads=2,
        sliding_window=window,
        initializer_range=0.2,
    )


def modern_bert():
    tokens = dict.fromkeys((f"{name}_token_id" for name in ("pad", "bos", "eos", "cls", "sep")), 0)
    return transformers.ModernBertConfig(
        **SIZES, **tokens, num_attention_heads=4, local_attention=4, initializer_range=0.2
    )


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(
    "config",
    [
        pytest.param(mistral(4), marks=CURE, id="window"),
        pytest.param(mistral(11), marks=CURE, id="hides-one-key"),
        pytest.param(mistral(12), id="hides-none"),
        pytest.param(mistral(None), id="no-window"),
        pytest.param(modern_bert, marks=CURE, id="both-sides"),
    ],
)
def test_outputs_and_gradients(config, padding):
    models = on_both(transformers.AutoModel, config)
    tokens, mask = torch.randint(1, 50, (2, 12)), torch.ones(2, 12, dtype=torch.long)
    mask[1, 12 - padding :] = 0
    weights = torch.randn(2, 12, 32) * mask[..., None]
    results = []
    for model in models:
        output = model(tokens.to(model.device), mask.to(model.device)).last_hidden_state
        output = output.cpu().float() * weights
        output.sum().backward()
        grad = model.get_input_embeddings().weight.grad.cpu().float()
        results.append((output, grad))
    for expected, actual in zip(*results, strict=True):
        assert (actual - expected).abs().max() < 0.01 * expected.abs().max()


@CURE
def test_sinks_are_refused():
    from transformers.integrations.npu_flash_attention import npu_flash_attn_func

    q = torch.ones(1, 3, 2, 8).half().npu()
    with pytest.raises(ValueError, match="attention sinks"):
        npu_flash_attn_func(q, q, q, s_aux=torch.ones(2).npu())
