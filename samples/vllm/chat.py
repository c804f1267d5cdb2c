"""Streams an answer from a model that vLLM serves on pyacl.

    pyacl vllm-env vllm-env
    pyacl run vllm-env/bin/vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --host 127.0.0.1

Once that says "Application startup complete", in another terminal:

    vllm-env/bin/python chat.py [URL]
"""

import sys

from openai import OpenAI


def main(url: str = "http://127.0.0.1:8000/v1") -> None:
    client = OpenAI(base_url=url, api_key="none")
    for chunk in client.chat.completions.create(
        model=client.models.list().data[0].id,
        messages=[{"role": "user", "content": "What is the capital of France?"}],
        temperature=0,
        max_tokens=40,
        stream=True,
    ):
        print(chunk.choices[0].delta.content or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main(*sys.argv[1:])
