"""The libraries beside libascendcl.so.

The whole runtime lives in libascendcl.so. Each other library really defines its share of the API,
so that any subset links, as functions that jump into it through a table.
"""

from fnmatch import fnmatch

from prototypes import Function, read_functions

HEADERS_OF = {
    "nnopbase": ["aclnn/*"],
    "opapi": ["aclnnop/*", "aclnn_add_custom.h"],
    "cust_opapi": ["aclnn_add_custom.h"],
    "acl_op_compiler": ["acl/acl_op_compiler.h"],
    "ascend_hal": ["driver/ascend_hal.h"],
    "ascendsk": ["acl/acl_super_kernel.h"],
    "hccl": ["hccl/*"],
    "hcomm": ["hccl/hccl_group.h"],
    # PyTorch needs these to exist. What it looks up in them, it finds in libascendcl.so.
    "atb": [],
    "ge_runner": [],
    "graph": [],
    "acl_tdt_channel": [],
}


def _facade(table: str, functions: list[Function]) -> str:
    text = f"extern void (*const {table}[])(void);\n"
    if not functions:
        # Without a reference, the linker would drop the dependency on libascendcl.so. Without a
        # function there would be no unwind table, which PyTorch's unwinder warns of.
        text += f"__attribute__((used)) static const void *dependency(void) {{ return {table}; }}\n"
    for index, function in enumerate(functions):
        arguments = ", ".join(p.name for p in function.parameters)
        call = f"((__typeof__({function.name}) *){table}[{index}])({arguments})"
        keyword = "" if function.result == "void " else "return "
        text += f"{function.declaration()} {{ {keyword}{call}; }}\n"
    return text


def facades(headers: dict[str, str]) -> dict[str, str]:
    """Each library's source, and that of the tables, from the public headers' paths and texts."""
    files = {"facade_tables.c": ""}
    for library, patterns in HEADERS_OF.items():
        paths = [path for path in sorted(headers) if any(fnmatch(path, p) for p in patterns)]
        functions = [f for path in paths for f in read_functions(headers[path])]
        includes = "".join(f'#include "include/{path}"\n' for path in paths)
        table = f"pyacl_private_{library}"
        files[f"facade_{library}.c"] = includes + _facade(table, functions)
        entries = "".join(f"    (void (*)(void)){f.name},\n" for f in functions)
        files["facade_tables.c"] += (
            f'{includes}__attribute__((visibility("default")))\n'
            f"void (*const {table}[])(void) = {{\n{entries}    0}};\n"
        )
    return files
