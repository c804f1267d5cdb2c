"""Continues a text with distilgpt2 on the NPU: pyacl run python generate.py "Once upon a time"

It needs torch, torch-npu and transformers, and downloads 350 MB of weights on its first run.
"""

import sys

import torch_npu  # noqa: F401
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"

tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL).to("npu")
prompt = tokenizer(" ".join(sys.argv[1:]) or "Once upon a time", return_tensors="pt").to("npu")
tokens = model.generate(**prompt, max_new_tokens=32, do_sample=False)
print(tokenizer.decode(tokens[0]))
