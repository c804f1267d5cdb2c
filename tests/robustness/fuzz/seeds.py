"""Prints valid calls of every operator, as call.h describes them: seeds.py COUNT.

They come from each test record and each single operator's cases, at most COUNT from each, and from
seeds.txt.
"""

import math
import random
import sys
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import torch

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parents[1])]

from table import NEED_ANOTHER_CHIP, OPERATORS, SINGLES  # noqa: E402

from operators import records  # noqa: E402
from operators.device import ACL_DTYPES  # noqa: E402
from operators.record import RECORDS, Maker, expected_results  # noqa: E402
from operators.single.test_types import CASES  # noqa: E402
from operators.test_records import all_arguments  # noqa: E402

MOST_ELEMENTS = 20000
MOST_MEMBERS = 6
MOST_LISTED = 20  # MAX_NUMBERS in call.h
SCALARS = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}
BY_NAME = {op.name: op for op in OPERATORS}


def numbers(values):
    return ",".join(f"{v:.6g}" if isinstance(v, float) else str(int(v)) for v in values)


def contents(tensor):
    if tensor.numel() == 0 or tensor.is_complex():
        return ""
    if not tensor.is_floating_point() and tensor.numel() <= MOST_LISTED:
        return f"{{{numbers(tensor.flatten().tolist())}}}"
    finite = tensor.double().nan_to_num(0, 0, 0)
    low, high = finite.min().item(), finite.max().item() + (not tensor.is_floating_point())
    return f"<{numbers([low, high])}>" + ("" if tensor.double().isfinite().all() else "~2")


def word(argument, value, infers):
    if argument.type == "DType":
        return str(ACL_DTYPES.get(value, -1))
    if value is None:
        return "-"
    if isinstance(value, torch.Tensor) and not argument.is_tensor:
        value = value.tolist()
    if isinstance(value, torch.Tensor):
        text = f"{str(value.dtype).removeprefix('torch.')}[{numbers(value.shape)}]"
        return "?" * infers + text if argument.role == "out" else text + contents(value)
    if isinstance(value, (list, tuple)) and argument.type.endswith("List"):
        return " ".join(["(", *(word(argument, v, infers) for v in value), ")"])
    if argument.type.startswith("Scalar"):
        return f"{SCALARS[type(value)]}[]{{{numbers([value.real])}}}"
    if argument.type.endswith("Array"):
        return f"[{numbers(np.ravel(value).tolist())}]"
    if argument.type == "String":
        return f'"{value}"'
    return numbers(value if isinstance(value, list) else [value])


def size(value):
    if isinstance(value, (list, tuple)):
        is_long = len(value) > MOST_MEMBERS and isinstance(value[0], torch.Tensor)
        return math.inf if is_long else sum(map(size, value))
    return value.numel() if isinstance(value, torch.Tensor) else 0


def sampled_calls(record, count):
    """The words of some samples, by argument. The first sample always counts, if it is small."""
    samples = [tuple(s) for s in record.samples(Maker(record.dtypes[0], record.name))]
    sizes = [sum(map(size, sample)) for sample in samples]
    most = max(MOST_ELEMENTS, min(sizes))
    first, *rest = [s for s, elements in zip(samples, sizes, strict=True) if elements <= most]
    arguments = BY_NAME[record.name].arguments
    for sample in [first, *random.Random(0).sample(rest, min(count - 1, len(rest)))]:
        results = expected_results(record, sample, record.dtypes[0])
        values = all_arguments(record.name, sample, results)
        yield {
            argument.name: word(argument, value, record.infers_outputs and index > 0)
            for index, (argument, value) in enumerate(zip(arguments, values, strict=True))
        }


def derived_word(form, argument, original, words):
    """An argument of a derived form, from the word for the same argument of its base."""
    if form.per_member and argument.type == "Tensor":
        return "float32[1]{2}"
    text = words[argument.name]
    if argument.type.startswith("Scalar") and original.type == "Tensor":
        text = "int64[]{2}"
    is_listed = argument.type.endswith("List") and not original.type.endswith("List")
    return f"( {text} {text} )" if is_listed else text


def calls_from(op, words):
    """The call, and the same as each form that is derived from its operator."""
    yield " ".join([f"aclnn{op.name}", *words.values()])
    originals = {argument.name: argument for argument in op.arguments}
    for form in OPERATORS:
        if form.base == op.name:
            yield from calls_from(
                form,
                {a.name: derived_word(form, a, originals[a.name], words) for a in form.arguments},
            )


def single_call(single, inputs, attributes, expected):
    """A list takes the inputs that the other operands leave."""
    inputs, outputs = list(inputs), list(expected if isinstance(expected, tuple) else [expected])
    pairs = list(zip(single.arguments, single.sources, strict=True))
    spare = len(inputs) - sum(a.role != "out" and source != "ATTRIBUTE" for a, source in pairs)
    words = [single.name]
    for argument, source in pairs:
        operands = outputs if argument.role == "out" else inputs
        if source == "ATTRIBUTE":
            value = attributes.get(argument.name)
        elif argument.type == "TensorList":
            value = [operands.pop(0) for _ in range(spare + 1)]
        else:
            value = operands.pop(0) if operands else None
        words.append(word(argument, value, infers=False))
    return " ".join(words)


def main(count):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    records.load_all()
    lines = (HERE / "seeds.txt").read_text(encoding="utf-8").splitlines()
    calls = [line for line in lines if line and not line.startswith("#")]
    for record in RECORDS:
        for index, words in enumerate(sampled_calls(record, count)):
            forms = list(calls_from(BY_NAME[record.name], words))
            calls += forms if index < 2 else forms[:1]
    for single in (single for single in SINGLES if single.name not in NEED_ANOTHER_CHIP):
        torch.manual_seed(0)
        cases, dtypes = CASES[single.name]
        calls += (single_call(single, *c) for c in islice(cases(single.name, dtypes[0]), count))
    print("\n".join(dict.fromkeys(calls)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
