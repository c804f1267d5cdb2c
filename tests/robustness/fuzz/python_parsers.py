"""The target for the Python package's parsers. An input is NAME=TEXT, where NAME is in PARSERS.

    python_parsers.py replay MUTANTS SEED PROGRESS < INPUTS     as replay.c
    python_parsers.py fuzz LIBFUZZER_ARGUMENT...                under Atheris

It writes into the working folder. Any exception that a parser does not promise is a finding.
"""

import contextlib
import json
import os
import random
import signal
import struct
import sys
from pathlib import Path
from urllib.parse import unquote_to_bytes

IS_GUIDED = sys.argv[1] == "fuzz"
if IS_GUIDED:
    import atheris

with atheris.instrument_imports(include=["pyacl"]) if IS_GUIDED else contextlib.nullcontext():
    from pyacl._typed import operator_signature
    from pyacl.check import frames, text
    from pyacl.check.collector import Collector
    from pyacl.check.findings import Finding
    from pyacl.check.selection import Selection, SelectionError
    from pyacl.cli import trace

QUICK_SECONDS = 5
SITE = {"native": [], "python": [{"file": "/a/b.py", "line": 1, "function": "f" * 40}]}
ACCESS = {"action": "use", "argument": None, "stream": None, "call": "aclrtFree", "site": SITE}
FIELDS = {"kind": "leak", "message": "", "fix": "", "accesses": [ACCESS], "subject": None}

# What a mutation may put in place of a value in JSON.
VALUES = [b"null", b"[]", b"{}", b'""', b"-1", b"1.5", b"1e999", b"NaN", b"true", b'"\\u0000"']
VALUES += [b'"\\ud800"', b"9" * 400, b"[" * 1500, b'"/a/pyacl/b"']


def saved(name, data):
    Path(name).write_bytes(data)
    return Path(name)


def suppressions(data):
    with contextlib.suppress(SelectionError):
        selection = Selection(suppression_files=[str(saved("suppressions", data))])
        selection.suppresses(Finding(FIELDS, frames.Symbols()))


def kinds(data):
    with contextlib.suppress(SelectionError):
        assert Selection([os.fsdecode(data)]).kinds


def records(data):
    """Everything that `pyacl run --check --report` does with a process's files."""
    saved("1-0.findings", data + b"\n")
    saved("1-0.totals", data[:40])
    collector = Collector(Path(), Selection(), with_subfolders=False)
    found = collector.read_new()
    collector.recount()
    for finding in found:
        assert text.printable([*text.describe(finding), text.tally(finding)]).encode()
        json.loads(finding.json_line().encode())
    list(text.hints(found))
    text.closing_line(found, [], collector.ignored_kinds, collector.records.totals())


def symbols(data):
    for frame in frames._frames_of(os.fsdecode(data), "module", 16):
        assert frame.place


def summary(data):
    assert trace._summary(saved("trace.json", data)).startswith("pyacl: ")


def annotation(data):
    def function(x, y, *, value):
        pass

    function.__annotations__ = {"value": os.fsdecode(data)}
    with contextlib.suppress(TypeError):
        assert len(operator_signature.declared_by(function, 1)) == 3


PARSERS = {f.__name__: f for f in (suppressions, kinds, records, symbols, summary, annotation)}
calls = 0


def run(data):
    global calls  # noqa: PLW0603
    name, _, rest = data.partition(b"=")
    if parser := PARSERS.get(name.decode("latin-1")):
        calls += 1
        signal.setitimer(signal.ITIMER_PROF, QUICK_SECONDS)
        parser(rest)
        signal.setitimer(signal.ITIMER_PROF, 0)


def mutate(data, generator):
    """Leaves the name alone."""
    start = data.find(b"=") + 1
    at = generator.randint(start, len(data))
    end = at + generator.randint(0, 16)
    values = [i + 1 for i in range(start, len(data)) if data[i] == ord(":")]
    if values and generator.random() < 0.5:
        at = generator.choice(values)
        with contextlib.suppress(ValueError, RecursionError):
            rest = data[at:].decode("latin-1")
            _, length = json.JSONDecoder().raw_decode(rest, len(rest) - len(rest.lstrip()))
            return data[:at] + generator.choice(VALUES) + data[at + length :]
    pieces = [b"", data[at:end] * generator.choice([2, 200]), generator.randbytes(1) + data[at:end]]
    return (data[:at] + generator.choice(pieces) + data[end:])[:4096]


def replay(mutants, seed, progress):
    for number, line in enumerate(sys.stdin.read().splitlines()):
        generator = random.Random(seed + line)
        data = original = unquote_to_bytes(line)
        for index in range(int(mutants) + 1):
            os.pwrite(progress.fileno(), struct.pack("=II", number, len(data)) + data, 0)
            run(data)
            data = mutate(data if index % 3 else original, generator)
    print("calls", calls)


def mutate_with_atheris(data, capacity, seed):
    if seed % 2:
        return mutate(data, random.Random(seed))[:capacity]
    name, sign, rest = data.partition(b"=")
    return (name + sign + atheris.Mutate(rest, capacity))[:capacity]


def too_slow(*_):
    raise AssertionError("this takes too long")


signal.signal(signal.SIGPROF, too_slow)
# A record names the modules to look up, and a mutant may name any file.
frames._addr2line = lambda _module, offsets: ["main\n/a/main.c:3\n"] * len(offsets)
if IS_GUIDED:
    atheris.Setup([sys.argv[0], *sys.argv[2:]], run, custom_mutator=mutate_with_atheris)
    atheris.Fuzz()
else:
    with Path(sys.argv[4]).open("wb") as file:
        replay(sys.argv[2], sys.argv[3], file)
