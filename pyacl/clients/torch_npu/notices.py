"""The lines that the clients' packages write to standard error."""

import sys
from contextlib import suppress

said: set[str] = set()


def say_once(line: str) -> None:
    if line not in said:
        said.add(line)
        with suppress(AttributeError, OSError, ValueError):  # no standard error, or a closed one
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()


def difference(fault: str, source: str) -> str:
    return f"pyacl: a chip will differ: there, {fault} [{source}]"
