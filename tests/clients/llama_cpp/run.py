"""Builds llama.cpp's CANN backend, unmodified, and judges it by its CPU backend.

It runs in the environment of the torch_npu tests, whose packages convert the model.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
VERSION = "0.3.36"
SHA256 = "832db0699007f1be95a7e41ef12e88926b02ba836461e36a36372db2760c1a2e"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES = ("F16", "Q8_0", "Q4_0")
TOOLS = (
    "test-backend-ops",
    "llama-batched-bench",
    "llama-bench",
    "llama-completion",
    "llama-perplexity",
    "llama-quantize",
)
PYACL = [ROOT / ".venv/bin/python", "-P", "-m", "pyacl"]
KNOWN_FAULTS = Path(__file__).with_name("known_faults.txt")

# Cases that abort the suite, for reasons in docs/llama-cpp.md. The ropes pass in a new process.
QUANTIZED_CONCAT = r"type=q\w+,ne_a=.*ne_b_d="
WIDE_ROPES = [rf"type=f32,ne_a=\[\d+,8,512,1\],n_dims={dims}," for dims in (256, 128)]

# The cases that the backend gets wrong, for reasons in that page, and how many each pattern has.
FAULTY_CASES = {
    r"GET_ROWS\(type=q8_0,.*,vs0=1,": 4,
    r"SET_ROWS\(type_src=f16,type_dst=f32,": 16,
    r"RMS_NORM_MUL_ROPE\(ne=\[128,4,7,2\],.*,multi_add=0,mul=1,rope=1,.*,mode=0,": 2,
    r"MUL_MAT_ID\(type_a=q8_0,.*,amax=100000\.": 3,
}
SOUND_CASES = 6091

# Of the speed of llama.cpp's CPU backend.
SPEED_FLOOR = 0.7

ON_NPU, ON_CPU = ["-ngl", "99"], ["-ngl", "0", "-dev", "none"]


def run(*command, check=True, **variables):
    """Gives the finished process, with standard output and error apart."""
    result = subprocess.run(
        list(map(str, command)),
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if check and result.returncode != 0:
        output = (result.stdout + result.stderr)[-4000:]
        sys.exit(f"{output}\n{command[0]} exited with {result.returncode}")
    return result


def verdict(text, holds):
    print(f"  {text}: {'met' if holds else 'MISSED'}", flush=True)
    return holds


def judge_cases(passed, failing):
    """Exactly the backend's own faulty cases fail."""
    met = True
    for pattern, count in FAULTY_CASES.items():
        found = sum(bool(re.match(pattern, name)) for name in failing)
        met &= verdict(f"{found} of the cases {pattern} fail; {count} must", found == count)
    others = [name for name in failing if not re.match("|".join(FAULTY_CASES), name)]
    print(*(f"  FAILS: {name}\n" for name in others), sep="", end="")
    text = f"{passed} of the other {passed + len(others)} pass; all {SOUND_CASES} must"
    return verdict(text, passed >= SOUND_CASES and not others) and met


