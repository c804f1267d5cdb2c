"""npu-smi: what scripts take from its answers, and what it sees of other processes.

Other tests' programs may be running, so only a test's own processes have known figures.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from pyacl import api
from pyacl._toolkit import PREFIX, TOOLS, environment
from support.toolkit import PYACL, compile_c, run

SOCS = ["910B2", "910B4-1", "910_9382", "910A", "310P3", "310B4", "950DT_9582"]


def smi(words, env=None, **options):
    return run(["npu-smi", *words.split()], env, **options).stdout


def fields(text):
    return dict(re.findall(r"^\t(.*?) +: (.*)$", text, re.MULTILINE))


def cells(table):
    lines = [line for line in table.splitlines() if re.match(r"\| \d", line)]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def devices(table):
    """Each one's percentage of work, and its used and total megabytes."""
    rows = [row for row in cells(table) if len(row) == 3]
    return [tuple(map(int, re.findall(r"\d+", row[2]))) for row in rows[1::2]]


def holdings(table, pid=None):
    rows = [row for row in cells(table) if len(row) == 4 and pid in (None, int(row[1]))]
    return [(int(row[0].split()[0]), int(row[3])) for row in rows]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("holder") / "holder"
    return compile_c([Path(__file__).with_name("holder.c")], output, ["-D_GNU_SOURCE"])


class Holder(subprocess.Popen):
    def ask(self, command):
        print(command, file=self.stdin, flush=True)
        return int(self.stdout.readline())

    def do(self, *commands):
        assert [self.ask(command) for command in commands] == [0] * len(commands)


@pytest.fixture
def start(program):
    with contextlib.ExitStack() as stack:

        def start(*commands, **variables):
            env = os.environ | environment(os.environ) | {"PYACL_DEVICE_COUNT": "3"} | variables
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            holder = stack.enter_context(Holder([program], env=env, text=True, **pipes))
            stack.callback(holder.kill)
            holder.do(*commands)
            return holder

        yield start


def test_run_passes_its_options_to_it():
    command = [*PYACL, "run", "--devices=3", "--device-memory=1.5G", "npu-smi", "info"]
    table = run(command, {"ASCEND_RT_VISIBLE_DEVICES": "1"}, activate=False).stdout
    assert [total for *_, total in devices(table)] == [1536] * 3
    assert re.findall(r"\| OK +\| (\S+) +(\S+)", table) == [("NA", "NA")] * 3


@pytest.mark.parametrize("soc", SOCS)
def test_build_scripts_find_the_chip(soc):
    env = {"PYACL_SOC": soc}
    assert smi("info", env).splitlines()[6].split()[2] == soc
    for query in ("info -t board -i 0", "info -t board -i 0 -c 0"):
        board = fields(smi(query, env))
        assert ("Chip Type" in board) != ("NPU Name" in board)
        name = board.get("Chip Type", "") + board["Chip Name"]
        assert "_".join(filter(None, [name, board.get("NPU Name")])) == f"Ascend{soc}"


@pytest.mark.parametrize("count", [1, 8, 64])
def test_launchers_count_the_devices(count):
    env = {"PYACL_DEVICE_COUNT": count}
    listing = smi("info -l", env)
    assert listing.splitlines()[0].split() == ["Total", "Count", ":", str(count)]
    assert re.findall(r"NPU ID +: (\d+)", listing) == [str(i) for i in range(count)]
    rows = [line.split() for line in smi("info -m", env).splitlines() if "Ascend" in line]
    assert rows == [[str(i), "0", str(i), "Ascend", "910B2"] for i in range(count)]
    assert fields(smi(f"info -i {count - 1} -t health", env))["Health"] == "OK"


@pytest.mark.parametrize(
    ("soc", "capacity", "rate"),
    [
        ("910B", "HBM Capacity(MB)", "HBM Usage Rate(%)"),
        ("310P", "DDR Capacity(MB)", "DDR Usage Rate(%)"),
        ("310B", "Capacity(MB)", "Memory Usage Rate(%)"),
    ],
)
def test_memory_has_each_chips_name(start, soc, capacity, rate):
    start("init", "device 2", "hold 60")
    env = {"PYACL_SOC": soc, "PYACL_DEVICE_MEMORY": "100M", "PYACL_DEVICE_COUNT": 3}
    assert fields(smi("info -t memory -i 2", env))[capacity] == "100"
    assert 60 <= int(fields(smi("info -t usages -i 2", env))[rate]) <= 100


def test_versions_are_the_runtimes():
    driver = fields(smi("info -t board -i 0"))["Software Version"]
    assert driver == api.aclsysGetCANNVersion(api.ACL_PKG_NAME_DRIVER)
    info = PREFIX / f"{os.uname().machine}-linux" / "ascend_toolkit_install.info"
    assert f"version={api.aclsysGetCANNVersion(api.ACL_PKG_NAME_CANN)}\n" in info.read_text()


