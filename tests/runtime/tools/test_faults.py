"""Injected failures and delayed streams."""

import json
import sys

import pytest

from prototypes import STATUS_TYPES, read_functions
from support.toolkit import INCLUDE, LIB, PYACL, compile_c, run


@pytest.mark.parametrize(
    ("rules", "statuses"),
    [
        ("aclrtMallocAlign32:3:207001", [0, 0, 207001, 0, 0]),
        ("aclrtMallocAlign32:4+:ACL_ERROR_RT_MEMORY_ALLOCATION", [0, 0, 0, 207001, 207001]),
        (" ACLRTmallocalign32 : 1 : acl_error_invalid_param ,\r\n", [100000, 0, 0, 0, 0]),
        ("aclrtMallocAlign32:3:-1,aclrtMallocAlign32:2+:7", [0, 7, -1, 7, 7]),
        ("aclrtMallocAlign32:2+:7\r\naclrtMallocAlign32:3:-1", [0, 7, -1, 7, 7]),
        (" ", [0, 0, 0, 0, 0]),
    ],
)
def test_the_chosen_calls_fail_and_do_nothing(program, rules, statuses):
    result = run([program, "allocate"], {"PYACL_FAIL": rules})
    assert [int(word) for word in result.stdout.split()] == statuses
    assert result.stderr == ""


CALL_EACH_THRICE = """
import ctypes, json, sys
library = ctypes.CDLL(sys.argv[1])
library.aclGetRecentErrMsg.restype = ctypes.c_char_p
results = {}
for name in sys.argv[2:]:
    results[name] = [
        (library[name](*[None] * 48), (library.aclGetRecentErrMsg() or b"").decode())
        for _ in range(3)
    ]
print(json.dumps(results))
"""


def test_every_function_counts_once_a_call_and_can_fail():
    functions = [f for path in INCLUDE.rglob("*.h") for f in read_functions(path.read_text())]
    expected = {f.name: 0 for f in functions if "Create" in f.name}
    expected |= {f.name: 4242 for f in functions if f.result.strip() in STATUS_TYPES}
    names = sorted((n for n in expected if not n.startswith("pyacl")), key="aclInit".__eq__)
    assert len(names) > 500
    rules = ",".join(f"{name}:2:4242" for name in names)
    command = [sys.executable, "-c", CALL_EACH_THRICE, LIB / "libascendcl.so", *names]
    results = json.loads(run(command, {"PYACL_FAIL": rules}).stdout)
    for name in names:
        before, chosen, after = results[name]
        assert chosen[0] == expected[name], name
        assert chosen[1].startswith(f"{name}: this failure was injected"), name
        assert 4242 not in (before[0], after[0]), name


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("aclrtMaloc:1:1", "did you mean aclrtMalloc?"),
        ("aclDataTypeSize:1:1", "aclDataTypeSize cannot be made to fail"),
        ("aclDestroyTensorDesc:1:1", "cannot be made to fail"),
        ("aclrtMalloc:1:ACL_ERROR_BAD_ALOC", "did you mean ACL_ERROR_BAD_ALLOC?"),
        ("aclrtMalloc:1:ACL_SUCCESS", "not a failure's status"),
        ("aclrtMalloc:1:4294967297", "not a failure's status"),
        ("aclrtMalloc:0:1", "count calls from 1"),
        ("aclrtMalloc:2x:1", "count calls from 1"),
        (f"aclrtMalloc:{'9' * 30}:1", "count calls from 1"),
        ("aclrtMalloc:3", "write FUNCTION:N:STATUS"),
        ("aclrtMalloc:3:1:1", "write FUNCTION:N:STATUS"),
        (f"{'a' * 500}:3:1", "write FUNCTION:N:STATUS"),
    ],
    ids=lambda text: text[:36],
)
def test_a_bad_rule_fails_the_first_call(program, rule, advice):
    result = run([program, "allocate"], {"PYACL_FAIL": rule}, check=False)
    assert result.stderr.startswith("aclInit: PYACL_FAIL has the rule")
    assert advice in result.stderr
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("option", "advice"),
    [("--fail=aclrtMaloc:1:1", "aclrtMalloc?"), ("--delay-streams=-1", "set it to a seed")],
)
def test_a_bad_option_is_refused_before_the_program_starts(option, advice):
    result = run([*PYACL, "run", option, "echo", "started"], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert advice in result.stderr


def test_rules_repeat_and_an_idle_one_is_mentioned_once(program):
    options = ["--check", "--fail", "aclrtMallocAlign32:2:5", "--fail", "aclrtMalloc:3+:207001"]
    result = run([*PYACL, "run", *options, program, "allocate"])
    assert result.stdout.split() == ["0", "5", "0", "0", "0"]
    assert [line for line in result.stderr.splitlines() if "never fired" in line] == [
        "pyacl: the rule aclrtMalloc:3+:207001 never fired: program made 2 such calls"
    ]


def test_delays_show_a_missing_wait_and_spare_a_correct_program(program):
    def answers(mode):
        return {run([program, mode], {"PYACL_DELAY_STREAMS": seed}).stdout for seed in range(16)}

    assert run([program, "unordered"]).stdout == "2\n"
    assert "0\n" in answers("unordered")
    assert answers("ordered") == {"2\n"}


def test_delays_follow_the_seed_and_grow_rare(program, tmp_path):
    source = tmp_path / "sleeps.c"
    source.write_text(
        "#include <stdio.h>\n#include <time.h>\n"
        "int nanosleep(const struct timespec *t, struct timespec *left) {\n"
        '    return (void)left, printf("%ld\\n", t->tv_nsec) < 0;\n}\n'
    )
    spy = compile_c([source], tmp_path / "sleeps.so", ["-shared", "-fPIC"], libraries=())

    def sleeps(seed):
        env = {"PYACL_DELAY_STREAMS": seed, "LD_PRELOAD": spy}
        env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        return [int(ns) for ns in run([program, "launch", 50_000], env).stdout.split()]

    first = sleeps(1)
    assert first == sleeps(" 1\n") != sleeps(2)
    assert 0.5e9 < sum(first) < 1.5e9