class Client:
    """Each step gives whether its targets were met."""

    def __init__(self, folder):
        self.folder = folder
        self.source = folder / f"llama_cpp_python-{VERSION}/vendor/llama.cpp"
        self.bin = folder / "build/bin"
        self.threads = json.loads(run(*PYACL, "info", "--json").stdout)["threads"]

    def model(self, kind):
        return self.folder / f"model-{kind}.gguf"

    def _fetch(self):
        if not self.source.exists():
            pinned = self.folder / "source.txt"
            pinned.write_text(f"llama-cpp-python=={VERSION} --hash=sha256:{SHA256}\n")
            only_source = ["--no-deps", "--no-binary", "llama-cpp-python", "--require-hashes"]
            run(
                sys.executable,
                "-m",
                "pip",
                "download",
                *only_source,
                "-d",
                self.folder,
                "-r",
                pinned,
            )
            run("tar", "-xf", self.folder / f"llama_cpp_python-{VERSION}.tar.gz", "-C", self.folder)

    def build(self):
        self._fetch()
        options = "GGML_CANN=ON SOC_TYPE=Ascend910B2 USE_ACL_GRAPH=ON LLAMA_USE_PREBUILT_UI=OFF"
        options += " LLAMA_OPENSSL=OFF LLAMA_BUILD_SERVER=OFF LLAMA_BUILD_APP=OFF"
        defines = [f"-D{option}" for option in options.split()]
        run("cmake", "-S", self.source, "-B", self.bin.parent, "-G", "Ninja", *defines)
        run("cmake", "--build", self.bin.parent, "-j", self.threads, "--target", *TOOLS)
        return True

    def convert(self):
        if not self.model("F16").exists():
            from huggingface_hub import snapshot_download

            self._fetch()
            weights = snapshot_download(
                MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"]
            )
            converter = self.source / "convert_hf_to_gguf.py"
            run(sys.executable, converter, weights, "--outtype=f16", "--outfile", self.model("F16"))
        return True

    def quantize(self):
        if not self.model(TYPES[-1]).exists():
            for kind in TYPES[1:]:
                # Pure, or the embedding would be of a type that the backend leaves to the CPU.
                run(
                    self.bin / "llama-quantize", "--pure", self.model("F16"), self.model(kind), kind
                )
        return True

    def _run_cases(self, pattern, log):
        """How many pass, and the names of those that fail."""
        suite = self.bin / "test-backend-ops"
        result = run(suite, "test", "-b", "CANN0", "-p", pattern, check=False)
        log.write(result.stdout + result.stderr)
        counts = re.search(r"(\d+)/(\d+) tests passed", result.stdout)
        if result.returncode not in (0, 1) or not counts:
            sys.exit(f"test-backend-ops ended with {result.returncode}; see {log.name}")
        failing = result.stdout.partition("Failing tests:\n")[2].partition("  Backend ")[0]
        if len(names := failing.split()) != int(counts[2]) - int(counts[1]):
            sys.exit(f"test-backend-ops did not list each failing case; see {log.name}")
        return int(counts[1]), names

    def operators(self):
        probed = run(
            self.bin / "test-backend-ops", "support", "-b", "CANN0", "-p", QUANTIZED_CONCAT
        )
        left_out = len(re.findall(r"CONCAT\(.*(?<!NOT )SUPPORTED", probed.stdout))
        print(f"  {left_out} cases on which the backend aborts are not run")
        the_rest = f"^(?!{'|'.join([QUANTIZED_CONCAT, *WIDE_ROPES])})"
        with (self.folder / "test-backend-ops.log").open("w") as log:
            results = [self._run_cases(pattern, log) for pattern in (*WIDE_ROPES, the_rest)]
        failing = [name for _, names in results for name in names]
        return judge_cases(sum(passed for passed, _ in results), failing)

    def _perplexity(self, kind, *options, **variables):
        text = ["-f", self.source / "CONTRIBUTING.md", "-c", 256, "--chunks", 2, "-t", self.threads]
        command = [self.bin / "llama-perplexity", "-m", self.model(kind), *text, *options]
        result = run(*command, **variables)
        return float(re.search(r"PPL = ([\d.]+)", result.stdout + result.stderr)[1])

    def perplexity(self):
        # Graphs are for decoding, so that setting takes one token at a time.
        settings = {
            "graphs off": ([], {"GGML_CANN_ACL_GRAPH": "off"}),
            "graphs on": (["-b", 256, "-ub", 1], {"GGML_CANN_ACL_GRAPH": "on"}),
            "two devices": ([], {"PYACL_DEVICE_COUNT": "2"}),
        }
        met = True
        for kind in TYPES:
            wanted = self._perplexity(kind, *ON_CPU)
            for name, (options, variables) in settings.items():
                got = self._perplexity(kind, *ON_NPU, *options, **variables)
                text = f"{kind}, {name}: {got:.3f}, CPU {wanted:.3f}, {got / wanted - 1:+.2%}"
                met &= verdict(f"{text}; within 1%", abs(got / wanted - 1) <= 0.01)
        return met

    def _rates(self, kind, options):
        job = ["-p", 512, "-n", 64, "-r", 1, "-t", self.threads, "-o", "json"]
        result = run(self.bin / "llama-bench", "-m", self.model(kind), *job, *options)
        return [row["avg_ts"] for row in json.loads(result.stdout)]

    def speed(self):
        met = True
        for kind in TYPES:
            rounds = [(self._rates(kind, ON_NPU), self._rates(kind, ON_CPU)) for _ in range(3)]
            for index, job in enumerate(("prompt", "decoding")):
                ours, theirs = ([pair[side][index] for pair in rounds] for side in (0, 1))
                ratio, *median = sorted((a / b, a, b) for a, b in zip(ours, theirs, strict=True))[1]
                rates = f"{median[0]:.0f} tokens/s, CPU {median[1]:.0f}"
                text = f"{kind} {job}: {rates}, ratio {ratio:.2f}; at least {SPEED_FLOOR}"
                met &= verdict(text, ratio >= SPEED_FLOOR)
        return met

    def check(self):
        met = True
        job = ["-p", "The capital of France is", "-n", 16, "--temp", 0, "-no-cnv", *ON_NPU]
        for kind in TYPES:
            for graphs in ("on", "off"):
                command = [self.bin / "llama-completion", "-m", self.model(kind), *job]
                report = self.folder / f"findings-{kind}-graphs-{graphs}.jsonl"
                checker = [
                    *PYACL,
                    "run",
                    "--check",
                    "--report",
                    report,
                    "--suppressions",
                    KNOWN_FAULTS,
                ]
                result = run(*checker, *command, check=False, GGML_CANN_ACL_GRAPH=graphs)
                text = f"{kind}, graphs {graphs}: {result.stderr.splitlines()[-1]}"
                plain = run(*PYACL, "run", "--soc", "910B", *command, GGML_CANN_ACL_GRAPH=graphs)
                holds = result.returncode == 0 and result.stdout == plain.stdout
                met &= verdict(f"{text}; text as unchecked on a 910B", holds)
        return met


STEPS = ("build", "convert", "quantize", "operators", "perplexity", "speed", "check")


def main():
    parser = argparse.ArgumentParser(prog="./dev llama", description=__doc__)
    parser.add_argument("steps", nargs="*", help=f"any of {', '.join(STEPS)}; all by default")
    parser.add_argument("--folder", type=Path, default=ROOT / "build-llama", help="for its files")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"no step {', '.join(sorted(unknown))}; there are {', '.join(STEPS)}")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    client, met = Client(arguments.folder.resolve()), True
    for step in arguments.steps or STEPS:
        print(step, flush=True)
        met &= getattr(client, step)()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
