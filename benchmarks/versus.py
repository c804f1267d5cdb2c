"""The same PyTorch calls on `npu` and on `cpu`, in turns and on equal threads."""

import argparse
import ctypes
import math
import re
import statistics
from pathlib import Path
from typing import Any

import torch
import torch_npu

import growth
import limits
from atb_rows import atb_operations
from attention_rows import fused_attention
from cache_rows import fused_caches
from harness import Timer, cpu_name, median_round, require, take_turns, timer
from loss_rows import fused_losses
from model_rows import whole_models
from product_rows import fused_products
from quantization_rows import quantizations
from routing_rows import token_routing
from sparse_rows import sparse_attention
from standard_rows import less_usual
from torch_rows import ROWS, Call, Row
from torch_table import Result, chart, mean_speedup, page
from vision_rows import vision_rows

DOCS = Path(__file__).resolve().parent.parent / "docs"


def runtime_settings() -> tuple[str, int]:
    library = ctypes.CDLL("libascendcl.so")
    isa, threads = ctypes.c_char_p(), ctypes.c_uint32()
    status = library.pyaclGetIsa(ctypes.byref(isa))
    require(status == library.pyaclGetThreadCount(ctypes.byref(threads)) == 0, "the settings")
    return (isa.value or b"").decode(), threads.value


def flat(result: Any) -> Any:
    members = result if isinstance(result, list | tuple) else [result]
    return torch.cat([torch.as_tensor(m).detach().cpu().float().flatten() for m in members])


def on_device(call: Call) -> Timer:
    """The calls are queued as a program's are, and the wait for the last one counts."""
    queue, wait = timer(call), timer(torch_npu.npu.synchronize)
    return lambda count: queue(count) + wait(1)


def measure(row: Row, machine: dict[str, float], rounds: int) -> Result:
    ours, theirs = row.prepare("npu"), (row.substitute or row.prepare)("cpu")
    got, wanted = flat(ours()), flat(theirs())
    require((got - wanted).abs().max() <= row.tolerance * wanted.abs().max(), row.name)
    our_times, their_times = take_turns(on_device(ours), timer(theirs), rounds)
    low, _, high = statistics.quantiles(b / a for a, b in zip(our_times, their_times, strict=True))
    seconds, their_seconds = median_round(our_times, their_times)
    share = f"{row.work / seconds / machine[row.limit]:.0%} of {row.limit}" if row.limit else ""
    return Result(row.name, seconds, their_seconds, low, high, row.floor, share, not row.substitute)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev versus", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only rows whose names match it")
    parser.add_argument("--rounds", type=int, choices=range(2, 100), default=7, metavar="N")
    parser.add_argument("--write", action="store_true", help="rewrite the page and chart in docs/")
    parser.add_argument("--models", action="store_true", help="only the table of whole models")
    arguments = parser.parse_args()
    models = list(whole_models())
    others = [
        *ROWS,
        *fused_products(),
        *fused_attention(),
        *sparse_attention(),
        *atb_operations(),
        *fused_caches(),
        *token_routing(),
        *quantizations(),
        *fused_losses(),
        *vision_rows(),
        *less_usual(),
    ]
    every = models if arguments.models else [*models, *others]
    rows = [row for row in every if re.search(arguments.pattern, row.name, re.IGNORECASE)]
    if not rows or (arguments.write and len(rows) < len(models) + len(others)):
        parser.error("the pattern must match a row, and --write takes all of them")

    isa, threads = runtime_settings()
    torch.set_num_threads(threads)
    machine = limits.measure(isa, threads)
    setting = (
        f"{cpu_name()}, {threads} threads; pyacl on {isa}, PyTorch {torch.__version__} on "
        f"{torch.backends.cpu.get_cpu_capability()}. Limits: {machine['fma'] / 1e9:.0f} GFLOP/s "
        f"of FMA; from memory, {machine['copy'] / 1e9:.1f} GB/s copying and "
        f"{machine['read'] / 1e9:.1f} GB/s reading."
    )
    print(setting, flush=True)
    results = []
    for number, row in enumerate(rows, 1):
        print(f"[{number}/{len(rows)}] ", end="", flush=True)
        results.append(measure(row, machine, arguments.rounds))
        print(" | ".join(results[-1].cells()), flush=True)
        torch_npu.npu.empty_cache()
    mean = mean_speedup(results) if any(r.counts_in_mean for r in results) else math.nan
    print(f"Geometric mean {mean:.2f}")
    closing = [] if arguments.pattern or arguments.models else growth.lines(on_device)
    if arguments.write:
        text = "\n".join(
            [page(isa, setting, results[: len(models)], results[len(models) :]), *closing, ""]
        )
        (DOCS / f"versus-{isa}.md").write_text(text, encoding="utf-8")
        (DOCS / f"versus-{isa}.svg").write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
