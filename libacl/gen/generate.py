"""Writes everything that follows from the spec and the public headers into a build folder."""

import sys
from collections import defaultdict
from pathlib import Path

import c_operators
import c_plans
import c_single
from build_files import LIBACL, write_depfile, write_if_changed
from c_facades import facades
from c_names import name_tables
from chip_profiles import load_profiles, soc_table
from reference import reference_page, single_types_section
from single_spec import load_single_types
from spec import Operator, load_header_aliases, load_operators
from spec_entries import read_about


def public_headers(operators: list[Operator]) -> dict[str, str]:
    """The text of every installed header, by its path under include/."""
    folder = LIBACL / "include"
    headers = {
        str(path.relative_to(folder)): path.read_text(encoding="utf-8")
        for path in sorted(folder.rglob("*.h*"))
    }
    by_header = defaultdict(list)
    for operator in operators:
        by_header[operator.header].append(operator)
    aliases = load_header_aliases(LIBACL / "ops" / "header_aliases.toml", operators)
    for path in [*by_header, *aliases]:
        headers[path] = c_operators.public_header(path, by_header[path], aliases.get(path, []))
    return headers


def generated_files(operators: list[Operator]) -> dict[str, str]:
    headers = public_headers(operators)
    # A copy of a written header would hide it from files that are compiled before this has run.
    made = [path for path in headers if not (LIBACL / "include" / path).exists()]
    files = {f"include/{path}": headers[path] for path in made} | facades(headers)
    files["operator_names.c"] = c_operators.name_table(operators)
    files["api_names.c"] = name_tables(headers)
    files["soc_table.c"] = soc_table(load_profiles())
    singles = load_single_types(LIBACL / "ops", operators)
    files["single_types.c"] = c_single.type_table(singles)
    about = {path.parent.name: read_about(path) for path in LIBACL.glob("ops/*/spec.toml")}
    files["operators.md"] = reference_page(operators, about) + single_types_section(singles)
    for family in {op.family for op in operators} | {single.family for single in singles}:
        members = [op for op in operators if op.family == family]
        types = [single for single in singles if single.family == family]
        callers: list[c_plans.Caller] = [*members, *(t for t in types if not t.base)]
        structs = c_plans.collect_structs(callers)
        files[f"plans_{family}.h"] = c_plans.plan_header(callers, structs)
        files[f"entries_{family}.c"] = c_operators.entry_points(family, members, structs)
        files[f"entries_{family}.c"] += c_single.definitions(types, structs)
    for library, prefix in (("atb", "Atb"), ("sip", "asd")):
        operations = load_operators(LIBACL / "ops", f"{library}.toml")
        structs = c_plans.collect_structs(operations)
        files[f"plans_{library}.h"] = c_plans.plan_header(operations, structs)
        files[f"entries_{library}.c"] = c_operators.tables(library, prefix, operations, structs)
    return files


def main(build_folder: Path) -> None:
    files = generated_files(load_operators(LIBACL / "ops"))
    for stale in (build_folder / "include").rglob("*.h*"):
        if str(stale.relative_to(build_folder)) not in files:
            stale.unlink()
    for name, text in files.items():
        write_if_changed(build_folder / name, text)
    write_depfile(build_folder / "generate.d", sys.argv[2], "chips/profiles/*.tsv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
