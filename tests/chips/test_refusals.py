"""What a program sees of a limit, with a chosen chip and under the checker."""

import json
import sys

import pytest

from support.toolkit import PYACL, run

PRELUDE = """\
import ctypes, numpy as np, pyacl
from pyacl import Tensor, api, ops
from pyacl._toolkit import PREFIX
library = ctypes.CDLL(str(PREFIX / "lib64/libascendcl.so"))
def attempt(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except pyacl.AclError as error:
        return print(error.code, error.message)
    print("ran")
wide, narrow = Tensor(np.ones(4)), Tensor(np.ones(4, "f"))
"""
EXPM1 = "for _ in range(3): print(ops.expm1(wide).numpy()[0].round(3))\nops.expm1(narrow)"
FIRST_LINE = PRELUDE.count("\n") + 1


@pytest.fixture
def program(tmp_path):
    def start(text, *options):
        (tmp_path / "app.py").write_text(PRELUDE + text)
        command = [*PYACL, "run", *options, sys.executable, "app.py"]
        result = run(command, check=False, cwd=tmp_path)
        report = tmp_path / "found.jsonl"
        lines = report.read_text().splitlines() if report.exists() else []
        return result, [json.loads(line) for line in lines]

    return start


def test_a_chosen_chip_refuses_and_says_what_it_takes(program):
    text = "attempt(ops.expm1, wide)\nattempt(ops.expm1, narrow)"
    result, (finding,) = program(text, "--soc", "910B", "--report", "found.jsonl")
    refused, ran = result.stdout.splitlines()
    assert refused.startswith("161002 EZ1001: aclnnExpm1GetWorkspaceSize: a 910B refuses")
    for part in ("self is float64 [4]", "takes float32, float16", "toolkit", "sglang#29011"):
        assert part in refused
    assert (ran, finding["kind"]) == ("ran", "not-on-chip")


@pytest.mark.parametrize("options", [[], ["--soc", "910B", "--soc-limits", "off"]])
def test_otherwise_the_checker_reports_and_the_program_goes_on(program, options):
    result, (finding,) = program(EXPM1, *options, "--report", "found.jsonl")
    assert (result.returncode, result.stdout) == (66, "1.718\n" * 3)
    assert (finding["kind"], finding["line"], finding["count"]) == ("not-on-chip", FIRST_LINE, 3)
    assert finding["accesses"][0]["argument"] == "self"
    assert "convert to a type" in finding["fix"]


def test_it_can_be_suppressed_and_ignored(program, tmp_path):
    (tmp_path / "known").write_text("not-on-chip aclnnExpm1*\n")
    for options in (["--suppressions", "known"], ["--kinds", "leak"]):
        assert program(EXPM1, *options)[0].returncode == 0


def test_a_bad_setting_is_named(program):
    result, _ = program("", "--soc-limits", "maybe")
    assert 'PYACL_SOC_LIMITS is "maybe"; set it to on or off' in result.stderr


def test_each_interface_refuses_and_the_typed_layer_still_moves_data(program):
    text = """\
brain = Tensor(np.arange(64).reshape(8, 8), "bfloat16")
attempt(ops.neg, brain)
attempt(pyacl.OpRunner("Neg", [brain.T], [Tensor.empty((8, 8), "bfloat16")]).run)
attempt(api.aclmdlRICaptureGetInfo, api.aclrtCreateStream())
attempt(ops.dot, narrow, Tensor(np.ones(5, "f")))
print(brain[:, 1].numpy().astype(int).tolist())
"""
    result, _ = program(text, "--soc", "310B")
    two_phase, single, runtime, ill_formed, column = result.stdout.splitlines()
    assert two_phase.startswith("161002 EZ1001: aclnnNegGetWorkspaceSize: a 310B refuses aclnnNeg")
    assert single.startswith("500002 ")
    assert "refuses Neg where self is bfloat16 [8, 8]" in single
    assert runtime.startswith("207000 aclmdlRICaptureGetInfo: a 310B refuses")
    assert ill_formed.startswith("561103 ")
    assert column == str(list(range(1, 64, 8)))


def test_an_adapter_exempts_its_own_calls_and_marks_what_it_widened(program):
    text = """\
own = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)(lambda message: b"Expm1" in message)
library.pyaclSetLimitFilter(own, None)
attempt(ops.expm1, wide)
library.pyaclSetLimitFilter(own, open("/proc/self/comm", "rb").read().strip())
attempt(ops.expm1, wide)
library.pyaclExemptQueue(True)
attempt(ops.expm1, wide)
library.pyaclSetLimitFilter(None, None)
api.pyaclMarkWidened(wide.address)
derived = Tensor.empty(4, "float64")
attempt(ops.expm1, ops.mul(wide, wide, out=derived))
api.aclrtMemcpy(wide.address, 32, np.ones(4), 32, api.ACL_MEMCPY_HOST_TO_DEVICE)
attempt(ops.expm1, wide)
"""
    result, _ = program(text, "--soc", "910B")
    outcomes = [line.split()[0] for line in result.stdout.splitlines()]
    assert outcomes == ["ran", "161002", "ran", "ran", "161002"], result.stderr


def test_the_summary_counts_the_operators_with_no_evidence(program):
    text = "ops.expm1(narrow)\nattempt(ops.dot, narrow, narrow)"
    result, _ = program(text, "--soc", "310B", "--soc-limits", "off", "--check")
    assert "of the 2 kinds of operator used, 1 has no evidence" in result.stderr


def test_it_fails_a_test_under_the_plugin(tmp_path):
    tests = "def test_wide(): ops.expm1(wide)\ndef test_narrow(): ops.expm1(narrow)\n"
    (tmp_path / "test_it.py").write_text(PRELUDE + tests)
    command = [sys.executable, "-m", "pytest", "-p", "pyacl.pytest_plugin", "--pyacl-check"]
    output = run(command, check=False, cwd=tmp_path).stdout
    assert "FAILED test_it.py::test_wide - Failed: not-on-chip" in output
    assert "1 failed, 1 passed" in output


def test_a_call_that_the_chip_gets_wrong_is_reported_and_not_refused(program):
    text = """\
def ones(*shape, dtype="float16"):
    return Tensor(np.ones(shape), dtype)
pages, table = ones(1, 16, 128), Tensor([[0]], "int32")
for heads in (1, 2):
    attempt(
        ops.fused_infer_attention_score_v3, ones(1, 1, 128), [pages], [pages], head_num=2,
        pse_shift=ones(1, heads, 1, 16), block_table=table, block_size=16, input_layout="BSH",
        actual_seq_lengths_kv=[16],
    )
"""
    result, (finding,) = program(text, "--soc", "910B", "--report", "found.jsonl")
    assert (result.stdout, finding["count"]) == ("ran\nran\n", 1)
    assert "gives a wrong result, and no error" in finding["message"]
