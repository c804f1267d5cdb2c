"""Includes and imports follow the tables of docs/architecture.md, and form no cycle."""

import ast
import graphlib
import re

import pytest

from support.toolkit import PREFIX, ROOT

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


@pytest.fixture(scope="module")
def includes():
    """For each C file, those of libacl/ that it includes. Public headers are open to all."""
    source = ROOT / "libacl"
    return {
        str(path.relative_to(source)): {
            name
            for name in re.findall(r'^#\s*include "(.+)"', path.read_text("utf-8"), re.MULTILINE)
            if (source / name).is_file()
        }
        for path in source.rglob("*.[ch]")
    }


def test_folders_include_only_what_their_row_names(includes):
    def folder(name):
        return name.split("/")[0]

    used = {folder(name) + "/": set() for name in includes}
    for name, included in includes.items():
        used[folder(name) + "/"] |= set(map(folder, included)) - {folder(name), "base"}
    assert used.pop("include/") == set()
    assert used == {layer: uses for layer, uses in ALLOWED.items() if layer.endswith("/")}
    assert_no_cycle(includes)


def test_only_families_include_families_and_never_in_a_circle(includes):
    def family(name):
        return (re.findall(r"^ops/(\w+)/", name) or [None])[0]

    graph = {}
    for name, included in includes.items():
        graph.setdefault(family(name), set()).update(set(map(family, included)) - {family(name)})
    assert graph.pop(None) == set()
    assert_no_cycle(graph)


def test_a_family_keeps_its_generated_header_to_itself(includes):
    """So a change to one family's spec compiles no other family again."""

    def generated(name):
        text = (ROOT / "libacl" / name).read_text("utf-8")
        return set(re.findall(r'#include "plans_(\w+)\.h"', text))

    reached = {}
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
