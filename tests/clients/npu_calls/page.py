"""Rewrites docs/npu-calls.md, from the operators that each call needs and those of this build."""

import json
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

from pyacl import api

ROOT = Path(__file__).resolve().parents[3]
PAGE = ROOT / "docs" / "npu-calls.md"
MARK = "<!-- ./dev npu-calls rewrites the rest of this page. -->\n"
PLACES = {"wheel": "Runs inside the wheel", "libatb": "Through ATB"}

calls = SimpleNamespace(**runpy.run_path(ROOT / "pyacl/clients/torch_npu/calls.py"))


def operators():
    command = [sys.executable, "-P", "-m", "pyacl", "info", "--json"]
    info = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    atb = tomllib.loads((ROOT / "libacl/ops/atb/atb.toml").read_text(encoding="utf-8"))
    runtime = (name for name in calls.RUNTIME_CALLS if hasattr(api, name))
    return {*info["operators"], *info["op_types"], *(f"Atb{name}" for name in atb), *runtime}


def notes(call, present):
    def lacks(opening, forms):
        names = calls.lacking(forms, present)
        return names and f"{opening} {', '.join(f'`{name}`' for name in names)}"

    parts = [PLACES.get(call.forward)]
    if call.status(present) == "absent":
        parts += [call.reason and calls.REASONS[call.reason], lacks("Lacks", call.forward)]
    else:
        parts += [lacks("Some forms lack", call.forward)]
        parts += [lacks("The gradient lacks", call.gradient), call.limits]
    return ". ".join(filter(None, parts))


def text():
    present, table = operators(), calls.read()
    statuses = [call.status(present) for call in table]
    working, partly, absent = map(statuses.count, ("working", "partly", "absent"))
    lines = [
        "",
        f"Of {len(table)} calls, {working} are working, {partly} partly and {absent} absent.",
        "",
        "| In `torch_npu` | Status | Notes |",
        "|---|---|---|",
        *(
            f"| `{call.call}` | {status} | {notes(call, present)} |"
            for call, status in zip(table, statuses, strict=True)
        ),
    ]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
