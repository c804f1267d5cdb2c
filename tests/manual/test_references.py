"""What the manual names exists, and each of its blocks is run or says why not."""

import ast
import re
import subprocess

import pytest

from manual import reader
from manual.pages import BLOCKS, OUTSIDE, PAGES, ROOT, prose_of

DEV = (ROOT / "dev").read_text(encoding="utf-8")
COMMANDS = set(
    re.findall(r"^([a-z][\w-]*)(?: \| \S+)*\)", DEV.partition("case $command")[2], re.MULTILINE)
)
OTHER_LANGUAGES = {"c", "cmake", "json", "text", "toml", "yaml"}


def links_of(page):
    return re.findall(
        r"\]\((?!https://)([^)#]*)#?([^)]*)\)", re.sub("`[^`\n]*`", "", prose_of(page))
    )


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in links_of(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path, _ in links_of(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_pages_that_the_source_names_exist():
    command = [
        "grep",
        "-rIohP",
        r"(?<!:)\bdocs/[a-z0-9-]+\.md",
        "dev",
        ".ci",
        "libacl",
        "pyacl",
        "samples",
    ]
    named = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert [name for name in set(named.split()) if not (ROOT / name).exists()] == []


def test_dev_has_each_command_build_and_file_that_the_manual_gives_it():
    unknown = []
    for page in PAGES:
        calls = r"\./dev (?:--build ([a-z][\w-]*) )?([a-z][\w-]*)([^`#\n]*)"
        for build, command, rest in re.findall(calls, page.read_text(encoding="utf-8")):
            paths = re.findall(r"\btests/[\w/.]+", rest)
            paths += [f"tests/support/builds/{build}.sh"] * bool(build)
            if command not in COMMANDS or not all((ROOT / path).exists() for path in paths):
                unknown.append(f"{page.name}: {build} {command}{rest}")
    assert unknown == []


def test_dev_help_lists_each_command():
    listed = re.findall(
        r"^  ([a-z][\w-]*)", DEV.partition("usage:")[2].partition("\nEND")[0], re.MULTILINE
    )
    assert set(listed) == COMMANDS - {"help"}


@pytest.mark.parametrize("block", [block for block in BLOCKS if not block.runs], ids=str)
def test_a_block_that_is_not_run_is_accounted_for(block):
    assert block.is_code or block.language in OTHER_LANGUAGES, "say sh, console, python or text"
    if block.is_code and OUTSIDE.search(block.text):
        assert block.is_excused, "it may change the machine, so say what covers it"
    if command := block.noted("covered by"):
        assert command.startswith("./dev ")
    if name := block.noted("file"):
        later = [each for each in BLOCKS if each.page == block.page and each.line > block.line]
        assert any(each.is_code and name in each.text for each in later), f"nothing uses {name}"
    if block.language == "python":
        ast.parse(block.text)
    elif block.is_code:
        script = reader.split_console(block.text)[0] if block.language == "console" else block.text
        subprocess.run(["bash", "-n", "-c", script], check=True)


def test_the_manual_shows_the_ci_recipe_as_it_is():
    recipe = (ROOT / "samples/ci/github.yml").read_text(encoding="utf-8")
    assert recipe in [block.text for block in BLOCKS if block.page.name == "ci.md"]
