"""Settings that hold for a whole process, and the ways in which one ends."""

from pathlib import Path

import pytest
import torch
import torch_npu
from programs import python

HERE = Path(__file__).parent

# The wheel says this on every chip before the Ascend 950.
PADDING_NOTICE = "require processing for 32 padding size"


@pytest.mark.parametrize(
    "variables",
    [
        {"TASK_QUEUE_ENABLE": "1"},
        {"TASK_QUEUE_ENABLE": "2", "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"},
    ],
    ids=["queue-1", "queue-2-expandable"],
)
def test_the_runtime_under_other_settings(variables):
    result = python("-m", "pytest", "-q", HERE / "test_runtime.py", **variables)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("queue", "expandable"), [("0", True), ("1", False), ("2", False)])
def test_exit_is_clean_with_work_still_queued(queue, expandable):
    program = """if True:
        import torch
        for device in ("npu:0", "npu:1"):
            with torch.npu.stream(torch.npu.Stream(device)):
                x = torch.zeros(4 << 20, device=device)
                for _ in range(50):
                    x += 1
                pinned = x.to("cpu", non_blocking=True)
        print("end")
    """
    allocator = f"expandable_segments:{expandable}"
    result = python("-c", program, TASK_QUEUE_ENABLE=queue, PYTORCH_NPU_ALLOC_CONF=allocator)
    noise = [line for line in result.stderr.splitlines() if PADDING_NOTICE not in line]
    assert (result.returncode, result.stdout, noise) == (0, "end\n", [])


def test_a_missing_single_operator_is_named_at_its_line_and_the_program_goes_on():
    x = torch.ones(3, 4).npu()
    with pytest.raises(RuntimeError, match=r'(?s)^pyacl does not .* type "NPUGetFloatDebugStatus"'):
        torch_npu.npu_get_float_status(x, 1)
    assert (x + 1).tolist() == [[2] * 4] * 3


def test_a_missing_aclnn_operator_is_named_at_its_line():
    with pytest.raises(RuntimeError, match=r"aclnnFfnWorkerBatching\b.* not in libopapi"):
        torch_npu.npu_ffn_worker_batching(torch.zeros(1024).char().npu(), 1, [1, 1, 1, 8])


@pytest.mark.cure("stopped-queue")
def test_a_missing_operator_behind_the_wheels_queue_ends_the_program_with_its_name():
    program = (
        "import torch, torch_npu; torch_npu.npu_get_float_status(torch.ones(8).npu(), 1).cpu()"
    )
    result = python("-c", program, TASK_QUEUE_ENABLE="1")
    assert result.returncode == 1, result.stderr
    assert 'no operator of the type "NPUGetFloatDebugStatus"' in result.stderr


def test_a_cpu_fallback_fails_a_test_that_does_not_name_it(tmp_path):
    (tmp_path / "conftest.py").symlink_to(HERE / "conftest.py")
    (tmp_path / "test_guard.py").write_text(
        "import pytest, torch\n"
        "def test_unnamed(): torch.special.bessel_j0(torch.ones(3).npu())\n"
        "@pytest.mark.cpu_fallback('aten::special_bessel_j1.out')\n"
        "def test_named(): torch.special.bessel_j1(torch.ones(3).npu())\n"
    )
    output = python("-m", "pytest", "-q", tmp_path).stdout
    assert "fell back to the CPU: aten::special_bessel_j0.out" in output
    assert "1 failed, 1 passed" in output


@pytest.mark.cure("gelu-tanh", "max-pool-indices")
def test_the_wheels_compatible_mode_gives_tanh_gelu_and_pooling_indices():
    program = """if True:
        import torch
        from torch.nn import functional as F
        x = torch.randn(2, 3, 9, 8)
        def f(x):
            return F.gelu(x, approximate="tanh"), *F.max_pool2d(x, 2, return_indices=True)
        torch.testing.assert_close(f(x.npu()), f(x), check_device=False, check_dtype=False)
    """
    result = python("-c", program, TORCH_NPU_USE_COMPATIBLE_IMPL="1")
    assert result.returncode == 0, result.stderr
