"""The variables, aclInit's file, and what the library finds out about the machine."""

import json
import os
import platform
import shutil
import sys

import pytest

from pyacl import AclError, api
from support.toolkit import ROOT, compile_c, run


def python(script, **variables):
    return run([sys.executable, "-P", "-c", f"import os\nfrom pyacl import *\n{script}"], variables)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    return compile_c([ROOT / "tests/runtime/machine_report.c"], folder / "report", ["-ldl"])


@pytest.mark.unsanitized("qemu cannot run them")
@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64"
)
@pytest.mark.parametrize(
    ("cpu", "isa"),
    [
        ("Dhyana", "avx2"),
        ("Haswell,vendor=CentaurHauls", "avx2"),
        ("Haswell,vendor=  Shanghai  ", "avx2"),
        ("Dhyana,-avx2", "generic"),
        ("Dhyana,-fma", "generic"),
        ("Dhyana,-xsave", "generic"),
    ],
)
def test_the_instruction_set_follows_the_features_and_not_the_vendor(report, cpu, isa):
    result = run(["qemu-x86_64", "-cpu", cpu, report], {"PYACL_ISA": None})
    assert result.stdout.split()[0] == isa


CPUS = sorted(os.sched_getaffinity(0))


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("cpus", [CPUS, CPUS[-1:]], ids=["all", "taskset"])
@pytest.mark.parametrize(
    "binding",
    [
        {"OMP_PROC_BIND": "true"},
        {"OMP_PLACES": "threads"},
        {"GOMP_CPU_AFFINITY": " ".join(map(str, CPUS[::-1]))},
    ],
    ids=lambda binding: next(iter(binding)),
)
def test_openmps_pin_is_no_limit_but_a_real_one_is(report, cpus, binding):
    command = ["taskset", "-c", ",".join(map(str, cpus)), report, "libgomp.so.1"]
    plain = run(command, {"PYACL_NUM_THREADS": None}).stdout.split()
    bound = run(command, binding | {"PYACL_NUM_THREADS": None}).stdout.split()
    _, threads, of_main, of_stream = bound
    assert (threads, int(of_main), int(of_stream)) == (plain[1], 1, len(cpus))


def test_devices_can_be_chosen_until_the_runtime_starts():
    script = """
assert (Device.count(), api.drvGetDevNum()) == (1, 1)
os.environ.update(PYACL_DEVICE_COUNT="4", ASCEND_RT_VISIBLE_DEVICES="1,3")
assert (Device.count(), api.drvGetDevNum()) == (2, 4)
os.environ.update(ASCEND_RT_VISIBLE_DEVICES="2", PYACL_DEVICE_MEMORY="16B")
assert Device(0).memory_info() == (16, 16)
del os.environ["ASCEND_RT_VISIBLE_DEVICES"]
assert Device.count() == 1
"""
    python(script)


@pytest.mark.parametrize(
    ("variable", "value", "text"),
    [
        ("ASCEND_RT_VISIBLE_DEVICES", "", "(status 207004)"),
        ("ASCEND_RT_VISIBLE_DEVICES", " ", "(status 207004)"),
        ("PYACL_DEVICE_MEMORY", "16", "no unit; write 16G"),
        ("PYACL_DEVICE_MEMORY", "32768 ", "32768M"),
    ],
)
def test_a_value_that_leaves_nothing_to_use_is_named(variable, value, text):
    with pytest.raises(AssertionError) as caught:
        python("Device.count()", **{variable: value})
    assert f'{variable} is "{value.strip()}"' in str(caught.value)
    assert text in str(caught.value)


def status_for(tmp_path, content):
    """aclnnInit reads the file as aclInit does, and may be called at any time."""
    (tmp_path / "acl.json").write_bytes(content)
    try:
        api.aclnnInit(tmp_path / "acl.json")
    except AclError as error:
        return error.code, error.message
    return 0, ""


def test_the_file_is_json_exactly_where_pythons_reader_says_so(tmp_path):
    whole = b'{"a": [0, -1.5e+3, true, null, {}],\r\n"b\\u00e9\\n": {"c": "", "d": [false]}}'
    for i in range(len(whole)):
        for other in (b"", *(bytes([byte]) for byte in b' ",:0e\\]}\0')):
            content = whole[:i] + other + whole[i + 1 :]
            try:
                expected = 0 if isinstance(json.loads(content.decode()), dict) else 100006
            except ValueError:
                expected = 100006
            assert status_for(tmp_path, content)[0] == expected, content


@pytest.mark.parametrize(
    ("content", "status", "text"),
    [
        (b"", 0, ""),
        (b"\xef\xbb\xbf{}\r\n", 0, ""),
        (b'{"dump": {"dump_scene": "lite_exception"}}', 0, ""),
        (b'{"dump": {}, "profiler": {"output": "out", "switch": "off"}}', 0, ""),
        (b"[]", 100006, "opening brace"),
        ("{}".encode("utf-16"), 100006, "UTF-8"),
        (b'{\n"a": 1,\n}', 100006, "line 3"),
        (b'{"a":' + b"[" * 9999, 100006, "64 levels"),
        (b'{"dump": {"dump_list": [], "dump_path": "out"}}', 200001, 'dump.dump_path to "out"'),
        (b'{"profiler": {"switch": "on"}}', 200001, 'profiler.switch to "on"'),
        (b'{"defaultDevice": {"default_device": "-1"}}', 100008, 'default_device to "-1"'),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_setting_is_taken_or_refused_by_name(tmp_path, content, status, text):
    code, message = status_for(tmp_path, content)
    assert code == status
    assert text in message


def test_a_default_device_serves_threads_that_have_set_none(tmp_path):
    for device in (1, 2):
        setting = {"defaultDevice": {"default_device": str(device)}}
        (tmp_path / f"{device}.json").write_text(json.dumps(setting))
    script = f"""
from concurrent.futures import ThreadPoolExecutor
from pyacl import acl
assert acl.init({__file__!r}) == 100006
assert acl.init("{tmp_path}/2.json") == 107001
assert "default_device is 2" in acl.get_recent_err_msg()
for _ in range(2):
    assert acl.init("{tmp_path}/1.json") == 0
    assert acl.rt.malloc(8, 0)[1] == 0 and acl.rt.get_device() == (1, 0)
    assert acl.rt.set_device(0) == 0 and acl.rt.get_device() == (0, 0)
    assert ThreadPoolExecutor().submit(acl.rt.get_device).result() == (1, 0)
    assert acl.finalize() == 0
assert acl.init() == 0 and acl.rt.get_mem_info(1)[2] == 107002
"""
    python(script, PYACL_DEVICE_COUNT=2)


def test_raising_leaves_the_message_to_be_read_once():
    api.aclGetRecentErrMsg()
    with pytest.raises(AclError) as caught:
        api.aclGetCompileopt(64)
    assert [api.aclGetRecentErrMsg() for _ in range(2)] == [caught.value.message, None]


def test_truncation_is_refused_where_it_would_show():
    half, single, whole = (
        api.aclCreateTensorDesc(dtype, [1], api.ACL_FORMAT_ND)
        for dtype in (api.ACL_FLOAT16, api.ACL_FLOAT, api.ACL_INT32)
    )
    for source, target in ((single, half), (whole, single)):
        with pytest.raises(AclError, match="aclopCreateHandleForCast: truncate is 1"):
            api.aclopCreateHandleForCast(source, target, 1)
    for source, target in ((half, single), (single, whole)):
        api.aclopDestroyHandle(api.aclopCreateHandleForCast(source, target, 1))
    for desc in (half, single, whole):
        api.aclDestroyTensorDesc(desc)
