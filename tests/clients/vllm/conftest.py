"""`./dev test-vllm` runs these tests, in a network namespace that has only 127.0.0.1."""

import os

import pytest

from clients.vllm import isolation

os.environ |= isolation.VARIABLES


def pytest_configure():
    if not isolation.is_isolated():
        raise pytest.UsageError("vLLM listens on every address; run these with ./dev test-vllm")


@pytest.fixture(scope="session", autouse=True)
def caches(tmp_path_factory):
    """A graph that an earlier run compiled could hide a change."""
    os.environ["VLLM_CACHE_ROOT"] = str(tmp_path_factory.mktemp("vllm"))
    os.environ["VLLM_CONFIG_ROOT"] = str(tmp_path_factory.mktemp("vllm-config"))
