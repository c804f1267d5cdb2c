"""What the runtime adds to a small operator: AddCustom from C, against a bare loop."""

import ctypes
import subprocess
import tempfile
import time
from ctypes import c_long, c_void_p
from pathlib import Path

from add_job import AddJob
from harness import compare, require
from pyacl._toolkit import PREFIX


def build() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(__file__).with_name("launch.c"), f"{folder}/launch.so"
        flags = ["-O3", "-march=native", "-shared", "-fPIC", f"-I{PREFIX}/include"]
        libraries = [f"-L{PREFIX}/lib64", f"-Wl,-rpath,{PREFIX}/lib64", "-lopapi", "-lascendcl"]
        subprocess.run(["cc", *flags, source, *libraries, "-o", output], check=True)
        return ctypes.CDLL(output)


def main() -> None:
    library = build()
    with AddJob(8, 2048) as job:

        def launch(times: int) -> float:
            start = time.perf_counter()
            status = library.launch(c_long(times), *map(c_void_p, [*job.tensors, job.stream]))
            require(status == 0, f"status {status} from a launch")
            return time.perf_counter() - start

        def bare_loop(times: int) -> float:
            start = time.perf_counter()
            library.bare_loop(c_long(times), *map(c_void_p, job.addresses), c_long(job.x.size))
            return time.perf_counter() - start

        for side in (launch, bare_loop):
            side(1)
            job.check_and_clear()
        title = "AddCustom from C, 8 x 2048 float32: plan, execute, synchronise"
        compare(title, launch, bare_loop, rival="-O3 -march=native loop", at_most=1.25)
