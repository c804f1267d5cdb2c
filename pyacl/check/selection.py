"""Which findings the user wants: kinds, and suppression files."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pyacl.check.findings import Finding
from pyacl.check.kinds import KINDS

_COMMENT = re.compile(r"(^|\s)#.*")
_RULE = re.compile(r"([^\s:]*)\s*:?\s*(.*)")


class SelectionError(ValueError):
    pass


class Rule(NamedTuple):
    where: str
    kind: str
    pattern: str


def _kind(word: str, where: str) -> str:
    kind = word.lower().replace("_", "-")
    if kind not in KINDS:
        raise SelectionError(f"{where}: {word!r} is not a kind; the kinds are {', '.join(KINDS)}")
    return kind


def _kinds(lists: Sequence[str], option: str) -> set[str]:
    words = " ".join(lists).replace(",", " ").split()
    return {_kind(word, option) for word in words or [""]}


def _rules(name: str) -> Iterator[Rule]:
    try:
        data = Path(os.path.expanduser(name)).read_bytes()  # noqa: PTH111 (Path's may raise)
    except OSError as error:
        raise SelectionError(f"suppressions {name!r} cannot be read: {error.strerror}") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        rule = _RULE.match(_COMMENT.sub("", line).strip())
        if rule is None or not rule[0]:
            continue
        where = f"{name}:{number}"
        kind = "*" if rule[1] == "*" else _kind(rule[1], where)
        if not rule[2]:
            raise SelectionError(
                f"{where}: {rule[1]!r} needs a pattern after it: a call, function, file or module, "
                "or * for all"
            )
        yield Rule(where, kind, rule[2])


def _names(finding: Finding) -> set[str]:
    """All that a pattern may match. A path also goes by each of its tails."""
    names: set[str | None] = set()
    for call in finding.calls:
        names.add(call.name)
        for frame in (*call.stack, *call.forward, *call.backward, *call.replay):
            function = frame.function or ""
            names |= {function, function.partition("(")[0], function.rpartition(".")[2]}
            for path in filter(None, (frame.module, frame.file, frame.file and frame.place)):
                parts = path.split("/")
                names.update("/".join(parts[start:]) for start in range(len(parts)))
    return {name for name in names if name}


class Selection:
    def __init__(
        self,
        kinds: Sequence[str] | None = None,
        ignored_kinds: Sequence[str] | None = None,
        suppression_files: Sequence[str] | None = None,
        option_prefix: str = "--",
    ) -> None:
        self.kinds = _kinds(kinds, f"{option_prefix}kinds") if kinds else set(KINDS)
        if ignored_kinds:
            self.kinds -= _kinds(ignored_kinds, f"{option_prefix}ignore-kinds")
        if not self.kinds:
            raise SelectionError(f"{option_prefix}ignore-kinds leaves no kind to report")
        self._rules = [rule for name in suppression_files or () for rule in _rules(name)]
        self.matched: set[str] = set()  # where those rules are that have hidden something

    def suppresses(self, finding: Finding) -> bool:
        rules = [rule for rule in self._rules if rule.kind in ("*", finding.kind)]
        names = _names(finding) if rules else set()
        matched = {
            rule.where
            for rule in rules
            if rule.pattern in names or any(fnmatchcase(name, rule.pattern) for name in names)
        }
        self.matched |= matched
        return bool(matched)

    def unmatched(self) -> list[Rule]:
        """Less those of kinds that are not reported, which had no chance."""
        rules = dict.fromkeys(rule for rule in self._rules if rule.kind in ("*", *self.kinds))
        return [rule for rule in rules if rule.where not in self.matched]
