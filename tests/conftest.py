"""Makes the tests independent of the settings in the shell that started them, and of the build."""

import os
import signal

import pytest

# Each has its own command of `./dev`, and its own environment.
collect_ignore = ["clients/recipes", "clients/torch_npu", "clients/vllm", "clients/onnxruntime"]

# PYACL_ISA and PYACL_NUM_THREADS stay: every test must pass under any value of those.
for name in ("PYACL_DEVICE_COUNT", "PYACL_DEVICE_MEMORY", "PYACL_SOC", "ASCEND_RT_VISIBLE_DEVICES"):
    os.environ.pop(name, None)
for name in ("PYACL_OPERATOR_LIBRARIES", "PYACL_SOC_LIMITS"):
    os.environ.pop(name, None)
for name in ("PYACL_FAIL", "PYACL_DELAY_STREAMS", "PYACL_TRACE"):
    os.environ.pop(name, None)
for name in ("HCCL_CONNECT_TIMEOUT", "HCCL_EXEC_TIMEOUT", "HCCL_IF_IP", "HCCL_SOCKET_IFNAME"):
    os.environ.pop(name, None)

# A shell's background job starts with SIGINT ignored, and would pass that on to every program.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The reference works on small tensors, where its threads would only spin beside other tests.
os.environ["OMP_NUM_THREADS"] = "1"


def pytest_runtest_setup(item):
    sanitizer = os.environ.get("TEST_SANITIZER")
    for mark in item.iter_markers("unsanitized"):
        if sanitizer and mark.kwargs.get("only", sanitizer) == sanitizer:
            pytest.skip(f"not under the {sanitizer} sanitizer: {mark.args[0]}")
