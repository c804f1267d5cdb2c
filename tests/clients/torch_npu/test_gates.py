"""Calls that a cure would only pass on do not enter Python."""

import sys

import pytest
import torch

pytestmark = pytest.mark.every_release


def enters_a_cure(call):
    files = set()
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        call()
    finally:
        sys.setprofile(None)
    return any("pyacl_torch_npu" in name for name in files)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_only_calls_that_meet_a_condition_enter(mode):
    x, cpu_scalar = torch.arange(4.0).npu(), torch.tensor(1.0)
    with mode():
        assert not enters_a_cure(lambda: x.sort(stable=True))
        assert not enters_a_cure(lambda: x.ge(x))
        assert enters_a_cure(lambda: x.ge(cpu_scalar))


def test_the_wheels_errors_pass_through_a_gate():
    with pytest.raises(RuntimeError, match=r"size|broadcast"):
        torch.ones(2).npu().eq(torch.ones(3).npu())


def test_cures_of_one_operator_each_get_their_calls():
    from pyacl_torch_npu.cure import override
    from pyacl_torch_npu.gates import GRAD_IS_ENABLED, equals, has_dtype

    library = torch.library.Library("gated", "DEF")
    library.define("count(Tensor x, int n) -> int")
    library.impl("count", lambda x, n: 0, "PrivateUse1")
    x, count = torch.ones(1).npu(), torch.ops.gated.count

    def add_cure(conditions):
        override("count", namespace="gated", if_any=conditions)(lambda wheel, *a: wheel(*a) + 1)

    with torch.no_grad():
        add_cure([equals(1, 7)])
        assert [count(x, 6), count(x, 7), count(x.half(), 6)] == [0, 1, 0]
        add_cure([has_dtype(0, torch.float16), GRAD_IS_ENABLED])
        assert [count(x, 6), count(x, 7), count(x.half(), 6)] == [0, 2, 2]
        with torch.enable_grad():
            assert count(x, 6) == 2
        add_cure(None)
        assert count(x, 6) == 3


def test_a_kernel_is_kept_without_get_kernel(monkeypatch):
    """As on PyTorch 2.7 and 2.8."""
    from pyacl_torch_npu.cure import override

    monkeypatch.delattr(torch.library, "get_kernel", raising=False)
    library = torch.library.Library("kept", "DEF")
    library.define("scaled(Tensor x, *, int by=2) -> Tensor")
    library.impl("scaled", lambda x, by=2: x * by, "PrivateUse1")
    override("scaled", namespace="kept")(lambda wheel, x, **options: wheel(x, **options) + 1)
    x = torch.ones(1).npu()
    assert [torch.ops.kept.scaled(x).item(), torch.ops.kept.scaled(x, by=5).item()] == [3, 6]
