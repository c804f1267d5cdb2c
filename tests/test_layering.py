"""Includes, calls and imports follow the tables of docs/architecture.md, and form no cycle."""

import ast
import graphlib
import json
import re
from collections import defaultdict

import pytest

from support.toolkit import BUILD, CC, LIB, PREFIX, ROOT, run

MANUAL = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
ALLOWED = {
    layer: set(re.findall(r"`(\w+)`", uses))
    for layer, uses in re.findall(r"^\| `([\w/]+)` \|[^|]*\|([^|]*)\|$", MANUAL, re.MULTILINE)
}
MODULES_AT_THE_TOP = {
    "api": "_bindings",
    "_toolkit": "_bindings",
    "ops": "_typed",
    "_device": "_typed",
    "_tensor": "_typed",
    "__init__": "_typed",
    "__main__": "cli",
}


def assert_no_cycle(graph):
    assert list(graphlib.TopologicalSorter(graph).static_order())


class Code:
    """What a tree of C files includes, defines and uses. `objects` maps each object to its file.

    Uses come from the objects' symbols, since a header may declare what several files define.
    """

    def __init__(self, source, objects):
        self.includes = {
            (str(path.relative_to(source)), name)
            for path in source.rglob("*.[ch]")
            for name in re.findall(r'^#\s*include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
            if (source / name).is_file()  # public headers are open to all
        }
        self.homes, wanted = {}, set()
        for line in run(["nm", "-APg", *objects]).stdout.splitlines():
            where, symbol, kind = re.match(r"(.+): (\S+) (\S)", line).groups()
            if kind == "U":
                wanted.add((objects[where], symbol))
            elif kind in "BDRT" and symbol[0] != "_":
                self.homes[symbol] = objects[where]
        self.uses = {(file, self.homes[symbol]) for file, symbol in wanted if symbol in self.homes}

    def rings(self):
        """For each folder whose members have a cycle, one. x.c and x.h are one member."""
        graphs = defaultdict(lambda: defaultdict(set))
        for edge in self.includes | self.uses:
            user, used = (re.findall(r"[^/]+/?", name[: -len(".c")]) for name in edge)
            for depth, (member, other) in enumerate(zip(user, used, strict=False)):
                if member != other:
                    graphs["".join(user[:depth])][member].add(other)
                    break
        found = {}
        for folder, graph in graphs.items():
            try:
                assert_no_cycle(graph)
            except graphlib.CycleError as error:
                found[folder] = set(error.args[1])
        return found


@pytest.fixture(scope="module")
def library():
    """The hand-written part."""
    source = ROOT / "libacl"
    objects = {
        str(BUILD / entry["output"]): str(file.relative_to(source))
        for entry in json.loads((BUILD / "compile_commands.json").read_bytes())
        if (file := (BUILD / entry["file"]).resolve()).is_relative_to(source)
        and entry["output"].startswith("libacl/")
    }
    return Code(source, objects)


def folders_used(edges):
    used = {layer: set() for layer in ALLOWED if layer.endswith("/")}
    for edge in edges:
        folder, other = (name.split("/")[0] for name in edge)
        used[folder + "/"] |= {other} - {folder, "base"}
    return used


def test_folders_include_only_what_their_row_names(library):
    used = folders_used(library.includes)
    assert used == {layer: uses for layer, uses in ALLOWED.items() if layer.endswith("/")}


def test_folders_call_only_what_lies_below_their_row(library):
    def below(folder):
        return ALLOWED[folder].union(*(below(other + "/") for other in ALLOWED[folder]))

    assert_no_cycle({layer[:-1]: uses for layer, uses in ALLOWED.items() if layer.endswith("/")})
    for folder, used in folders_used(library.uses).items():
        assert used <= below(folder), folder


def test_no_folder_is_a_ring(library):
    assert library.rings() == {}


@pytest.mark.parametrize(
    ("files", "rings"),
    [
        ({"a/x.c": "x y", "a/y.c": "y z", "b/z.c": "z"}, {}),
        ({"a/x.c": "x y", "a/y.c": "y x"}, {"a/": {"x", "y"}}),
        ({"a/x.c": "x y", "a/x.h": "", "a/y.c": "y a/x.h"}, {"a/": {"x", "y"}}),
        ({"a/b/x.c": "x y", "a/c/y.c": "y z", "a/b/z.c": "z"}, {"a/": {"b/", "c/"}}),
        ({"a/x.c": "x y", "b/y.c": "y z", "a/z.c": "z"}, {"": {"a/", "b/"}}),
    ],
    ids=["none", "behind a shared header", "through a header", "of subfolders", "of folders"],
)
def test_a_planted_ring_is_found(tmp_path, files, rings):
    """A file's first word is the function that it defines. It calls or includes the others."""
    (tmp_path / "all.h").write_text("void x(void), y(void), z(void);\n")
    for name, words in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        own, *others = words.split() or [None]
        lines = [f'#include "{word}"\n' for word in ["all.h", *others] if word.endswith(".h")]
        calls = "".join(f"{word}();" for word in others if not word.endswith(".h"))
        (tmp_path / name).write_text("".join(lines) + f"void {own}(void) {{{calls}}}" * bool(own))
    objects = {f"{tmp_path / name}.o": name for name in files if name.endswith(".c")}
    for output, name in objects.items():
        run([*CC, "-c", f"-I{tmp_path}", tmp_path / name, "-o", output])
    assert Code(tmp_path, objects).rings() == rings


def test_api_holds_the_exported_functions_and_no_others(library):
    exported = set(run(["nm", "-Dj", "--defined-only", LIB / "libascendcl.so"]).stdout.split())

    def defined_in(folder):
        return {symbol for symbol, file in library.homes.items() if file.startswith(folder)}

    assert defined_in("api/") == defined_in("") & exported
    assert defined_in("api/pyacl/") == {name for name in defined_in("api/") if name[:2] == "py"}


def test_a_family_keeps_its_generated_header_to_itself(library):
    """So a change to one family's spec compiles no other family again."""

    def generated(name):
        text = (ROOT / "libacl" / name).read_text("utf-8")
        return set(re.findall(r'#include "plans_(\w+)\.h"', text))

    includes, reached = defaultdict(set), {}
    for name, included in library.includes:
        includes[name].add(included)
    for name in graphlib.TopologicalSorter(includes).static_order():
        reached[name] = generated(name).union(*map(reached.get, includes[name]))
    assert any(reached.values())
    assert [
        (name, family)
        for name, families in reached.items()
        for family in families
        if not name.startswith(f"ops/{family}/")
    ] == []


def imported_names(nodes, *, in_functions):
    """Skips what only a type checker imports."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            yield from imported_names(node.orelse, in_functions=in_functions)
        elif in_functions or not isinstance(node, ast.FunctionDef):
            yield from imported_names(ast.iter_child_nodes(node), in_functions=in_functions)


def imports(*, in_functions):
    """For each module of the built package, the others that it imports. Packages are left out."""
    package = PREFIX.parent
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
        if PREFIX not in path.parents
    }
    return {
        module: paths.keys()
        & imported_names(ast.parse(path.read_bytes()).body, in_functions=in_functions)
        for module, path in paths.items()
    }


def test_python_layers_import_only_what_their_row_names():
    graph = imports(in_functions=True)

    def layer(module):
        top = module.split(".")[1]
        return MODULES_AT_THE_TOP.get(top, top)

    assert [
        (module, other)
        for module, others in graph.items()
        for other in others
        if layer(other) not in ALLOWED[layer(module)] | {layer(module)}
    ] == []


def test_python_modules_load_in_one_order():
    assert_no_cycle(imports(in_functions=False))
