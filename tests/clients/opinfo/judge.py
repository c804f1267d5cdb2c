"""Runs one entry of PyTorch's OpInfo database on `npu` and on `cpu`, and says how it went."""

import math
import re
import warnings

import open_answers
import torch
from torch.testing._internal import common_methods_invocations as database
from torch.testing._internal.common_utils import noncontiguous_like
from torch.utils._pytree import tree_leaves, tree_map

# A variant's element type, and its (rtol, atol). Half types get a few units in the last place.
VARIANTS = {
    "float32": (torch.float32, 1e-3, 1e-4),
    "strided": (torch.float32, 1e-3, 1e-4),
    "gradient": (torch.float32, 1e-3, 1e-4),
    "second-gradient": (torch.float32, 1e-3, 1e-4),
    "float64": (torch.float64, 1e-10, 1e-10),
    "float16": (torch.float16, 5e-3, 5e-3),
    "bfloat16": (torch.bfloat16, 4e-2, 4e-2),
    "int64": (torch.int64, 1e-3, 1e-4),
    "bool": (torch.bool, 1e-3, 1e-4),
}
# Some of PyTorch's half kernels round at every step, and second gradients cancel.
WIDER = {"float16": torch.float32, "bfloat16": torch.float32, "second-gradient": torch.float64}
DRAWS = 100

# Random entries reseed before each call, which would hide that they are random.
database.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)

ENTRIES = {entry.full_name: entry for entry in database.op_db}


class WrongError(Exception):
    pass


def applies(name, variant):
    entry = ENTRIES[name]
    takes_type = VARIANTS[variant][0] in entry.supported_dtypes("cpu")
    return takes_type and (not variant.endswith("gradient") or entry.supports_autograd)


def placed(value, device, variant):
    if isinstance(value, torch.Tensor):
        copy = value.detach().clone().to(device)
        if variant == "strided" and copy.layout == torch.strided and copy.is_contiguous():
            copy = noncontiguous_like(copy)
        return copy.requires_grad_(value.requires_grad)
    return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value


def differentiable(tree):
    return [leaf for leaf in tree_leaves(tree) if getattr(leaf, "requires_grad", False)]


def weights_for(outputs):
    weights = [torch.arange(o.numel()).cos().reshape(o.shape).to(o.dtype) for o in outputs]
    return [weight.to(output.device) for weight, output in zip(weights, outputs, strict=True)]


def gradients(outputs, inputs, weights, **options):
    if not outputs:
        return [torch.zeros_like(x) for x in inputs]
    return list(torch.autograd.grad(outputs, inputs, weights, materialize_grads=True, **options))


def call(entry, sample, device, variant):
    """The results, the inputs' gradients, or the gradients of those, as a flat list."""
    given = (sample.input, *sample.args), sample.kwargs
    args, kwargs = tree_map(lambda value: placed(value, device, variant), given)
    if entry.name == "tensor_split":  # its positions must stay on the CPU
        args = (args[0], *sample.args)
    with open_answers.same_projection(entry.name):
        results = entry(*args, **kwargs)
    if not variant.endswith("gradient"):
        return tree_leaves(results)
    inputs = differentiable((args, kwargs))
    outputs = differentiable(sample.output_process_fn_grad(results))
    weights = weights_for(outputs)
    if variant == "second-gradient":
        weights = [weight.requires_grad_() for weight in weights]
        outputs = differentiable(gradients(outputs, inputs, weights, create_graph=True))
        inputs, weights = inputs + weights, weights_for(outputs)
    return gradients(outputs, inputs, weights)


def on_host(results):
    return [r.detach().cpu() if isinstance(r, torch.Tensor) else r for r in results]


def compare(actual, expected, rtol, atol):
    try:
        torch.testing.assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=True)
    except (AssertionError, TypeError) as error:
        raise WrongError(" ".join(str(error).split())) from None


