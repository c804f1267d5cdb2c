"""`./dev test-vllm` runs these tests, in a network namespace that has only 127.0.0.1."""

import os
import socket

import pytest

os.environ |= {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
}


def pytest_configure():
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        raise pytest.UsageError("vLLM listens on every address; run these with ./dev test-vllm")


@pytest.fixture(scope="session", autouse=True)
def caches(tmp_path_factory):
    """A graph that an earlier run compiled could hide a change."""
    os.environ["VLLM_CACHE_ROOT"] = str(tmp_path_factory.mktemp("vllm"))
    os.environ["VLLM_CONFIG_ROOT"] = str(tmp_path_factory.mktemp("vllm-config"))
