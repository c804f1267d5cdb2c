"""What a process is given when it chooses a chip: its name, sizes and overflow flag."""

import json
import re
import sys
import textwrap
from pathlib import Path

import pytest

from support.toolkit import ROOT, run

PRELUDE = """
import json, os, numpy as np, pytest
from pyacl import *
from pyacl import api, ops
def capabilities():
    kinds = "AI_CORE_NUM", "VECTOR_CORE_NUM", "L2_SIZE"
    return [api.aclGetDeviceCapability(0, getattr(api, f"ACL_DEVICE_INFO_{k}")) for k in kinds]
"""
TYPED = {
    "910B": "Ascend910B2", "Ascend 910B": "Ascend910B2", "ascend910b3": "Ascend910B3",
    "A2": "Ascend910B2", "910b4-1": "Ascend910B4-1", "910C": "Ascend910_9382",
    "Atlas A3": "Ascend910_9382", "910_93": "Ascend910_9382", "310p": "Ascend310P3",
    "310B": "Ascend310B4", "910A": "Ascend910A", "910B-gen1": "Ascend910B",
    "Ascend950": "Ascend950DT_9582", "Huawei Ascend 950PR": "Ascend950PR_9599",
}  # fmt: skip


def python(script, **variables):
    return run([sys.executable, "-P", "-c", PRELUDE + textwrap.dedent(script)], variables).stdout


def test_names_are_taken_as_people_type_them():
    table = (ROOT / "libacl/chips/profiles/names.tsv").read_text(encoding="utf-8")
    names = TYPED | {
        n: n for n in re.findall(r"^Ascend\S+", table, re.MULTILINE) if n != "Ascend910B"
    }
    script = f"""
        for typed in {[*names, "Ascend910", "Ascend910B9", "9" * 999]}:
            if os.fork() == 0:
                os.environ["PYACL_SOC"] = typed
                print(api.aclrtGetSocName() or api.aclGetRecentErrMsg(), flush=True)
                os._exit(0)
            os.wait()
    """
    found = python(script).splitlines()
    assert found[: len(names)] == list(names.values())
    assert len(found) == len(names) + 3
    for message in found[len(names) :]:
        assert re.search(r"PYACL_SOC is .*\(910B, 910_93, .* 310P3 .* 950PR_957b\)", message)


def test_only_a_chosen_chip_gives_its_sizes():
    script = """
        Tensor.empty((1,), "float32")
        total = api.aclrtGetMemInfo(api.ACL_HBM_MEM)[1]
        print(json.dumps([total, *capabilities(), api.pyaclGetChipProfile()[1]]))
    """

    def sizes(**variables):
        return json.loads(python(script, PYACL_NUM_THREADS=1, **variables))

    default = sizes()
    assert [*default[1:3], default[4]] == [1, 1, False]
    assert sizes(PYACL_SOC="910B3") == [62420 << 20, 20, 40, 192 << 20, True]
    assert sizes(PYACL_SOC="310P", PYACL_DEVICE_MEMORY="1G") == [1 << 30, 8, 7, 16 << 20, True]
    assert sizes(PYACL_SOC="310B2") == [*default[:4], True]  # of which no size is known


def test_limits_on_cores_are_kept():
    script = """
        Tensor.empty((1,), "float32")
        cube, vector = api.ACL_RT_DEV_RES_CUBE_CORE, api.ACL_RT_DEV_RES_VECTOR_CORE
        stream = api.aclrtCreateStream()
        def limits():
            return [(api.aclrtGetDeviceResLimit(0, k), api.aclrtGetStreamResLimit(stream, k),
                     api.aclrtGetResInCurrentThread(k)) for k in (cube, vector)]
        assert limits() == [(20, 20, 20), (40, 40, 40)]
        with pytest.raises(AclError, match="value is 21; pass 1 to 20"):
            api.aclrtSetDeviceResLimit(0, cube, 21)
        api.aclrtSetDeviceResLimit(0, cube, 12)
        api.aclrtSetStreamResLimit(stream, vector, 30)
        assert limits() == [(12, 12, 12), (40, 30, 40)]
        api.aclrtUseStreamResInCurrentThread(stream)
        assert limits() == [(12, 12, 12), (40, 30, 30)]
        api.aclrtUnuseStreamResInCurrentThread(stream)
        api.aclrtResetDeviceResLimit(0)
        assert limits() == [(20, 20, 20), (40, 30, 40)]
        api.aclrtUseStreamResInCurrentThread(stream)
        api.aclrtResetStreamResLimit(stream)
        assert limits() == [(20, 20, 20), (40, 40, 40)]
        api.aclrtSetStreamResLimit(stream, vector, 30)
        api.aclrtDestroyStream(stream)
        assert api.aclrtGetResInCurrentThread(vector) == 40
    """
    python(script, PYACL_SOC="910B3")


