"""Times each call of sweep_calls.txt and its gradient on `npu` and on `cpu`, on one thread.

Prints those that take over twice as long, and the operators that no call reached.
"""

import argparse
import os
import re
import sys
import time
import tomllib
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import torch
import torch_npu

from pyacl._progress import Progress

HERE = Path(__file__).resolve().parent
LINES = [
    line
    for line in (HERE / "sweep_calls.txt").read_text().splitlines()
    if line and not line.startswith("#")
]
DEFINITION = re.compile(r"(\w+) = (.*)")
OPERANDS = {match[1]: match[2] for match in map(DEFINITION.match, LINES) if match}
CALLS = [line for line in LINES if not DEFINITION.match(line)]
MODULES = {
    "T": torch,
    "F": torch.nn.functional,
    "L": torch.linalg,
    "A": torch.ops.aten,
    "N": torch_npu,
}
DTYPES = ["float32", "float16", "bfloat16", "float64"]
LIMIT = 2
ROUNDS = 5
LEAST_SECONDS = 1e-4  # a shorter call counts as this long: the wheel and the trace take as much

Call = Callable[[], Any]


@cache
def operand(name: str) -> Any:
    torch.manual_seed(list(OPERANDS).index(name))
    return eval(OPERANDS[name], dict(MODULES))


def tensors_of(result: Any) -> list[Any]:
    members = result if isinstance(result, list | tuple) else [result]
    return [member for member in members if isinstance(member, torch.Tensor)]


def forms(text: str, device: str, dtype: Any) -> Iterator[Call]:
    """The call, and then its gradient if it has one."""
    code = compile(text, "sweep_calls.txt", "eval")
    given = {name: operand(name) for name in code.co_names if name in OPERANDS}
    given = {
        name: x.to(dtype if x.dtype == torch.float32 else x.dtype).to(device, copy=True)
        for name, x in given.items()
    }
    call = partial(eval, code, MODULES | given | {"device": device})
    yield call
    inputs = [x.requires_grad_() for n, x in given.items() if x.is_floating_point() and n.islower()]
    results = [x for x in tensors_of(call()) if x.requires_grad][:1]
    if results:
        grad = torch.randn(results[0].shape, generator=torch.Generator().manual_seed(1 << 20))
        grad = grad.to(results[0].dtype).to(device)
        yield partial(
            torch.autograd.grad, results, inputs, grad, retain_graph=True, allow_unused=True
        )


def agree(ours: Any, theirs: Any) -> bool:
    """Of the first result, to a hundredth of its norm."""
    for pair in zip(tensors_of(ours)[:1], tensors_of(theirs), strict=False):
        got, wanted = (x.detach().cpu().to(torch.cdouble).nan_to_num() for x in pair)
        return got.shape == wanted.shape and bool((got - wanted).norm() <= wanted.norm() / 100)
    return bool(ours == theirs)


def least_times(ours: Call, theirs: Call) -> tuple[float, float]:
    """The lesser of two bounds. Elapsed time includes other programs' turns on a busy machine, and
    on an idle one CPU time includes a thread that spins while it waits for the stream's."""

    def seconds(call: Call) -> float:
        start, used = time.perf_counter(), time.process_time()
        call()
        torch_npu.npu.synchronize()
        return min(time.perf_counter() - start, time.process_time() - used)

    rounds = [[min(seconds(side), seconds(side)) for side in (ours, theirs)]]
    while len(rounds) < ROUNDS and rounds[-1][0] > 1.5 * rounds[-1][1]:
        rounds.append([min(seconds(side), seconds(side)) for side in (ours, theirs)])
    return min(times[0] for times in rounds), min(times[1] for times in rounds)


def launched(trace: IO[str]) -> set[str]:
    """The operators in the trace since the last look."""
    torch_npu.npu.synchronize()
    return set(re.findall(r'"name":"(?:aclnn|acl|asd)?(\w+)"[^{]*"cat":"operator"', trace.read()))


def unreached(reached: set[str]) -> list[str]:
    """An in-place, scalar or foreach form counts for its base."""
    specs: dict[str, Any] = {}
    for path in (HERE.parent / "libacl" / "ops").glob("*/spec.toml"):
        entries = tomllib.loads(path.read_text())
        specs |= {name: entry for name, entry in entries.items() if isinstance(entry, dict)}
    bases = reached | {name.removeprefix("Inplace") for name in reached}
    return sorted(name for name, spec in specs.items() if not bases & {name, spec.get("scalar")})


def sweep(
    calls: list[str], dtype: Any, shown: float, trace: IO[str], progress: Progress
) -> tuple[set[str], int]:
    """Gives the operators that were reached, and the number of slow or wrong calls."""
    reached, faults = set[str](), 0
    for line in progress.count(calls, len(calls)):
        text, _, their_text = line.removeprefix("~").partition(" against ")
        sides = forms(text, "npu", dtype), forms(their_text or text, "cpu", dtype)
        for form in (text, f"gradient of {text}"):
            try:
                ours, theirs = next(sides[0]), next(sides[1])
                launched(trace)
                got = ours()
                names = launched(trace)
                is_right = agree(got, theirs()) or line.startswith("~") or dtype.itemsize < 4
            except StopIteration:
                break
            except RuntimeError as error:
                progress.say(f"not run: {form}: {str(error).strip().splitlines()[0][:160]}")
                break
            if not names:  # a view, or the wheel ran it on the CPU
                continue
            our_time, their_time = least_times(ours, theirs)
            reached |= names
            ratio = our_time / max(their_time, LEAST_SECONDS)
            faults += ratio > LIMIT or not is_right
            if ratio > shown or not is_right:
                times = f"{ratio:5.1f} {our_time * 1e3:7.2f} {their_time * 1e3:7.2f}"
                verdict = "" if is_right else " DIFFERS"
                progress.say(f"{times}  {form}{verdict}  [{' '.join(sorted(names))}]")
    return reached, faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev sweep", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only calls that match it")
    parser.add_argument("--over", type=float, default=LIMIT, help="print ratios above this")
    parser.add_argument("--dtype", choices=DTYPES, default="float32")
    arguments = parser.parse_args()
    calls = [line for line in CALLS if re.search(arguments.pattern, line)]
    if not calls:
        parser.error("the pattern must match a call")

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print("ratio  npu ms  cpu ms  call  [operators]")
    with Path(os.environ["PYACL_TRACE"]).open() as trace, Progress("Timing") as progress:
        dtype = getattr(torch, arguments.dtype)
        reached, faults = sweep(calls, dtype, arguments.over, trace, progress)
    print(f"{len(calls)} calls reached {len(reached)} operators; {faults} were slow or differed.")
    if not arguments.pattern:
        print("Not reached:", *unreached(reached))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
