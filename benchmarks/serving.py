"""A default `vllm serve` on pyacl, against transformers and llama.cpp on the same CPU threads."""

import argparse
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
from transformers import AutoModelForCausalLM, logging

from clients.vllm import isolation, models, servers
from harness import cpu_name, report, require, wait_until_idle

PROMPT, ANSWER, PAGE, AT_ONCE = 32, 64, 128, 16
ROUNDS = 3
LLAMA = "llama-batched-bench"
SPEED_FLOOR = 1.5
PEAK_MIB = 4096
GROWTH_MIB = 32
THREADS = int(os.environ.get("PYACL_NUM_THREADS") or torch.get_num_threads())

Tokens = list[int]

# Answers the prompts, all at once, with so many greedy tokens each.
Generate = Callable[[list[Tokens], int], object]

# The seconds that it takes, for a number of requests and of tokens.
Side = Callable[[int, int], float]

_random = random.Random(0)


def new_prompt(length: int) -> Tokens:
    """No two share a prefix that a server could remember."""
    return [_random.randrange(100, 40_000) for _ in range(length)]


class Server:
    def __init__(self, client: Any, process: Any) -> None:
        self._client, self._process = client, psutil.Process(process.pid)

    def complete(self, prompt: Tokens, count: int) -> Any:
        answer = self._client.completions.create(
            model=models.REAL,
            prompt=prompt,
            max_tokens=count,
            temperature=0,
            extra_body={"ignore_eos": True, "return_token_ids": True},
        )
        require(answer.usage.completion_tokens == count, f"{answer.usage}, for {count} tokens")
        return answer.choices[0]

    def __call__(self, prompts: list[Tokens], count: int) -> list[Any]:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(partial(self.complete, count=count), prompts))

    def mib(self) -> float:
        return total_mib([self._process, *self._process.children(recursive=True)])


def total_mib(processes: list[Any]) -> float:
    """A page that several processes share is divided among them."""
    total = 0
    for process in processes:
        try:
            total += process.memory_full_info().pss
        except psutil.Error:  # it has ended
            continue
    return total / 2**20


@contextmanager
def watching(measure: Callable[[], float], samples: list[float]) -> Iterator[None]:
    """Samples each second. That takes CPU time, so it is off while tokens are timed."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(1):
            samples.append(measure())

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            yield
        finally:
            done.set()
        watcher.result()
    samples.append(measure())


def seconds(work: Generate, requests: int, count: int) -> float:
    prompts = [new_prompt(PROMPT) for _ in range(requests)]
    wait_until_idle()
    start = time.perf_counter()
    work(prompts, count)
    return time.perf_counter() - start


def llama_seconds(program: str, model: Path, requests: int, count: int) -> float:
    """By its own clock. The prompt's pass gives the first token, and each later step another."""
    options = f"-dev none -t {THREADS} -c {requests * 256} -npp {PROMPT} -npl {requests}"
    options += f" -ntg {count - 1} --output-format jsonl"
    wait_until_idle()
    output = subprocess.run(
        [program, "-m", model, *options.split()], capture_output=True, text=True, check=False
    )
    times = re.findall(r'"t": ([\d.]+)', output.stdout + output.stderr)
    require(output.returncode == 0 and len(times) == 1, f"{program} said {output.stderr[-2000:]}")
    return float(times[0])


def generate(model: Any, prompts: list[Tokens], count: int) -> object:
    tokens = torch.tensor(prompts)
    with torch.inference_mode():
        return model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            do_sample=False,
            min_new_tokens=count,
            max_new_tokens=count,
        )


def faster_type(loaded: dict[str, Any], requests: int) -> str:
    """By an estimate from short answers, since a CPU may be many times slower in one type."""

    def estimate(name: str) -> float:
        work = partial(generate, loaded[name])
        work([new_prompt(2)] * requests, 2)
        first, more = seconds(work, requests, 1), seconds(work, requests, 17)
        return first + (more - first) * (ANSWER - 1) / 16

    return min(loaded, key=estimate)


