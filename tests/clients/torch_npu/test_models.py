"""Models from transformers on the NPU, against the same code on the CPU."""

import pytest
import torch
from small_models import batch_for, bert, beside, gpt2, llama, on_both, resnet

TOLERANCE = {"rtol": 1e-3, "atol": 1e-4}
each_model = pytest.mark.parametrize("build", [gpt2, llama, bert, resnet])


def results_and_gradients(model, batch):
    output = model(**beside(model, batch))
    output.loss.backward()
    found = {"logits": output.logits, "loss": output.loss, **dict(model.named_buffers())}
    found |= {f"gradient of {name}": value.grad for name, value in model.named_parameters()}
    return {name: value.detach().cpu() for name, value in found.items()}


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("lengths", [(23, 17, 5), (19, 19)], ids=["padded", "full"])
@pytest.mark.parametrize("build", [gpt2, llama, bert])
def test_text_model_and_its_gradients(build, lengths, attention):
    batch = batch_for(build, lengths=lengths)
    cpu, npu = on_both(build, attn_implementation=attention)
    expected = results_and_gradients(cpu, batch)
    torch.testing.assert_close(results_and_gradients(npu, batch), expected, **TOLERANCE)


def test_resnet_and_its_gradients():
    batch = batch_for(resnet)
    cpu, npu = on_both(resnet)
    expected = results_and_gradients(cpu, batch)
    torch.testing.assert_close(results_and_gradients(npu, batch), expected, **TOLERANCE)


@each_model
def test_inference(build):
    batch = batch_for(build)
    with torch.inference_mode():
        expected, actual = (m.eval()(**beside(m, batch)).logits.cpu() for m in on_both(build))
    torch.testing.assert_close(actual, expected, **TOLERANCE)


def generated(model, **options):
    """Continues prompts that are padded on the left."""
    batch = batch_for(gpt2, lengths=(9, 4))
    prompts = {name: batch[name].flip(1) for name in ("input_ids", "attention_mask")}
    options |= {"max_new_tokens": 12, "pad_token_id": 0}
    return model.eval().generate(**beside(model, prompts), **options).cpu()


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("build", [gpt2, llama])
def test_search_finds_the_same_tokens(build, beams):
    expected, actual = (generated(m, do_sample=False, num_beams=beams) for m in on_both(build))
    assert torch.equal(actual, expected)


def test_sampling_follows_the_seed():
    _, model = on_both(gpt2)

    def sampled(seed):
        torch.manual_seed(seed)
        return generated(model, do_sample=True, top_k=50, top_p=0.9, repetition_penalty=1.2)

    assert torch.equal(sampled(1), sampled(1))
    assert not torch.equal(sampled(1), sampled(2))
