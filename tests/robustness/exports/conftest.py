import pytest

from robustness.exports.valid import LIBRARY_VARIABLE
from support.toolkit import compile_c

_SOURCE = """\
#include "pyacl/custom_op.h"
static aclError nothing(pyaclCall *call) { (void)call; return ACL_SUCCESS; }
PYACL_OPERATOR(Nothing, NULL, nothing, PYACL_INPUT(x, ""))
"""


@pytest.fixture(scope="session")
def with_library(tmp_path_factory):
    """The setting that gives pyaclLoadOperatorLibrary something to load."""
    source = tmp_path_factory.mktemp("library") / "nothing.c"
    source.write_text(_SOURCE)
    library = compile_c([source], source.with_suffix(".so"), ["-shared", "-fPIC"], ["ascendcl"])
    return {LIBRARY_VARIABLE: library}
