"""`acl` is another name for `pyacl.acl`."""

import importlib.util
import sys
from importlib.machinery import PathFinder
from pathlib import Path

# This file is pyacl/toolkit/python/site-packages/acl/__init__.py. It takes the pyacl around it,
# which the interpreter that `pyacl run` starts need not have on its path.
if "pyacl" not in sys.modules:
    spec = PathFinder.find_spec("pyacl", [str(Path(__file__).resolve().parents[5])])
    if spec is None or spec.loader is None:
        raise ImportError(f"{__file__} works only inside the pyacl package; use pyacl run")
    sys.modules["pyacl"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["pyacl"])

for name in ("acl.op", "acl.rt", "acl.util", "acl"):
    sys.modules[name] = importlib.import_module(f"pyacl.{name}")
