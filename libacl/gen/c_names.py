"""The tables of functions and statuses that tools/names.h declares."""

import re

from prototypes import STATUS_TYPES, Function, read_functions

_STATUS = re.compile(r"\b(ACL\w*_(?:ERROR|ERR|SUCCESS)(?:_\w+)?|HCCL_E_\w+) (?:= )?(\d+)\b")


def _can_fail(function: Function) -> bool:
    """pyacl's own functions are left out: on a chip, a program has no error path for them."""
    reports = function.result.strip() in STATUS_TYPES or "Create" in function.name
    return reports and not function.name.startswith("pyacl")


def _table(name: str, values: dict[str, int]) -> str:
    entries = "".join(f'    {{"{text}", {value}}},\n' for text, value in values.items())
    return f"const Name {name}[] = {{\n{entries}    {{0}}}};\n"


def name_tables(headers: dict[str, str]) -> str:
    functions = {
        f.name: int(_can_fail(f)) for text in headers.values() for f in read_functions(text)
    }
    statuses = {
        name: int(value) for text in headers.values() for name, value in _STATUS.findall(text)
    }
    tables = _table("function_names", functions) + _table("status_names", statuses)
    return f'#include "tools/names.h"\n{tables}'
