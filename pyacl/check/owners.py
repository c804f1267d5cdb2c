"""Whose code a path is, and which leaks are therefore none."""

import os
import re
from functools import cache
from pathlib import PurePath

from pyacl.check.records import Json

_PYTHON = re.compile(r"(^|/)(lib)?python[\d.]*[dt]?(\.so[\d.]*)?$")
_SYSTEM = re.compile(
    r"(^|/)(ld-[\w-]+|lib(c|m|dl|pthread|gcc_s|stdc\+\+|c\+\+|gomp|ffi))(-[\w.]+)?\.so[\d.]*$"
    r"|^/usr/(local/)?include/|/include/c\+\+/|/lib/gcc/|^<frozen "
    r"|/lib(64)?/python3[\d.]*t?/(?!(site|dist)-packages/)|/_cffi_backend\."
)
_INSTALLED = re.compile(r"/(site|dist)-packages/|^(/usr)?/lib(64)?/")
_GENERATED = re.compile(r"^<eval_with_key>|/torchinductor_")  # by torch.compile
_PACKAGE = re.compile(r"/(site|dist)-packages/(?!torch(_npu)?/)")
_POOLS = re.compile(
    r"(^|/)(lib(torch_npu|ggml-cann|onnxruntime\w*|paddle\w*|phi\w*)|onnxruntime_pybind11_state)"
    r"(-[\w.]+|\.[\w-]+)?\.so[\d.]*$"
)
_FRAMEWORKS = re.compile(r"(^|/)lib(torch\w*|c10|ggml[\w-]*)\.so[\d.]*$")

_ADAPTERS = re.compile(r"/site-packages/pyacl_(torch_npu|vllm)/")
_BINDINGS = re.compile(r"/pyacl/(api|_bindings/\w+)\.py$")
_TYPED_LAYER = re.compile(r"/pyacl/(ops|_typed/\w+)\.py$")


@cache
def is_python(module: str) -> bool:
    return bool(_PYTHON.search(module))


@cache
def _is_pyacls(path: str) -> bool:
    """The program may use another installation than this, or lie in a folder of the same name."""
    return bool(_ADAPTERS.search(path)) or any(
        folder.name == "pyacl" and os.access(folder / "_toolkit.py", os.F_OK)
        for folder in PurePath(path).parents
    )


@cache
def is_plumbing(path: str) -> bool:
    """The C library, the interpreter or pyacl: never the cause."""
    return is_python(path) or bool(_SYSTEM.search(path)) or _is_pyacls(path)


@cache
def is_library(path: str) -> bool:
    return is_plumbing(path) or any(
        p.search(path) for p in (_INSTALLED, _GENERATED, _POOLS, _FRAMEWORKS)
    )


def is_package(path: str) -> bool:
    """Installed Python other than PyTorch. It may be the whole program, as a server is."""
    return bool(_PACKAGE.search(path)) and not is_plumbing(path)


def is_through_torch(caller: Json) -> bool:
    """Whether torch_npu made this call, or it stands for one of PyTorch's allocators."""
    modules = (frame["module"] or "" for frame in caller["site"]["native"])
    is_allocator = (caller["call"] or "").startswith("PyTorch's ")
    return is_allocator or any("/libtorch_npu.so" in module for module in modules)


def is_worth_naming(module: str) -> bool:
    """Reading a framework's symbols takes seconds, and gives no lines."""
    return not (is_plumbing(module) or _POOLS.search(module) or _FRAMEWORKS.search(module))


def is_held_on_purpose(made: Json) -> bool:
    """Whether a framework's pool or the typed layer made this, and may keep it to the end."""
    native, python = made["site"]["native"], made["site"]["python"]
    maker = (native[0]["module"] or "") if native else ""
    if _POOLS.search(maker):
        return bool(made["call"].startswith(("aclrt", "aclmdlRI", "Hccl")))  # all but descriptors
    if maker and not is_plumbing(maker):
        return False
    files = (frame["file"] or "" for frame in python)
    caller = next((file for file in files if not _BINDINGS.search(file)), "")
    return bool(_TYPED_LAYER.search(caller)) and _is_pyacls(caller)
