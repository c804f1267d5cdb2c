"""The tool behind `pyacl run --check`: shows findings as they appear, then counts them."""

from pathlib import Path

from pyacl.check import sarif, text
from pyacl.check.collector import VARIABLE, Collector
from pyacl.check.selection import Selection
from pyacl.cli.output_file import OutputFile
from pyacl.cli.tool import tell

FOUND_STATUS = 66


class Checker:
    _collector: Collector

    def __init__(
        self, selection: Selection, reports: list[OutputFile], logs: list[OutputFile]
    ) -> None:
        """`reports` get JSON Lines, and `logs` SARIF."""
        self._selection = selection
        self._reports, self._logs = reports, logs
        self._root = sarif.repository_root()

    def variables(self, folder: Path) -> dict[str, str]:
        self._collector = Collector(folder, self._selection, with_subfolders=True)
        return {VARIABLE: str(folder)}

    def poll(self) -> None:
        for finding in self._collector.read_new():
            tell(f"pyacl: {text.printable(text.describe(finding))}\n")

    def finish(self, status: int) -> int:
        self.poll()
        collector = self._collector
        collector.recount()
        findings = collector.findings
        totals = collector.records.totals()
        saved = [report.write(f.json_line() for f in findings) for report in self._reports]
        for log in self._logs:
            records = (finding.as_json() for finding in findings)
            saved.append(log.write([sarif.log(records, self._root, is_complete=totals.is_whole)]))
        closing = text.closing_line(findings, collector.suppressed, collector.ignored_kinds, totals)
        lines = [*map(text.tally, findings), *text.hints(findings)]
        lines += [*text.unmatched_rules(self._selection), *text.unknown_operators(totals), closing]
        tell(text.printable(f"pyacl: {line}" for line in lines))
        if status != 0:
            return status
        return FOUND_STATUS if findings else int(totals.is_incomplete or not all(saved))
