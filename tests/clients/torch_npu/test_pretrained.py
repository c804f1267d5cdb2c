"""Real weights from Hugging Face. Run with `./dev test-torch-npu -m pretrained`."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

pytestmark = pytest.mark.pretrained
SAMPLE = Path(__file__).resolve().parents[3] / "samples" / "torch_npu" / "generate.py"
PROMPT = "The history of computing begins with"


def test_distilgpt2_gives_the_same_greedy_tokens():
    tokenizer = transformers.AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    prompt = tokenizer(PROMPT, return_tensors="pt")
    options = {"max_new_tokens": 32, "min_new_tokens": 32, "do_sample": False}
    expected = model.generate(**prompt, **options)
    actual = model.to("npu").generate(**prompt.to("npu"), **options)
    assert actual.tolist() == expected.tolist()

    printed = subprocess.run([sys.executable, SAMPLE, PROMPT], capture_output=True, check=True)
    assert printed.stdout.decode() == tokenizer.decode(expected[0]) + "\n"


def test_resnet50_gives_the_same_top_five():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    noise = torch.randn(2, 3, 14, 14, generator=torch.Generator().manual_seed(0))
    images = torch.nn.functional.interpolate(noise, 224, mode="bicubic")
    with torch.no_grad():
        expected = model(images).logits.topk(5)
        actual = model.to("npu")(images.to("npu")).logits.topk(5)
    assert actual.indices.tolist() == expected.indices.tolist()
    torch.testing.assert_close(actual.values.cpu(), expected.values, rtol=1e-3, atol=1e-4)
