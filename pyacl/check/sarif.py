"""A report's records as a SARIF 2.1.0 log, in the form that GitHub's code scanning takes."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

from pyacl.check.frames import Frame
from pyacl.check.kinds import KINDS
from pyacl.check.records import Json
from pyacl.check.source import line_text

OPENING = b'{\n  "version": "2.1.0",'

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_ROOT = "%SRCROOT%"
_MOST_RELATED = 100  # GitHub shows no more


def is_sarif_name(name: str) -> bool:
    return name.lower().endswith((".sarif", ".sarif.json"))


def repository_root() -> Path:
    """The working folder, if that is in no repository."""
    try:
        folder = Path.cwd()
    except OSError:
        return Path("/")
    roots = [each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")]
    workspace = Path(os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or folder))
    return roots[0] if roots else workspace if folder.is_relative_to(workspace) else folder


def _message(text: str) -> Json:
    """Brackets would make links, and braces placeholders."""
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", text))}


def _frame(fields: Json) -> Frame:
    return Frame(*(fields.get(name) for name in Frame._fields))


def _calls(record: Json) -> Iterator[tuple[str, Json]]:
    """Each with its part in the finding."""
    for index, access in enumerate(record["accesses"]):
        title = f"{'earlier ' * bool(index)}{access['action']} by {access['call'] or 'host code'}"
        if access.get("request"):
            title = f"ranks {', '.join(map(str, access['ranks']))}: {access['request']}"
        if access["step"]:
            title += f", in the backward pass ({access['step']})"
        yield title, access
        origins = {"forward": "its forward call", "backward": "its backward pass began here"}
        for name, role in (origins | {"replay": "its graph is replayed here"}).items():
            if access[name]:
                yield f"{title}: {role}", access[name]
    for name in ("allocated", "freed", "former"):
        if record[name]:
            yield (
                "its memory's former tensor was made here" if name == "former" else name,
                record[name],
            )


class _Log:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen = Counter[str]()

    def _relative(self, file: str) -> Path | None:
        # A report spells the bytes that are not UTF-8.
        raw = re.sub(r"\\x([89a-f][0-9a-f])", lambda m: chr(0xDC00 + int(m[1], 16)), file)
        paths = (Path(os.path.realpath(raw)), Path(os.path.normpath(raw)))
        inside = (path for path in paths if path.is_relative_to(self._root))
        return next((path.relative_to(self._root) for path in inside), None)

    def _is_annotatable(self, frame: Frame) -> bool:
        file = frame.file or ""
        return frame.is_users and Path(file).is_absolute() and self._relative(file) is not None

    def _artifact(self, file: str) -> Json:
        if not Path(file).is_absolute():
            return {"uri": quote(file)}
        if (relative := self._relative(file)) is None:
            return {"uri": Path(file).as_uri()}
        return {"uri": quote(os.fsencode(relative)), "uriBaseId": _ROOT}

    def _location(self, frame: Frame, title: str | None = None) -> Json:
        physical = {"artifactLocation": self._artifact(frame.file or frame.module or "unknown")}
        if frame.file and (frame.line or 0) > 0:
            physical["region"] = {"startLine": frame.line}
            if text := line_text(frame):
                physical["region"]["snippet"] = {"text": text}
        location: Json = {"physicalLocation": physical}
        if frame.function:
            location["logicalLocations"] = [{"name": frame.function, "kind": "function"}]
        return location | ({"message": _message(title)} if title else {})

    def _fingerprint(self, record: Json) -> str:
        """The same after lines move, and in another checkout. Equal ones are numbered."""
        parts = [record["kind"]]
        for call in record["accesses"] or filter(None, [record["allocated"]]):
            frame = _frame(call)
            file = frame.file or frame.module or ""
            name = self._relative(file) if self._is_annotatable(frame) else Path(file).name
            parts += [call["call"], str(name), frame.function, line_text(frame)]
        digest = hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
        self._seen[digest] += 1
        return f"{digest}:{self._seen[digest]}"

    def result(self, record: Json) -> Json:
        calls = list(_calls(record))
        frames = [_frame(record)] * bool(record["file"]) + [_frame(call) for _, call in calls]
        frames += [_frame(frame) for _, call in calls for frame in call["stack"]]
        primary = next(filter(self._is_annotatable, frames), frames[0] if frames else Frame())
        others = [*calls, *(("the same mistake shows here", place) for place in record["also"])]
        related = [
            {"id": number, **self._location(_frame(call), title)}
            for number, (title, call) in enumerate(others[:_MOST_RELATED], 1)
        ]
        stacks = [
            {
                "message": _message(title),
                "frames": [{"location": self._location(_frame(frame))} for frame in call["stack"]],
            }
            for title, call in calls
        ]
        return {
            "ruleId": record["kind"],
            "ruleIndex": list(KINDS).index(record["kind"]),
            "level": _level(record["kind"]),
            "message": _message(f"{record['message']}. Fix: {record['fix']}."),
            "locations": [self._location(primary)],
            "relatedLocations": related,
            "stacks": [stack for index, stack in enumerate(stacks) if stack not in stacks[:index]],
            "occurrenceCount": max(record["count"], 1),
            "partialFingerprints": {"pyaclFinding/v1": self._fingerprint(record)},
        }


def _level(kind: str) -> str:
    return "warning" if kind == "leak" else "error"


def _rule(kind: str) -> Json:
    what, help_text = KINDS[kind]
    return {
        "id": kind,
        "name": kind.title().replace("-", ""),
        "shortDescription": {"text": what},
        "fullDescription": {"text": f"{what}."},
        "help": {"text": help_text, "markdown": help_text},
        "defaultConfiguration": {"level": _level(kind)},
        "properties": {"tags": ["correctness"], "precision": "high"},
    }


def log(records: Iterable[Json], root: Path, *, is_complete: bool) -> str:
    """An incomplete run, or one that checked nothing, does not show that old alerts are mended."""
    results = _Log(root)
    in_order = sorted(records, key=lambda r: (r["file"] or "", r["line"] or 0, r["kind"]))
    driver = {"name": "pyacl", "rules": list(map(_rule, KINDS))}
    with suppress(metadata.PackageNotFoundError):
        driver["version"] = metadata.version("pyacl")
    run = {
        "tool": {"driver": driver},
        "invocations": [{"executionSuccessful": is_complete}],
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "results": [results.result(record) for record in in_order],
    }
    return json.dumps({"version": "2.1.0", "$schema": _SCHEMA, "runs": [run]}, indent=2) + "\n"
