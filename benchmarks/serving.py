"""A default `vllm serve` on pyacl, against transformers and llama.cpp on the same CPU threads."""

import argparse
import os
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
from clients.vllm import isolation, models, servers
from transformers import AutoModelForCausalLM

from harness import cpu_name, report, require, wait_until_idle

PROMPT, ANSWER, PAGE, AT_ONCE = 32, 64, 128, 16
ROUNDS = 3
SPEED_FLOOR = 1.5
PEAK_MIB = 4096
GROWTH_MIB = 32
THREADS = int(os.environ.get("PYACL_NUM_THREADS") or torch.get_num_threads())

Tokens = list[int]

# Answers the prompts, all at once, with so many greedy tokens each.
Side = Callable[[list[Tokens], int], object]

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


def launch(stack: ExitStack, name: str, starting: Any) -> Server:
    start = time.perf_counter()
    server = Server(*stack.enter_context(starting))
    server.complete(new_prompt(PROMPT), 1)
    print(f"{name}: from launch to first answer {time.perf_counter() - start:.1f} s", flush=True)
    return server


def seconds(side: Side, requests: int, count: int) -> float:
    prompts = [new_prompt(PROMPT) for _ in range(requests)]
    wait_until_idle()
    start = time.perf_counter()
    side(prompts, count)
    return time.perf_counter() - start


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
        side = partial(generate, loaded[name])
        side([new_prompt(2)] * requests, 2)
        first, more = seconds(side, requests, 1), seconds(side, requests, 9)
        return first + (more - first) * (ANSWER - 1) / 8

    return min(loaded, key=estimate)


def compare(sides: dict[str, Side], requests: int) -> None:
    """The first side is ours, and the second its rival. They take turns to go first."""
    firsts: dict[str, list[float]] = {name: [] for name in sides}
    rates: dict[str, list[float]] = {name: [] for name in sides}
    for index in range(ROUNDS):
        for name in list(sides)[:: -1 if index % 2 else 1]:
            firsts[name].append(seconds(sides[name], requests, 1))
            rates[name].append(requests * ANSWER / seconds(sides[name], requests, ANSWER))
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
    parser.add_argument("--llama", metavar="FOLDER", help="holds llama-server; PATH by default")
    parser.add_argument(
        "--gguf",
        type=Path,
        default=Path("build-llama/model-F16.gguf"),
        help="the model for llama.cpp; `./dev llama convert` makes the default",
    )
    parser.add_argument("--requests", type=int, default=2000, help="over which memory is watched")
    parser.add_argument("options", nargs="*", help="for `vllm serve`, after --")
    arguments = parser.parse_args()
    arguments.llama_server = shutil.which("llama-server", path=arguments.llama)
    if arguments.llama and not arguments.llama_server:
        parser.error(f"--llama is {arguments.llama}; name a folder that holds llama-server")
    if arguments.llama_server and not arguments.gguf.exists():
        parser.error(f"there is no {arguments.gguf}; run `./dev llama convert`, or give --gguf")
    return arguments


def llama_command(arguments: argparse.Namespace) -> list[object]:
    """Without its store of old prompts in RAM, which distinct prompts would only fill."""
    options = f"-dev none -t {THREADS} -np {AT_ONCE} -c {AT_ONCE * 256} --cache-ram 0"
    return [arguments.llama_server, "-m", arguments.gguf, *options.split()]


def main() -> None:
    arguments = parse_arguments()
    if not isolation.is_isolated():
        sys.exit("vLLM listens on every address; run this with ./dev bench-vllm")
    os.environ.update(isolation.VARIABLES, PYACL_NUM_THREADS=str(THREADS))
    torch.set_num_threads(THREADS)
    print(f"{cpu_name()}, {THREADS} threads; prompts of {PROMPT} tokens, answers of {ANSWER}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(VLLM_CACHE_ROOT=str(folder), VLLM_CONFIG_ROOT=str(folder))
        samples: list[float] = []
        with watching(lambda: total_mib(psutil.Process().children(recursive=True)), samples):
            vllm = launch(
                stack, "vLLM", servers.serve(models.REAL, folder / "vllm", *arguments.options)
            )
        beside: dict[str, Server] = {}
        if arguments.llama_server:
            starting = servers.start(llama_command(arguments), folder / "llama")
            beside["llama.cpp, F16"] = launch(stack, "llama.cpp", starting)
        else:
            print("llama.cpp is left out: there is no llama-server on PATH, and no --llama")

        loaded = {
            name: AutoModelForCausalLM.from_pretrained(models.REAL, dtype=name)
            for name in ("float32", "bfloat16")
        }
        check_answers(vllm, loaded["float32"])
        for requests in (1, AT_ONCE):
            kind = faster_type(loaded, requests)
            rival = partial(generate, loaded[kind])
            compare({"vLLM": vllm, f"transformers, {kind}": rival, **beside}, requests)
        for name, server in beside.items():
            print(f"{name}: {server.mib():.0f} MiB")

        with watching(vllm.mib, samples):
            endure(vllm, arguments.requests)
        report("vLLM's peak memory", f"{max(samples):.0f} MiB", max(samples), PEAK_MIB)


if __name__ == "__main__":
    main()
