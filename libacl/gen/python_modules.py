"""Writes the generated modules of the Python package into a build folder."""

import re
import sys
from pathlib import Path

import cffi

from build_files import LIBACL, write_depfile
from generate import public_headers
from prototypes import read_functions
from python_api import api_module, declarations
from python_ops import ops_module
from python_types import Types, constants
from spec import load_operators


def argument_struct(text: str) -> str:
    """What operators written in Python read their arguments from."""
    definition: str = re.findall(
        r"^struct pyaclArgument \{.*?^\};", text, re.DOTALL | re.MULTILINE
    )[0]
    return definition.replace("aclDataType", "int")


def main(build_folder: Path) -> None:
    operators = load_operators(LIBACL / "ops")
    text = "\n".join(t for path, t in public_headers(operators).items() if path.endswith(".h"))
    functions, types = read_functions(text), Types(text)

    api = api_module(functions, types, constants(text))
    (build_folder / "api.py").write_text(api, encoding="utf-8")
    (build_folder / "ops.py").write_text(ops_module(operators), encoding="utf-8")

    ffi = cffi.FFI()
    ffi.cdef(argument_struct(text))
    ffi.cdef(declarations(functions, types) + "\nvoid free(void *);")
    ffi.set_source("pyacl._bindings.declarations", None)
    ffi.emit_python_code(str(build_folder / "declarations.py"))
    write_depfile(build_folder / "generate.d", sys.argv[2])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
