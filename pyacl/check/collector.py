"""Gathers the findings of every process that records into one folder."""

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from pyacl.check.findings import Finding, sites_of
from pyacl.check.frames import Symbols
from pyacl.check.owners import is_held_on_purpose
from pyacl.check.records import Record, Records
from pyacl.check.selection import Selection

VARIABLE = "PYACL_CHECK_DIR"


@dataclass
class Source:
    """A record, as a finding with its own stacks, and its count at the last look."""

    record: Record
    finding: Finding
    count: int = 0


class Collector:
    def __init__(self, folder: Path, selection: Selection, *, with_subfolders: bool) -> None:
        self.records = Records(folder, with_subfolders=with_subfolders)
        self.suppressed: set[Hashable] = set()
        self.ignored_kinds: set[str] = set()
        self._selection = selection
        self._symbols = Symbols()
        self._findings: dict[Hashable, Finding] = {}
        self._sources: list[Source] = []
        self._mismatches: set[int] = set()

    @property
    def findings(self) -> list[Finding]:
        """In the order in which they appeared."""
        return list(self._findings.values())

    def _is_wanted(self, record: Record) -> bool:
        kind = record.fields["kind"]
        if kind == "leak" and is_held_on_purpose(record.fields["subject"]["made"]):
            return False
        if kind not in self._selection.kinds:
            self.ignored_kinds.add(kind)
        return kind in self._selection.kinds

    def _is_echo(self, record: Record) -> bool:
        """Whether another rank has told of this very mismatch."""
        identity = record.fields.get("identity")
        is_known = identity in self._mismatches
        if identity is not None:
            self._mismatches.add(identity)
        return is_known

    def read_new(self) -> list[Finding]:
        """The findings that no earlier call gave. Their counts are left to `recount`."""
        records = [record for record in self.records.read_new() if self._is_wanted(record)]
        self._symbols.learn(site for record in records for site in sites_of(record.fields))
        new = []
        for record in records:
            finding = Finding(record.fields, self._symbols)
            if self._selection.suppresses(finding):
                self.suppressed.add(finding.key)
                continue
            first = self._findings.setdefault(finding.key, finding)
            first.pids.add(record.fields["pid"])
            if not self._is_echo(record):
                self._sources.append(Source(record, finding))
            if first is finding:
                new.append(finding)
        return new

    def recount(self) -> list[Source]:
        """Brings the counts up to date, and gives the records that are new or have repeated."""
        for finding in self._findings.values():
            finding.count = finding.leaked_bytes = 0
        changed = []
        for source in self._sources:
            count, leaked_bytes = source.record.tally()
            first = self._findings[source.finding.key]
            first.count += count
            first.leaked_bytes += leaked_bytes
            if count > source.count:
                source.count = count
                changed.append(source)
        return changed