def compare(sides: dict[str, Side], requests: int) -> None:
    """The first side is ours, and the second its rival. They take turns to go first."""
    firsts: dict[str, list[float]] = {name: [] for name in sides}
    rates: dict[str, list[float]] = {name: [] for name in sides}
    for index in range(ROUNDS):
        for name in list(sides)[:: -1 if index % 2 else 1]:
            firsts[name].append(sides[name](requests, 1))
            rates[name].append(requests * ANSWER / sides[name](requests, ANSWER))
    print(f"{requests} at once")
    for name, own in rates.items():
        print(
            f"    {name}: {statistics.median(own):.1f} tokens/s ({min(own):.1f} to {max(own):.1f}),"
            f" first token {statistics.median(firsts[name]) * 1e3:.0f} ms"
        )
    ours, theirs, *_ = rates.values()
    ratio = statistics.median(a / b for a, b in zip(ours, theirs, strict=True))
    verdict = "met" if ratio >= SPEED_FLOOR else "MISSED"
    print(f"    ratio {ratio:.2f}; target at least {SPEED_FLOOR}: {verdict}", flush=True)


def check_answers(server: Server, reference: Any) -> None:
    for requests in (1, AT_ONCE):
        prompts = [new_prompt(PROMPT) for _ in range(requests)]
        answers = [choice.token_ids for choice in server(prompts, 8)]
        gap = models.worst_gap(reference, prompts[:4], answers[:4])
        require(gap < 2 * models.NEAR, f"a token is {gap:.2f} logits below the best")


def endure(server: Server, requests: int) -> None:
    """Every fifth prompt fills a page. Those are kept as prefixes, up to 512 MiB."""
    levels = []
    for _ in range(10):
        lengths = [PAGE + 2 if i % 5 == 0 else 4 for i in range(requests // 10)]
        server([new_prompt(length) for length in lengths], 2)
        levels.append(server.mib())
    growth = levels[-1] - levels[4]
    figures = f"{' '.join(f'{level:.0f}' for level in levels)}; the second half adds {growth:.0f}"
    report(f"MiB after each tenth of {requests} requests", figures, growth, GROWTH_MIB)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench-vllm", description=__doc__)
    parser.add_argument("--llama", metavar="FOLDER", help=f"holds {LLAMA}; PATH by default")
    parser.add_argument(
        "--gguf",
        type=Path,
        default=Path("build-llama/model-F16.gguf"),
        help="the model for llama.cpp; `./dev llama convert` makes the default",
    )
    parser.add_argument("--requests", type=int, default=2000, help="over which memory is watched")
    parser.add_argument("options", nargs="*", help="for `vllm serve`, after --")
    arguments = parser.parse_args()
    arguments.program = shutil.which(LLAMA, path=arguments.llama)
    if arguments.llama and not arguments.program:
        parser.error(f"--llama is {arguments.llama}; name a folder that holds {LLAMA}")
    if arguments.program and not arguments.gguf.exists():
        parser.error(f"there is no {arguments.gguf}; run `./dev llama convert`, or give --gguf")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if not isolation.is_isolated():
        sys.exit("vLLM listens on every address; run this with ./dev bench-vllm")
    os.environ.update(isolation.VARIABLES, PYACL_NUM_THREADS=str(THREADS))
    torch.set_num_threads(THREADS)
    print(f"{cpu_name()}, {THREADS} threads; prompts of {PROMPT} tokens, answers of {ANSWER}")
    if not arguments.program:
        print(f"llama.cpp is left out: there is no {LLAMA} on PATH, and no --llama")
    logging.disable_progress_bar()
    warnings.filterwarnings("ignore", "deprecated$")  # OpenAI's client, of completions
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(VLLM_CACHE_ROOT=str(folder), VLLM_CONFIG_ROOT=str(folder))
        samples: list[float] = []
        with watching(lambda: total_mib(psutil.Process().children(recursive=True)), samples):
            start = time.perf_counter()
            serving = servers.serve(models.REAL, folder / "log", *arguments.options)
            vllm = Server(*stack.enter_context(serving))
            vllm.complete(new_prompt(PROMPT), 1)
            print(f"From launch to first answer: {time.perf_counter() - start:.0f} s", flush=True)

        loaded = {
            name: AutoModelForCausalLM.from_pretrained(models.REAL, dtype=name)
            for name in ("float32", "bfloat16")
        }
        check_answers(vllm, loaded["float32"])
        for requests in (1, AT_ONCE):
            kind = faster_type(loaded, requests)
            sides: dict[str, Side] = {
                "vLLM": partial(seconds, vllm),
                f"transformers, {kind}": partial(seconds, partial(generate, loaded[kind])),
            }
            if arguments.program:
                sides["llama.cpp, F16"] = partial(llama_seconds, arguments.program, arguments.gguf)
            compare(sides, requests)

        with watching(vllm.mib, samples):
            endure(vllm, arguments.requests)
        report("vLLM's peak memory", f"{max(samples):.0f} MiB", max(samples), PEAK_MIB)


if __name__ == "__main__":
    main()
