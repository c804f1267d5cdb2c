"""Calls whose operators pyacl lacks. Most here exist only on an Ascend 950."""

import re

import pytest
import torch
import torch_npu
from pyacl_torch_npu import calls

OURS = r"(?s)^pyacl does not have the operator {0}\w*, .*docs/npu-calls.md.*\n{0}.* not in libopapi"


def test_the_table_has_every_call_of_the_wheel():
    names = {name for name in dir(torch_npu) if name.startswith("npu_")}
    names |= {name for name in dir(torch.ops.atb) if name in dir(torch_npu) and "npu_" in name}
    names |= {f"atb.{name}" for name in dir(torch_npu.atb) if re.match("_?npu_", name)}
    listed = {each.call for each in calls.read()}
    assert names - listed == set()
    assert {name for name in listed - names if not hasattr(torch_npu, name)} == set()


@pytest.mark.parametrize("way", ["name", "overload", "script", "compile"])
def test_a_missing_operator_is_named_with_the_wheels_own_words(way):
    def f(x, weight):
        return torch_npu.npu_masked_causal_conv1d(x, weight)

    call = {
        "name": lambda: f,
        "overload": lambda: torch.ops.npu.npu_masked_causal_conv1d.default,
        "script": lambda: torch.jit.script(f),
        "compile": lambda: torch.compile(f, backend="aot_eager", fullgraph=True),
    }[way]()
    x, weight = torch.ones(4, 1, 64).half().npu(), torch.ones(3, 64).half().npu()
    # TorchScript calls by no Python name, and so gets only the wheel's words.
    words = "{0}.* not in libopapi" if way == "script" else OURS
    with pytest.raises(RuntimeError, match=words.format("aclnnMaskedCausalConv1d")):
        call(x, weight)
    assert (weight + 1).sum().item() == 384


def test_a_missing_gradient_is_named_from_within_the_dispatcher():
    x, weight = torch.ones(4, 1, 64).half().npu(), torch.ones(3, 64).half().npu()
    with pytest.raises(RuntimeError, match=OURS.format("aclnnMaskedCausalConv1dBackward")):
        torch._C._dispatch_call_boxed(
            torch.ops.npu.npu_masked_causal_conv1d_backward.default._handle, x, x, weight
        )


def test_no_upgrade_is_advised():
    with pytest.raises(RuntimeError, match=OURS.format("aclnnSwigluMxQuantWithDualAxis")) as caught:
        torch_npu.npu_swiglu_mx_quant_with_dual_axis(torch.ones(64, 128).half().npu())
    assert not re.search("CANN|update|upgrade", str(caught.value))


def test_a_missing_operation_of_atb_is_named():
    x = torch.ones(2, 2, 2, 2).half().npu()
    with pytest.raises(RuntimeError, match=r"^pyacl does not have the operator AtbMLAPreprocess"):
        torch_npu.atb.npu_mla_preprocess(*[x] * 16)


def test_other_errors_are_left_alone():
    with pytest.raises(RuntimeError, match=r"^npu::npu_masked_causal_conv1d\(\) is missing"):
        torch_npu.npu_masked_causal_conv1d()


def test_a_working_call_is_not_wrapped():
    assert type(torch_npu.npu_rms_norm._op) is type(len)
