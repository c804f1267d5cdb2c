"""More architectures from transformers, across text, vision and audio, against the CPU."""

import pytest
import torch
import transformers
from small_models import SIZES, VOCABULARY, batch_for, bert, on_both
from test_models import TOLERANCE


def text():
    return batch_for(bert)


def translation():
    return text() | {"labels": torch.randint(3, VOCABULARY, (3, 9))}


def images():
    return {"pixel_values": torch.randn(3, 3, 32, 32), "labels": torch.tensor([0, 1, 1])}


def segmentation():
    return images() | {"labels": torch.randint(2, (3, 32, 32))}


def spectra():
    return {"input_features": torch.randn(2, 16, 40), "labels": torch.randint(3, 200, (2, 7))}


def waves():
    return {"input_values": torch.randn(2, 800), "labels": torch.tensor([0, 1])}


def transcripts():
    return waves() | {"labels": torch.randint(1, VOCABULARY, (2, 5))}


GROUPED = SIZES | {"num_key_value_heads": 2, "head_dim": 16}
TWO_SIDED = {"vocab_size": VOCABULARY, "d_model": 32} | {
    f"{side}_{name}": value
    for side in ("encoder", "decoder")
    for name, value in [("layers", 1), ("attention_heads", 2), ("ffn_dim", 48)]
}
WAVES = SIZES | {"conv_dim": (16, 16), "conv_stride": (5, 2), "conv_kernel": (10, 3)}
WAVES |= {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
SPECIAL_TOKENS = {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")}

ARCHITECTURES = {
    "T5ForConditionalGeneration": (
        translation,
        {"vocab_size": VOCABULARY, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2}
        | SPECIAL_TOKENS,
    ),
    "BartForConditionalGeneration": (translation, TWO_SIDED),
    "Qwen3ForCausalLM": (text, GROUPED),
    "MistralForCausalLM": (text, GROUPED | {"sliding_window": 8}),
    "GPTNeoXForCausalLM": (text, SIZES),
    "BloomForCausalLM": (text, {"vocab_size": VOCABULARY, "hidden_size": 32, "n_head": 4}),
    "DebertaV2ForMaskedLM": (text, SIZES | {"relative_attention": True, "pos_att_type": "p2c|c2p"}),
    "ViTForImageClassification": (images, SIZES | {"image_size": 32, "patch_size": 8}),
    "SwinForImageClassification": (
        images,
        {
            "image_size": 32,
            "embed_dim": 16,
            "depths": [2, 1],
            "num_heads": [2, 2],
            "window_size": 4,
        },
    ),
    "ConvNextForImageClassification": (
        images,
        {
            "num_stages": 2,
            "hidden_sizes": [16, 32],
            "depths": [1, 1],
            "layer_scale_init_value": 1.0,
        },
    ),
    "SegformerForSemanticSegmentation": (
        segmentation,
        {"hidden_sizes": [8, 16, 40, 32], "depths": [1] * 4, "decoder_hidden_size": 16},
    ),
    "WhisperForConditionalGeneration": (
        spectra,
        TWO_SIDED | SPECIAL_TOKENS | {"num_mel_bins": 16, "max_source_positions": 20},
    ),
    "HubertForSequenceClassification": (waves, WAVES),
    "Wav2Vec2ForCTC": (transcripts, WAVES),
}


def loss_and_gradients(model, batch):
    """In evaluation mode, which turns off every kind of dropout."""
    loss = model.eval()(**{name: value.to(model.device) for name, value in batch.items()}).loss
    loss.backward()
    gradients = {name: p.grad.cpu() for name, p in model.named_parameters() if p.grad is not None}
    assert gradients
    return gradients | {"loss": loss.detach().cpu()}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_loss_and_gradients(name):
    make_batch, options = ARCHITECTURES[name]
    kind = getattr(transformers, name)
    cpu, npu = on_both(lambda: kind(kind.config_class(**options)))
    batch = make_batch()
    expected = loss_and_gradients(cpu, batch)
    torch.testing.assert_close(loss_and_gradients(npu, batch), expected, **TOLERANCE)
