"""pyacl's pytest plugin: two fixtures, and an option under which a finding fails its test.

pytest loads this in every project that has pyacl installed, so it does nothing until it is asked.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from argparse import Namespace

    from pyacl import Device, Stream

_NAME = "pyacl-check"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pyacl", "pyacl's checker (each option implies --pyacl-check)").addoption
    add("--pyacl-check", action="store_true", help="fail a test that causes a finding")
    add("--pyacl-sarif", metavar="FILE", help="also write the findings as SARIF")
    add("--pyacl-kinds", metavar="A,B", action="append", help="report only these kinds")
    add("--pyacl-ignore-kinds", metavar="A,B", action="append", help="do not report these kinds")
    add("--pyacl-suppressions", metavar="FILE", action="append", help="findings to hide")


def _start_checking(config: pytest.Config, options: Namespace) -> None:
    choices = (options.pyacl_kinds, options.pyacl_ignore_kinds, options.pyacl_suppressions)
    is_wanted = options.pyacl_check or options.pyacl_sarif is not None or any(choices)
    if not is_wanted or config.pluginmanager.has_plugin(_NAME):
        return
    from pyacl.check import sarif
    from pyacl.check.pytest_run import CheckedRun
    from pyacl.check.selection import Selection, SelectionError
    from pyacl.cli.output_file import Outputs
    from pyacl.cli.tool import UsageError

    try:
        selection = Selection(*choices, option_prefix="--pyacl-")
        write_log = None
        if options.pyacl_sarif is not None:
            outputs = Outputs([*options.file_or_dir, *(options.pyacl_suppressions or ())])
            log = outputs.add("--pyacl-sarif", options.pyacl_sarif, (sarif.OPENING,))
            write_log = partial(log.write, command="pytest")
    except (SelectionError, UsageError) as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(CheckedRun(config, selection, write_log), _NAME)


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