def host_gib():
    return int(re.search(r"MemTotal: *(\d+)", Path("/proc/meminfo").read_text())[1]) >> 20


@pytest.mark.unsanitized("it would shadow the whole device")
@pytest.mark.skipif(host_gib() >= 90, reason="the host could hold it")
def test_a_chip_larger_than_the_host_fails_and_is_not_killed():
    script = """
        open("/proc/self/oom_score_adj", "w").write("1000")
        size = 90 << 30
        x, small = Tensor.empty((size,), "uint8"), Tensor([1, 2], "float32")
        with pytest.raises(AclError, match="device 0 has .* free"):
            Tensor.empty((7 << 30,), "uint8")
        ops.zero_(x)
        api.aclrtSynchronizeDevice()
        with pytest.raises(AclError, match="the host is out of memory: this fits an Ascend950"):
            ops.one_(x)
        address = x.address
        api.aclrtMemset(address, size, 0, size)
        with pytest.raises(AclError, match="the host is out of memory"):
            api.aclrtMemset(address, size, 1, size)
        api.aclrtMemset(address, size, 1, 128 << 20)
        assert ops.add(small, small).numpy().tolist() == [2, 4]
    """
    python(script, PYACL_SOC="950")


FLAG = """
    def halves(*values):
        return Tensor(np.array(values, "float16"))
    def was_raised(version):
        status, spare = Tensor([9] * 8, "float32"), Tensor.empty((8,), "float32")
        if version == "V2":
            status = Tensor([9] * 8, "int32")
            OpRunner("NPUGetFloatStatusV2", [], [status]).run()
            OpRunner("NPUClearFloatStatusV2", [], []).run()
        else:
            OpRunner("NPUGetFloatStatus", [status], [spare]).run()
            OpRunner("NPUClearFloatStatus", [Tensor([9] * 8, "float32")], [spare]).run()
        assert status.numpy().tolist()[1:] == [0] * 7
        return status.numpy()[0] == 1
"""


def test_older_chips_record_an_overflow():
    script = """
    assert api.aclGetCannAttribute(api.ACL_CANN_ATTR_INF_NAN) == 0
    big, mask = halves(1, 40000), halves(0, -np.inf)
    def in_place(x):
        ops.add_(x, x)
    def with_an_unwanted_output():
        x, out = halves(1, 2), (halves(np.nan, np.inf), halves(0, 0), halves(0, 0))
        _, mean, rstd = ops.layer_norm(x, [2], x, x, 1e-5)
        wanted = [False, True, True]
        ops.layer_norm_backward(x, x, [2], mean, rstd, x, x, output_mask=wanted, out=out)
    cases = [
        (False, with_an_unwanted_output),
        (False, lambda: ops.add(big, halves(1, 1))),
        (True, lambda: (ops.add(big, big), ops.add(mask, mask))),
        (True, lambda: ops.muls(big, -2)),
        (True, lambda: in_place(halves(-40000))),
        (True, lambda: ops.sub(mask, mask)),
        (True, lambda: ops.muls(Tensor(1.0, "float32"), np.inf)),
        (True, lambda: ops.cast(Tensor([1e6], "float32"), "float16")),
        (True, lambda: ops.add(halves(np.inf), halves(1))),
        (False, lambda: (ops.add(big, mask), in_place(halves(-np.inf)))),
        (False, lambda: ops.cast(Tensor([np.inf, np.nan], "float32"), "float16")),
        (False, lambda: ops.fill_scalar_(halves(0), np.inf)),
    ]
    for version in ("", "V2"):
        for number, (expected, work) in enumerate(cases):
            work()
            assert was_raised(version) == expected, number
    ops.add(big, big)
    with Device(1):
        assert not was_raised("")
    assert was_raised("")
    """
    python(FLAG + script, PYACL_SOC="910A", PYACL_DEVICE_COUNT=2)


def test_later_chips_do_not_pretend_to_have_the_flag():
    script = """
    for version in ("", "V2"):
        with pytest.raises(AclError, match="overflow flag is not kept for an Ascend910B2"):
            was_raised(version)
    """
    python(FLAG + script)