def compare_distributions(draw):
    """Kolmogorov and Smirnov's test, which equal distributions fail once in 100,000 times.

    It needs independent values, and a dropout of whole channels has few: so each draw gives some
    elements from far apart, the same ones on both devices.
    """

    def some(result):
        return result.flatten()[:: math.ceil(result.numel() / 4) or 1].double()

    first, second = (
        torch.cat([some(r) for _ in range(DRAWS) for r in on_host(draw(device))])
        for device in ("npu", "cpu")
    )
    first, second = (values.float().round(decimals=2).sort().values for values in (first, second))
    points = torch.cat([first, second])
    below = [torch.searchsorted(values, points, right=True) for values in (first, second)]
    distance = (below[0] - below[1]).abs().max() / len(first)
    if distance > 2.47 * math.sqrt(2 / len(first)):
        raise WrongError(f"the distributions are {distance:.2f} apart")


def compare_with_either(actual, expected, entry, sample, variant):
    """The CPU's result in a wider type also counts."""
    dtype, rtol, atol = VARIANTS[variant]

    def widened(value):
        if not isinstance(value, torch.Tensor) or value.dtype != dtype:
            return value
        return value.to(WIDER[variant]).requires_grad_(value.requires_grad)

    try:
        compare(actual, expected, rtol, atol)
    except WrongError:
        results = on_host(call(entry, sample.transform(widened), "cpu", variant))
        compare(actual, [r.to(e.dtype) for r, e in zip(results, expected, strict=True)], rtol, atol)


def try_sample(entry, sample, variant):
    """False if the CPU itself refuses it."""

    def draw(device):
        return call(entry, sample, device, variant)

    try:
        expected = on_host(draw("cpu"))
        seed = torch.get_rng_state()
        draw("cpu")
        is_random = not torch.equal(seed, torch.get_rng_state())
    except Exception:
        return False
    actual = on_host(draw("npu"))
    if not is_random and "empty" not in entry.name:
        if entry.name in open_answers.FORMS and not variant.endswith("gradient"):
            forms = (open_answers.common_form(entry.name, r, sample) for r in (actual, expected))
            compare(*forms, *VARIANTS[variant][1:])
        elif variant in WIDER:
            compare_with_either(actual, expected, entry, sample, variant)
        else:
            compare(actual, expected, *VARIANTS[variant][1:])
        return True
    compare(*(tree_map(torch.zeros_like, results) for results in (actual, expected)), 0, 0)
    if is_random and sum(result.numel() for result in expected) > 0:
        compare_distributions(draw)
    return True


def explain(error):
    text = " ".join(str(error).split())
    if isinstance(error, WrongError):
        return "wrong", text
    if lacking := re.search(r"(acl\w+) or \w+ not in lib|no operator of the type \"(\w+)", text):
        return "lacks", lacking[1] or f"aclop {lacking[2]}"
    if ours := re.search(r"\b(aclnn\w+GetWorkspaceSize|aclop\w+|aclrt\w+): .*", text):
        return "refused", ours[0]
    return "wheel", f"{type(error).__name__}: {text}"


def judge(name, variant, most_samples):
    """An outcome and its cause. A wrong sample decides, or else the first that raises."""
    entry = ENTRIES[name]
    torch.manual_seed(0)
    samples = list(entry.sample_inputs("cpu", VARIANTS[variant][0], variant.endswith("gradient")))
    step = math.ceil(len(samples) / most_samples) or 1
    tried, failure = 0, None
    with warnings.catch_warnings(action="ignore"), torch.autograd.profiler.profile() as profile:
        for index, sample in list(enumerate(samples))[::step]:
            try:
                tried += try_sample(entry, sample, variant)
            except Exception as error:
                outcome, cause = explain(error)
                found = outcome, cause if outcome == "lacks" else f"sample {index}: {cause}"
                if outcome == "wrong":
                    return found
                failure = failure or found
    if failure:
        return failure
    if not tried:
        return "untried", "no sample runs on the CPU"
    # The wheel's fallback starts by copying its arguments with this operator.
    fell_back = any(event.name() == "aten::_to_cpu" for event in profile.kineto_results.events())
    return "fallback" if fell_back else "pass", ""
