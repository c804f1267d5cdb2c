"""No argument of the spec is dropped without saying so."""

import re
from functools import cache
from pathlib import Path

from single_spec import load_single_types
from spec import load_operators
from spec_calls import Fixed, KernelCall

SPEC = Path(__file__).parents[3] / "libacl" / "ops"

ACCOUNTED_FOR = [
    # They are read with the descriptors.
    "the type TransData: src_format",
    "the type TransData: dst_format",
    # Placeholders that torch_npu passes after the last input.
    "the type DynamicGRUV2Grad: unused",
    "the type DynamicRNNGrad: unused",
    "the type DynamicRNNV2Grad: unused",
    # The flag is the device's, wherever this points.
    "the type NPUClearFloatStatusV2: addr",
]


@cache
def functions_of(family):
    """The text of each C function that takes a struct of arguments, with its name."""
    code = "".join(path.read_text("utf-8") for path in (SPEC / family).glob("*.c"))
    code = re.sub(r"/\*.*?\*/", "", code, flags=re.DOTALL)
    for name, body in re.findall(r"^#define (\w+)\(args\)((?:.*\\\n)*.*)", code, re.MULTILINE):
        code = code.replace(f"{name}(args)", " ".join(body.replace("(args)", "args").split()))
    pattern = r"(\w+)\(([^;{}()]*Arguments \*args[^;{}]*\{.*?)^\}"
    return re.findall(pattern, code, re.DOTALL | re.MULTILINE)


def fields_read(family, call):
    """By the plan, and by the functions that it hands its struct on to."""
    functions = {n: text for n, text in functions_of(family) if f" {call.struct} *" in text}
    reached, fields = set(), set()
    waiting = {f"plan_{call.plan}", f"narrow_{call.plan}"} & functions.keys()
    while waiting:
        reached.add(name := waiting.pop())
        fields.update(re.findall(r"\bargs->(\w+)", functions[name]))
        waiting |= set(re.findall(r"(\w+)\(", functions[name])) & (functions.keys() - reached)
    return fields


def unread(entry):
    call = entry.call
    if isinstance(call, KernelCall):
        return [a.name for a in entry.arguments if not a.is_hint and a.name not in call.sources]
    read = fields_read(entry.family, call)
    return [
        field if isinstance(source, Fixed) else source
        for field, source in zip(call.fields, call.sources, strict=True)
        if field not in read
    ]


def test_an_argument_that_no_plan_reads_is_declared_a_hint():
    operators = load_operators(SPEC)
    entries = {op.name: op for op in operators}
    entries |= {f"the type {single.name}": single for single in load_single_types(SPEC, operators)}
    dropped = [
        f"{name}: {argument}" for name, entry in entries.items() for argument in unread(entry)
    ]
    assert set(dropped) == set(ACCOUNTED_FOR)
