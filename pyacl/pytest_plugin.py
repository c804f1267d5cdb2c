"""pyacl's pytest plugin: two fixtures, and an option under which a finding fails its test.

pytest loads this in every project that has pyacl installed, so it does nothing until it is asked.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from argparse import Namespace

    from pyacl import Device, Stream

_NAME = "pyacl-check"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pyacl", "pyacl's checker (each option implies --pyacl-check)").addoption
    add("--pyacl-check", action="store_true", help="fail a test that causes a finding")
    add("--pyacl-kinds", metavar="A,B", action="append", help="report only these kinds")
    add("--pyacl-ignore-kinds", metavar="A,B", action="append", help="do not report these kinds")
    add("--pyacl-suppressions", metavar="FILE", action="append", help="findings to hide")


def _start_checking(config: pytest.Config, options: Namespace) -> None:
    choices = (options.pyacl_kinds, options.pyacl_ignore_kinds, options.pyacl_suppressions)
    if not (options.pyacl_check or any(choices)) or config.pluginmanager.has_plugin(_NAME):
        return
    from pyacl.check.pytest_run import CheckedRun
    from pyacl.check.selection import Selection, SelectionError

    try:
        selection = Selection(*choices, option_prefix="--pyacl-")
    except SelectionError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(CheckedRun(config, selection), _NAME)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may start the runtime."""
    _start_checking(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    """For when it is a conftest.py that names this plugin."""
    _start_checking(config, config.option)


@pytest.fixture
def pyacl_device() -> Iterator[Device]:
    """Device 0, current during the test. Its work is waited for afterwards."""
    from pyacl import Device

    with Device(0) as device:
        yield device


@pytest.fixture
def pyacl_stream(pyacl_device: Device) -> Iterator[Stream]:
    """A new stream on pyacl_device, current during the test, then waited for and closed."""
    from pyacl import Stream

    with Stream(pyacl_device) as stream:
        yield stream
