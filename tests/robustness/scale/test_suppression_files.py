"""One suppression file, as editors save it."""

import codecs

import pytest

from pyacl.check.selection import _rules

CLEAN = "leak load_weights\nstream-race données/*.py\n# known\n* my work/train.py:12\n"
RULES = [("leak", "load_weights"), ("stream-race", "données/*.py"), ("*", "my work/train.py:12")]

TYPED = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\t\n\n"),
    "stray spaces": " " + CLEAN.replace("\n", " \t\n  ").replace("leak ", "leak \t "),
    "no-break spaces": CLEAN.replace("leak ", "leak\xa0").replace("\n", "\xa0\n"),
}
MARKS = {
    "utf-8": [b"", codecs.BOM_UTF8],
    "utf-16-le": [codecs.BOM_UTF16_LE],
    "utf-16-be": [codecs.BOM_UTF16_BE],
}


@pytest.mark.parametrize("typed", TYPED)
@pytest.mark.parametrize("encoding", MARKS)
def test_it_reads_like_the_clean_one(tmp_path, encoding, typed):
    path = tmp_path / "rules"
    for mark in MARKS[encoding]:
        for line_end in ("\n", "\r\n", "\r"):
            path.write_bytes(mark + TYPED[typed].replace("\n", line_end).encode(encoding))
            assert [(rule.kind, rule.pattern) for rule in _rules(str(path))] == RULES
