"""Gathers the findings of every process that records into one folder, and folds them.

Findings from C fold if they come from the same lines. Those through PyTorch fold by their cause.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from pyacl.check import pytorch
from pyacl.check.findings import Finding, Place, sites_of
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
    turn: int  # among its process's records
    is_echo: bool = False  # another rank has told of this very mismatch
    count: int = 0

    @property
    def precedence(self) -> tuple[bool, bool, int, str]:
        """Least for the one that stands for a mistake, whichever process was quickest."""
        finding = self.finding
        if not finding.is_through_torch:
            return False, False, 0, ""
        may_be_late = "follows" not in self.record.fields  # judged only when its work has run
        return finding.kind == "uninitialized-read", may_be_late, self.turn, str(finding.lines)


class Collector:
    def __init__(self, folder: Path, selection: Selection, *, with_subfolders: bool) -> None:
        self.records = Records(folder, with_subfolders=with_subfolders)
        self.suppressed: set[Hashable] = set()
        self.ignored_kinds: set[str] = set()
        self._selection = selection
        self._symbols = Symbols()
        self._folds: dict[Hashable, list[Source]] = {}
        self._mismatches: set[int] = set()
        self._turns = Counter[Path]()
        self._waits: dict[tuple[Path, int], Finding] = {}  # the first that shows each missing
        self._hidden_waits: set[Finding] = set()
        self._reads = defaultdict[Hashable, dict[str, Finding]](dict)  # by kind

    @property
    def findings(self) -> list[Finding]:
        """In the order in which they appeared."""
        return [_head(fold) for fold in self._folds.values()]

    def _is_wanted(self, record: Record) -> bool:
        kind = record.fields["kind"]
        if kind == "leak" and is_held_on_purpose(record.fields["subject"]["made"]):
            return False
        if kind not in self._selection.kinds:
            self.ignored_kinds.add(kind)
        return kind in self._selection.kinds

    def _is_echo(self, record: Record) -> bool:
        identity = record.fields.get("identity")
        is_known = identity in self._mismatches
        if identity is not None:
            self._mismatches.add(identity)
        return is_known

    def _first_of_its_wait(self, record: Record, finding: Finding) -> Finding:
        """The runtime says which conflicts one wait would have prevented (check/order/causes.h).

        The reuse of a block stands for no others, since its own fix is not that wait.
        """
        if "follows" not in record.fields or not finding.is_through_torch:
            return finding
        wait = record.path, record.fields["follows"]
        if finding.former is not None:
            return self._waits.get(wait, finding)
        first = self._waits.setdefault(wait, finding)
        self._waits[record.path, record.position] = first
        return first

    def _fold_unwritten_into_race(self, record: Record, finding: Finding) -> None:
        """A read that overtakes the first write is both."""
        for access in record.fields["accesses"] if finding.is_through_torch else ():
            kinds = self._reads[record.path, access["argument"], str(access["site"])]
            kinds.setdefault(finding.kind, finding)
            unwritten, race = kinds.get("uninitialized-read"), kinds.get("stream-race")
            if unwritten and race and unwritten.key != race.key:
                moved = self._folds.pop(unwritten.key, [])
                self._folds.setdefault(race.key, []).extend(moved)
                for source in moved:
                    source.finding.key = race.key

    def _add(self, record: Record) -> None:
        finding = Finding(record.fields, self._symbols)
        pytorch.translate(finding)
        first = self._first_of_its_wait(record, finding)
        if self._selection.suppresses(finding) or first in self._hidden_waits:
            self.suppressed.add(first.key if first in self._hidden_waits else finding.key)
            self._hidden_waits.add(finding)
            return
        finding.key = first.key
        self._turns[record.path] += 1
        source = Source(record, finding, self._turns[record.path], self._is_echo(record))
        self._folds.setdefault(finding.key, []).append(source)
        self._fold_unwritten_into_race(record, finding)

    def read_new(self) -> list[Finding]:
        """The findings that no earlier call gave. Their counts are left to `recount`."""
        records = [record for record in self.records.read_new() if self._is_wanted(record)]
        if not records:
            return []
        self._symbols.learn(site for record in records for site in sites_of(record.fields))
        known = set(self._folds)
        for record in records:
            self._add(record)
        return [_head(fold) for key, fold in self._folds.items() if key not in known]

    def recount(self) -> list[Source]:
        """Brings the counts up to date, and gives the records that are new or have repeated."""
        changed = []
        for fold in self._folds.values():
            head, places = _head(fold), dict[Hashable, Place]()
            head.count = head.leaked_bytes = 0
            head.pids = {source.record.fields["pid"] for source in fold}
            for source in sorted(fold, key=lambda source: source.precedence):
                if source.is_echo:
                    continue
                count, leaked_bytes = source.record.tally()
                head.count += count
                head.leaked_bytes += leaked_bytes
                finding = source.finding
                if finding.is_through_torch and finding.frame.place != head.frame.place:
                    places.setdefault(finding.frame.place, Place(finding.frame)).count += count
                if count > source.count:
                    source.count = count
                    changed.append(source)
            head.also = list(places.values())
        return changed


def _head(fold: list[Source]) -> Finding:
    return min(fold, key=lambda source: source.precedence).finding