def test_every_answer_names_pyacl_and_none_leads_to_binding(start):
    start("init", "device 0", "hold 1")
    types = ["board", "board -c 0", "health", "memory", "usages", "common", "proc-mem"]
    for query in ["-v", "-h", "info", "info -l", "info -m", *(f"info -t {t}" for t in types)]:
        answer = smi(query)
        assert "pyacl" in answer
        assert not re.search(r"PCIe|\w{4}:\w\w:\w\w|Affinity|\| NPU.*Process id", answer)
    assert len(smi("info -m").splitlines()[-1].split()) < 3


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("set -t reset -i 0 -c 0", '"set"'),
        ("clear -t ecc-info -i 0", '"clear"'),
        ("upgrade -b mcu -i 0", '"upgrade"'),
        ("info -t topo", '"topo"'),
        ("info -t temp -i 0", '"temp"'),
        ("info -t power -i 0", '"power"'),
        ("info watch", '"watch"'),
        ("info -t board -i 1", "--devices"),
        ("info -t board -i -1", '"-1"'),
        ("info -t board -i 0 -c 1", "one chip"),
        ("info -t", "needs a value"),
    ],
)
def test_refusals(words, named):
    result = run(["npu-smi", *words.split()], check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert named in result.stderr
    assert "pyacl" in result.stderr


def test_a_bad_setting_is_named():
    result = run(["npu-smi", "info"], {"PYACL_DEVICE_COUNT": "many"}, check=False)
    assert result.returncode == 1
    assert 'PYACL_DEVICE_COUNT is "many"' in result.stderr


def test_memory_is_that_of_running_programs(start):
    first = start("init", "device 0", "hold 5", "device 2", "hold 30", "hold 7", "rename")
    second = start("init", "device 0", "hold 11", ASCEND_RT_VISIBLE_DEVICES="2")
    assert first.ask("used") == 37 << 20
    second.send_signal(signal.SIGSTOP)
    env = {"PYACL_DEVICE_COUNT": 3}
    table = smi("info", env)
    assert holdings(table, first.pid) == [(0, 5), (2, 37)]
    assert holdings(table, second.pid) == [(2, 11)]
    sizes = [size for device, size in holdings(table) if device == 2]
    assert sum(sizes) - len(sizes) < devices(table)[2][1] <= sum(sizes)
    assert "| a?b??c " in table
    line = rf"Process id:{second.pid} +Process name:holder +Process memory\(MB\):11\n"
    assert re.search(line, smi("info -t proc-mem -i 2", env))

    first.do("free")
    table = smi("info")
    assert holdings(table, first.pid) == [(0, 5), (2, 30)]
    assert len(devices(table)) == 1
    assert "pyacl run --devices" in table
    first.do("finalize")
    assert holdings(smi("info"), first.pid) == []
    first.do("init", "device 1", "hold 2")
    assert holdings(smi("info"), first.pid) == [(1, 2)]


@pytest.mark.parametrize("is_bare", [0, 1])
def test_a_killed_program_leaves_nothing_even_with_a_child(start, tmp_path, is_bare):
    holder = start("init", "device 0", "hold 9", TMPDIR=str(tmp_path), HOME=str(tmp_path))
    child = holder.ask(f"fork {is_bare}")
    until(lambda: is_bare or "pyacl-usage" not in Path(f"/proc/{child}/maps").read_text())
    table = smi("info")
    assert (holdings(table, holder.pid), holdings(table, child)) == ([(0, 9)], [])
    holder.kill()
    holder.wait()
    table = smi("info")
    assert holdings(table, holder.pid) == holdings(table, child) == []
    assert not [*tmp_path.iterdir(), *Path("/dev/shm").glob("*pyacl*")]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_users_do_not_see_each_other(start, program):
    ours = start("init", "device 0", "hold 9")
    # By descriptors, since the other user may have no way to these folders.
    with contextlib.ExitStack() as stack:
        paths = (TOOLS / "npu-smi", program, PREFIX / "lib64")
        files = [os.open(path, os.O_RDONLY) for path in paths]
        for file in files:
            stack.callback(os.close, file)
        tool, holder, libraries = (f"/proc/self/fd/{file}" for file in files)
        other = {"user": 65534, "pass_fds": files}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        env = os.environ | {"LD_LIBRARY_PATH": libraries}
        theirs = stack.enter_context(Holder([holder], env=env, **pipes, **other))
        theirs.do("init", "device 0", "hold 4")
        tables = smi("info"), run([tool, "info"], **other).stdout
        assert [holdings(table, ours.pid) for table in tables] == [[(0, 9)], []]
        assert [holdings(table, theirs.pid) for table in tables] == [[], [(0, 4)]]


@pytest.mark.parametrize("limit", ["no-files", "no-size"])
def test_a_program_that_cannot_be_seen_runs_as_ever(start, limit):
    holder = start("init", "finalize", limit, "init", "files", "device 0", "hold 3")
    assert (holder.ask("used"), holder.ask("busy 0")) == (3 << 20, 0)
    assert holdings(smi("info"), holder.pid) == []
    holder.do("finalize")


def test_a_descriptor_that_the_host_took_over_stays_open(start):
    assert start("init").ask("reuse") == 0


def test_utilization_is_the_share_of_time_with_work(start):
    holder = start("init", "device 2", "work", "device 1", "follow")
    seen = []
    until(lambda: seen.append(holder.ask("busy 2")) or seen[-1] == 100)
    assert seen == sorted(seen)
    holder.do("rest")
    assert [holder.ask(f"busy {device}") for device in range(3)] == [0, 0, 100]
    assert devices(smi("info", {"PYACL_DEVICE_COUNT": 3}))[2][0] == 100
    holder.do("rest")
    until(lambda: holder.ask("busy 2") == 0)


def test_it_needs_nothing_beside_it(tmp_path):
    copy = shutil.copy(TOOLS / "npu-smi", tmp_path)
    assert "910B2" in run([copy, "info"], {"PATH": ""}, activate=False).stdout
