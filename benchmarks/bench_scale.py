"""What many live allocations and long lists cost, in the calling thread's CPU time."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import report
from pyacl import api
from pyacl._toolkit import PREFIX, environment

# Each gives the stride and offset of member i of n, which has four elements.
LAYOUTS: dict[str, Callable[[int, int], tuple[int, int]]] = {
    "side by side": lambda i, n: (1, 4 * i),
    "columns of a matrix": lambda i, n: (n, i),
}


def among_allocations() -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("scale.c"), f"{folder}/scale"
        flags = ["-O2", f"-I{PREFIX}/include", f"-L{PREFIX}/lib64", "-o", program]
        subprocess.run(["cc", source, *flags, "-lopapi", "-lnnopbase", "-lascendcl"], check=True)
        env = dict(os.environ) | environment(os.environ)
        few, many = (
            map(float, subprocess.check_output([program, live], env=env).split())
            for live in ("10", "100000")
        )
    jobs = {"A launch": 1.1, "A launch on any of them": 4, "aclrtMalloc": 1.5, "aclrtFree": 1.5}
    for (job, at_most), before, after in zip(jobs.items(), few, many, strict=True):
        figures = f"{before:.0f} ns, then {after:.0f} ns, ratio {after / before:.2f}"
        report(f"{job}, among 10 allocations and then 100,000", figures, after / before, at_most)


def planning_seconds(name: str, layout: str, n: int) -> float:
    source, target = (api.aclrtMalloc(16 * n, api.ACL_MEM_MALLOC_HUGE_FIRST) for _ in range(2))

    def view(data: int, shape: list[int], strides: list[int] | None, offset: int = 0) -> int:
        return api.aclCreateTensor(
            shape, api.ACL_FLOAT, strides, offset, api.ACL_FORMAT_ND, [4 * n], data
        )

    places = [LAYOUTS[layout](i, n) for i in range(n)]
    inputs, outputs = (
        api.aclCreateTensorList([view(data, [4], [stride], offset) for stride, offset in places])
        for data in (source, target)
    )
    joined = view(target, [4 * n] if name == "Cat" else [n, 4], None)
    arguments = (inputs, outputs) if name == "ForeachSqrt" else (inputs, 0, joined)
    times = []
    for _ in range(7):
        start = time.thread_time()
        _, executor = getattr(api, f"aclnn{name}GetWorkspaceSize")(*arguments)
        times.append(time.thread_time() - start)
        api.aclDestroyAclOpExecutor(executor)
    api.aclDestroyTensor(joined)
    for members, data in (inputs, source), (outputs, target):
        api.aclDestroyTensorList(members)
        api.aclrtFree(data)
    return min(times)


def main() -> None:
    among_allocations()
    for name in ("ForeachSqrt", "Cat", "Stack"):
        for layout in LAYOUTS:
            short, long = (planning_seconds(name, layout, n) for n in (1000, 10_000))
            figures = f"{short * 1e3:.2f} ms, then {long * 1e3:.2f} ms, ratio {long / short:.1f}"
            report(f"Planning {name}, 1,000 and then 10,000 {layout}", figures, long / short, 20)
