"""Writes into a build folder."""

from pathlib import Path

LIBACL = Path(__file__).resolve().parent.parent


def write_if_changed(path: Path, text: str) -> None:
    """An untouched file is not compiled again."""
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def write_depfile(path: Path, target: str, *tables: str) -> None:
    """`target` depends on the generator, the specs, the headers, and the patterns `tables`."""
    patterns = ("ops/**/*.toml", "gen/*.py", "include/**/*.h*", *tables)
    inputs = [file for pattern in patterns for file in LIBACL.glob(pattern)]
    # A folder changes when a file is added to it.
    inputs += sorted({file.parent for file in inputs})
    escaped = (str(file).replace(" ", "\\ ") for file in inputs)
    path.write_text(f"{target}: {' '.join(escaped)}\n")
