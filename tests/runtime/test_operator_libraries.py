"""Libraries of users' operators: building, linking and loading them."""

import sys

import pytest

from pyacl import AclError, api
from support.toolkit import ROOT, compile_c, run

SAMPLE = ROOT / "samples/custom_operator"
SHARED = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,--no-undefined", "-Wpedantic"]

ONE_OPERATOR = """
#include "pyacl/custom_op.h"
static aclError kernel(pyaclCall *call) {{ return pyaclFail(call, "the user's kernel ran"); }}
PYACL_OPERATOR({}, NULL, kernel, PYACL_INPUT(x, "{}"), PYACL_INPUT(y, ""), PYACL_OUTPUT(z, ""))
"""


def build(folder, name, text, suffix=".c"):
    source = folder / f"{name}{suffix}"
    source.write_text(text)
    return compile_c([source], folder / f"lib{name}.so", SHARED, ["ascendcl"])


@pytest.fixture(scope="module")
def row_norm(tmp_path_factory):
    """The sample's operator, built as C++."""
    text = (SAMPLE / "row_norm.c").read_text()
    return build(tmp_path_factory.mktemp("row norm"), "row_norm", text, ".cpp")


def python(script, *arguments, **options):
    return run([sys.executable, "-P", "-c", f"if True:{script}", *arguments], **options)


def test_a_program_links_the_library(row_norm, tmp_path):
    program = compile_c([SAMPLE / "main.c", row_norm], tmp_path / "main")
    assert run([program]).stdout == "test pass\n"


def test_the_users_add_custom_wins_when_linked_first(tmp_path):
    library = build(tmp_path, "mine", ONE_OPERATOR.format("AddCustom", "float32"))
    sources = [ROOT / "samples/add_custom/main.c", library]
    program = compile_c(sources, tmp_path / "main", (), ["cust_opapi", "opapi", "ascendcl"])
    assert "aclnnAddCustom: the user's kernel ran" in run([program], check=False).stderr


def test_queued_work_survives_dlclose(row_norm):
    script = """
        import _ctypes, ctypes, sys, threading
        import numpy as np, pyacl
        from pyacl import Tensor, api

        go = threading.Event()
        pyacl.operator(name="Hold", outputs=0)(lambda: go.wait() and None)()
        x, norms = Tensor([[3, 4]], np.float32), Tensor.zeros(1)
        described = [
            api.aclCreateTensor(t.shape, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, None, t.address)
            for t in (x, norms)
        ]
        library, word = ctypes.CDLL(sys.argv[1]), ctypes.c_uint64
        size, executor, stream = word(), word(), pyacl.Stream.current()
        assert 0 == library.aclnnRowNormGetWorkspaceSize(
            word(described[0]), ctypes.c_double(1), word(described[1]),
            ctypes.byref(size), ctypes.byref(executor))
        assert 0 == library.aclnnRowNorm(None, size, executor, word(stream.handle))
        _ctypes.dlclose(library._handle)
        go.set()
        stream.synchronize()
        print(norms.item())
    """
    assert python(script, row_norm).stdout == "5.0\n"


@pytest.mark.parametrize("listed", [True, False])
def test_a_library_that_is_not_linked_is_called_by_name(row_norm, listed):
    script = """
        import sys
        import numpy as np
        from pyacl import Tensor, api

        for path in sys.argv[1:]:
            api.pyaclLoadOperatorLibrary(path)
        tensors = Tensor([[3, 4]] * 1000, np.float32), Tensor.zeros(1000)
        x, norms = (
            ([api.aclCreateTensorDesc(api.ACL_FLOAT, t.shape, api.ACL_FORMAT_ND)],
             [api.aclCreateDataBuffer(t.address, t.nbytes)])
            for t in tensors
        )
        attr = api.aclopCreateAttr()
        api.aclopSetAttrFloat(attr, "scale", 2)
        api.aclopExecuteV2("RowNorm", *x, *norms, attr, None)
        api.aclrtSynchronizeStream(None)
        print(set(tensors[1].numpy().tolist()))
    """
    env = {"PYACL_OPERATOR_LIBRARIES": f": {row_norm.name} ::{row_norm}\r\n" if listed else None}
    paths = [] if listed else [row_norm.name, row_norm]
    assert python(script, *paths, env=env, cwd=row_norm.parent).stdout == "{10.0}\n"


def test_a_library_that_cannot_serve_is_named(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    for path, text in [
        (tmp_path / "missing.so", "missing.so.*No such file"),
        (tmp_path / "text.so", "text.so.*cannot be loaded"),
        (build(tmp_path, "none", "int none;\n"), "registers no operator"),
        (build(tmp_path, "typo", ONE_OPERATOR.format("Typo", "flot32")), 'Typo.*"flot32"'),
    ]:
        with pytest.raises(AclError, match=text):
            api.pyaclLoadOperatorLibrary(path)


def test_acl_init_names_the_variable_that_lists_a_missing_library():
    listed = {"PYACL_OPERATOR_LIBRARIES": "missing.so"}
    result = python("import pyacl; pyacl.Device()", env=listed, check=False)
    assert 'aclInit: PYACL_OPERATOR_LIBRARIES names "missing.so"' in result.stderr
