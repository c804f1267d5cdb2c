"""What the program's Python files say at a frame: the line, and the stream that it runs under."""

import ast
import tokenize
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pyacl.check.frames import Frame

_LARGEST_FILE = 4 << 20
_LONGEST_LINE = 160


class StreamBlock(NamedTuple):
    """A statement such as `with torch.npu.stream(side):`."""

    file: str
    line: int
    last_line: int
    stream: str


@cache
def _lines(file: str) -> list[str]:
    try:
        if Path(file).is_file() and Path(file).stat().st_size <= _LARGEST_FILE:
            with tokenize.open(file) as opened:
                return opened.readlines()
    except (OSError, SyntaxError, ValueError):
        pass
    return []


def line_text(frame: Frame) -> str | None:
    """None for native code, and where the file cannot be read."""
    lines = _lines(frame.file) if frame.file and frame.module is None else []
    text = lines[frame.line - 1].strip() if frame.line and 0 < frame.line <= len(lines) else ""
    return (text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}...") or None


def _name(expression: ast.expr) -> str:
    named = expression.func if isinstance(expression, ast.Call) else expression
    return getattr(named, "attr", None) or getattr(named, "id", "")


def _names_of_streams(tree: ast.AST) -> set[str]:
    names = set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            targets, values = (getattr(e, "elts", [e]) for e in (node.targets[0], node.value))
            pairs = zip(targets, values, strict=False)
            names.update(_name(target) for target, value in pairs if _name(value) == "Stream")
    return names


def _stream_of(manager: ast.expr, streams: set[str]) -> str | None:
    if isinstance(manager, ast.IfExp):
        return _stream_of(manager.body, streams) or _stream_of(manager.orelse, streams)
    name = _name(manager)
    if not isinstance(manager, ast.Call):
        is_stream = name and (name in streams or name.lower().endswith("stream"))
        return ast.unparse(manager) if is_stream else None
    if name not in ("stream", "StreamContext", "npu_stream_switch"):
        return None
    arguments = [*manager.args, *(keyword.value for keyword in manager.keywords)]
    return ast.unparse(arguments[0]) if arguments else None


@cache
def _stream_blocks(file: str) -> list[StreamBlock]:
    """Inner ones first."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(_lines(file)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    streams = _names_of_streams(tree)
    blocks = [
        StreamBlock(file, node.lineno, node.end_lineno or node.lineno, stream)
        for node in ast.walk(tree)
        if isinstance(node, ast.With)
        for item in node.items
        if (stream := _stream_of(item.context_expr, streams))
    ]
    return blocks[::-1]


def stream_block(stack: Iterable[Frame]) -> StreamBlock | None:
    """The innermost one around these frames, outside PyTorch itself."""
    for frame in stack:
        if frame.module is None and frame.file and (frame.is_users or frame.is_packages):
            for block in _stream_blocks(frame.file):
                if block.line <= (frame.line or 0) <= block.last_line:
                    return block
    return None
