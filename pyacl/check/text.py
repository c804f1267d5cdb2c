"""Findings as text for a terminal."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Sized
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from pyacl.check.findings import Access, Call, Finding
from pyacl.check.frames import Frame, headline
from pyacl.check.records import Totals
from pyacl.check.selection import Selection
from pyacl.check.source import line_text

_CALLERS_SHOWN = 3
_PLACES_SHOWN = 3


def _escaped(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) & 0xFF:02x}"
    return character if character.isprintable() else ascii(character)[1:-1]


def printable(lines: Iterable[str]) -> str:
    """Joins lines, in which no path or name can move the cursor or start a line of its own."""
    return "\n".join("".join(map(_escaped, line)) for line in lines)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _where(frame: Frame) -> str:
    place = frame.place or "an unknown place"
    with suppress(OSError):  # the working folder may be gone
        place = place.removeprefix(f"{Path.cwd()}{os.sep}")
    return f"{place} in {frame.function}" if frame.function else place


def _place_lines(lead: str, frame: Frame) -> Iterator[str]:
    yield f"    {lead} {_where(frame)}"
    if text := line_text(frame):
        yield f"      {text}"


def _call_lines(title: str, call: Call) -> Iterator[str]:
    if call.step or call.forward or call.backward:
        title += ", in the backward pass" + (f" ({call.step})" if call.step else "")
    yield f"  {title}"
    forward, backward = headline(call.forward), headline(call.backward)
    if call.stack:
        if call.inner is not None:
            yield f"    inside {_where(call.inner)}"
        lead = "captured at" if call.replay else "at"
        yield from _place_lines("forward call at" if call.frame is forward else lead, call.frame)
        outer = call.stack[call.stack.index(call.frame) + 1 :]
        callers = [frame for frame in outer if frame.is_users and frame.file is not None]
        yield from (f"    from {_where(frame)}" for frame in callers[:_CALLERS_SHOWN])
    origins = {"forward call at": forward, "backward pass from": backward}
    for lead, frame in (origins | {"replayed at": headline(call.replay)}).items():
        if frame.place is not None and frame is not call.frame:
            yield from _place_lines(lead, frame)


def _ranks(ranks: list[int]) -> str:
    """Such as "rank 3" or "ranks 0, 2-5"."""
    runs = [
        [rank for _, rank in run] for _, run in groupby(enumerate(ranks), lambda x: x[1] - x[0])
    ]
    parts = (f"{run[0]}-{run[-1]}" if run[2:] else ", ".join(map(str, run)) for run in runs)
    return f"{'rank' if len(ranks) == 1 else 'ranks'} {', '.join(parts)}"


def _title(access: Access, is_first: bool) -> str:
    if access.request is not None:
        return f"{_ranks(access.ranks)}: {access.request}"
    lead = "" if is_first else "earlier "
    argument = f" of {access.argument}" if access.argument else ""
    stream = "" if access.stream is None else f" on stream {access.stream}"
    return f"{lead}{access.action}{argument} by {access.call.name or 'host code'}{stream}"


def describe(finding: Finding) -> Iterator[str]:
    yield f"{finding.kind}: {finding.message}"
    for index, access in enumerate(finding.accesses):
        yield from _call_lines(_title(access, index == 0), access.call)
    if finding.allocated is not None and finding.is_through_torch:
        places = [access.call.frame for access in finding.accesses]
        if finding.is_of_block and finding.allocated.frame not in places:  # else it adds nothing
            yield from _call_lines("the tensor was made", finding.allocated)
    elif finding.allocated is not None:
        made = f"of {counted(finding.size, 'byte')} allocated" if finding.size else "made"
        title = f"{finding.what} {made} by {finding.allocated.name}"
        yield from _call_lines(title, finding.allocated)
    if finding.freed is not None and all(access.action != "free" for access in finding.accesses):
        yield from _call_lines(f"freed by {finding.freed.name}", finding.freed)
    if finding.former is not None:
        title = "tensor" if finding.is_through_torch else "block"
        yield from _call_lines(
            f"the earlier {title}, whose memory this was, was made", finding.former
        )
    yield f"  fix: {finding.fix}"


def tally(finding: Finding) -> str:
    """One line, with the count."""
    call = finding.calls[0].name if finding.calls else None
    parts = [counted(finding.count, "time")]
    if finding.leaked_bytes:
        parts.append(counted(finding.leaked_bytes, "byte"))
    if finding.also:
        shown = [_where(place.frame._replace(function=None)) for place in finding.also]
        more = f" and {len(shown) - _PLACES_SHOWN:,} more" if shown[_PLACES_SHOWN:] else ""
        parts.append(f"also at {', '.join(shown[:_PLACES_SHOWN])}{more}")
    if len(finding.pids) > 1:
        parts.append(f"in {len(finding.pids)} processes")
    where = _where(finding.frame)
    if finding.calls and (inner := finding.calls[0].inner):
        where += f", inside {_where(inner).rpartition('-packages/')[2]}"
    return f"{finding.kind}, {call or 'host code'} at {where}: {', '.join(parts)}"


def hints(findings: Iterable[Finding]) -> Iterator[str]:
    frames = (call.frame for f in findings for call in f.calls if not call.is_through_torch)
    if any(frame.module and frame.file is None for frame in frames):
        if shutil.which("addr2line"):
            yield "for source lines, compile with -g and do not strip the program"
        else:
            yield "for source lines, install addr2line (binutils) and compile with -g"


def unmatched_rules(selection: Selection) -> Iterator[str]:
    for rule in selection.unmatched():
        yield f"{rule.where}: this suppression matched nothing: {rule.kind} {rule.pattern}"


def unknown_operators(totals: Totals) -> Iterator[str]:
    """So that silence about them is not read as support."""
    if unknown := len(totals.without_evidence):
        used = counted(len(totals.with_evidence | totals.without_evidence), "kind")
        yield (
            f"of the {used} of operator used, {unknown:,} {'has' if unknown == 1 else 'have'} no "
            "evidence for this chip, which may refuse more; see `pyacl chips`"
        )


def closing_line(
    findings: Sized, suppressed: Sized, ignored_kinds: Collection[str], totals: Totals
) -> str:
    if totals.processes == 0 and not totals.is_incomplete:
        return "nothing was checked: no process reached pyacl's runtime"
    found = len(findings)
    parts = [counted(found, "finding") if found else "no findings"]
    if suppressed:
        parts.append(f"{len(suppressed):,} suppressed")
    if ignored_kinds:
        parts.append(f"some ignored ({', '.join(sorted(ignored_kinds))})")
    line = (
        f"{', '.join(parts)}; checked {counted(totals.operators, 'operator')}, "
        f"{counted(totals.copies, 'copy', 'copies')} and "
        f"{counted(totals.allocations, 'allocation')} in "
        f"{counted(totals.processes, 'process', 'processes')}"
    )
    if totals.still_running:
        line += f", of which {totals.still_running} had not ended"
    if totals.is_incomplete:
        line += "; the records are incomplete (memory or disk ran out, or some were lost)"
    return line
