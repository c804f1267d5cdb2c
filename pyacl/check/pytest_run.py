"""The hooks of `pytest --pyacl-check`. Each xdist worker has a folder of records to itself."""

import ctypes
import os
import shutil
import tempfile
from collections.abc import Callable, Generator, Hashable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest

from pyacl.check import sarif, text
from pyacl.check.collector import VARIABLE, Collector, Source
from pyacl.check.findings import Finding
from pyacl.check.records import Json, Totals
from pyacl.check.selection import Selection


def _is_runtime_loaded() -> bool:
    try:
        ctypes.CDLL("libascendcl.so", os.RTLD_NOLOAD)
    except OSError:
        return False
    return True


def _is_caused_by(item: pytest.Item, source: Source) -> bool:
    """A reset shows what earlier tests leaked too, so for a leak the stack must agree."""
    if source.finding.kind != "leak" or source.record.fields["pid"] != os.getpid():
        return True
    code = getattr(getattr(item, "function", None), "__code__", None)
    return code is not None and any(
        frame.file == code.co_filename and frame.function in (code.co_name, code.co_qualname)
        for frame in source.finding.calls[0].stack
    )


def _described(sources: list[Source]) -> list[str]:
    firsts: dict[Hashable, Finding] = {}
    for source in sources:
        firsts.setdefault(source.finding.key, source.finding)
    findings = firsts.values()
    described = [text.printable(text.describe(finding)) for finding in findings]
    return [*described, *text.hints(findings)]


class CheckedRun:
    def __init__(
        self,
        config: pytest.Config,
        selection: Selection,
        write_log: Callable[[list[str]], bool] | None,
    ) -> None:
        # Inside the folder of `pyacl run --check`, the records last until that has read them.
        outer = os.environ.get(VARIABLE, "")
        is_nested = bool(outer) and Path(outer).is_dir()
        self._folder = Path(tempfile.mkdtemp(prefix="pyacl-", dir=outer if is_nested else None))
        if not is_nested:
            config.add_cleanup(lambda: shutil.rmtree(self._folder, ignore_errors=True))
        environment = pytest.MonkeyPatch()
        environment.setenv(VARIABLE, str(self._folder))
        config.add_cleanup(environment.undo)

        self._selection, self._write_log, self._root = selection, write_log, sarif.repository_root()
        self._may_be_late = _is_runtime_loaded()
        self._collector = Collector(self._folder, selection, with_subfolders=False)
        self._unclaimed: list[Source] = []
        self._outcomes: list[Json] = []  # of each worker, and of this process

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        if not self._may_be_late:
            return
        from pyacl import api

        api.pyaclGetThreadCount()  # a process's first call decides whether it is checked
        if not any(self._folder.glob(f"{os.getpid()}-*.totals")):
            raise pytest.UsageError(
                "--pyacl-check: pyacl's runtime was already started, so the tests cannot be "
                "checked; start it later, or run `pyacl run --check pytest` without this option"
            )

    def _take_changes(self) -> list[Source]:
        self._collector.read_new()
        return self._collector.recount()

    def _take_findings(self, item: pytest.Item) -> str:
        changes = self._take_changes()
        self._unclaimed += [source for source in changes if not _is_caused_by(item, source)]
        return "\n\n".join(_described([s for s in changes if _is_caused_by(item, s)]))

    def _judge(self, item: pytest.Item, phase: str) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            yield
        except pytest.skip.Exception:
            if not (found := self._take_findings(item)):
                raise
        except BaseException:
            item.add_report_section(phase, "pyacl findings", self._take_findings(item))
            raise
        else:
            found = self._take_findings(item)
        if found:
            raise pytest.fail.Exception(found, pytrace=False) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._unclaimed += self._take_changes()
        yield from self._judge(item, "setup")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._judge(item, "call")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._judge(item, "teardown")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        crashed = {"totals": asdict(Totals(is_incomplete=True))}
        self._outcomes.append(getattr(node, "workeroutput", {}).get("pyacl", crashed))

    def _gathered(self, name: str) -> list[str]:
        return list(dict.fromkeys(x for outcome in self._outcomes for x in outcome.get(name, ())))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._unclaimed += self._take_changes()
        outcome = {
            "unclaimed": _described(self._unclaimed),
            "found": {repr(f.key): f.as_json() for f in self._collector.findings},
            "matched": sorted(self._selection.matched),
            "suppressed": [repr(key) for key in self._collector.suppressed],
            "ignored": sorted(self._collector.ignored_kinds),
            "totals": asdict(self._collector.records.totals()),
        }
        self._outcomes.append(outcome)
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["pyacl"] = outcome
            return
        is_saved = self._write_log is None or self._write_log([self._sarif_log()])
        if (
            self._gathered("unclaimed") or not is_saved
        ) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _totals(self) -> Totals:
        parts = [outcome["totals"] for outcome in self._outcomes]
        sums: Json = asdict(Totals())
        for part in parts:
            for name, value in part.items():
                sums[name] = sums[name] | value if isinstance(value, set) else sums[name] + value
        sums["still_running"] = 0  # pytest itself is
        return Totals(**sums)

    def _sarif_log(self) -> str:
        records: dict[str, Json] = {}
        for outcome in self._outcomes:
            for key, record in outcome.get("found", {}).items():
                records.setdefault(key, record | {"count": 0})["count"] += record["count"]
        return sarif.log(records.values(), self._root, is_complete=self._totals().is_whole)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if unclaimed := self._gathered("unclaimed"):
            terminalreporter.section("pyacl findings outside any test", red=True)
            terminalreporter.line("\n\n".join(unclaimed))
        self._selection.matched.update(self._gathered("matched"))
        for line in text.unmatched_rules(self._selection):
            terminalreporter.line(text.printable([f"pyacl: {line}"]))
        totals = self._totals()
        for line in text.unknown_operators(totals):
            terminalreporter.line(f"pyacl: {line}")
        found, suppressed, ignored = map(self._gathered, ("found", "suppressed", "ignored"))
        terminalreporter.line(f"pyacl: {text.closing_line(found, suppressed, ignored, totals)}")
