"""Reads the manual: its pages, and their blocks of code with the notes that stand above them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

FENCED = re.compile(
    r"^(?: *<!-- (?P<note>[^\n]*) -->\n)?(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)

# A line that is a long command itself. These are not run again, but what they name must exist.
DEV_LINE = re.compile(r"(\w+=\S+ )*(\./dev |\.ci/)")

# A block that may change the machine is never run.
OUTSIDE = re.compile(r"(?<![\w.}/*])/(etc|opt|root|usr|var)\b|\b(sudo|apt|apt-get|docker) ")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str
    note: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def noted(self, key):
        """What follows `key: ` in the note, or None."""
        name, _, value = self.note.partition(": ")
        return value if name == key else None

    @property
    def is_code(self):
        return self.language in ("sh", "console", "python")

    @property
    def is_excused(self):
        return any(map(self.noted, ("covered by", "not run", "file")))

    @property
    def runs(self):
        """Whether test_examples.py runs it. A file is run by the command that names it."""
        is_dev = all(map(DEV_LINE.match, self.text.replace("\\\n", "").splitlines()))
        return self.is_code and not (self.is_excused or is_dev or OUTSIDE.search(self.text))

    @property
    def files(self):
        """The text of each file that its page has shown so far, by name."""
        earlier = (block for block in blocks_of(self.page) if block.line < self.line)
        return {name: block.text for block in earlier if (name := block.noted("file"))}

    @property
    def needs_the_wheel(self):
        texts = [self.text, *(text for name, text in self.files.items() if name in self.text)]
        return any(re.search(r"torch|\bnpu/bin|\btrain\.py", text) for text in texts)


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    for found in FENCED.finditer(text):
        line = text.count("\n", 0, found.start("text"))
        code = textwrap.dedent(found["text"])
        yield Block(page, line, found["language"], code, found["note"] or "")


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


BLOCKS = [block for page in PAGES for block in blocks_of(page)]
