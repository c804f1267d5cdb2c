"""What users' reports show that a chip refuses, as they would write it. Each takes `mended`.

As a program, `chip_cases.py CHIP` runs that chip's cases and their twins, and prints the errors.
"""

import functools
import json
import operator
import sys

import torch
import torch.nn.functional as F
import torch_npu

CASES = {}
NZ = 29


def case(chip, status, *parts):
    """Its error has the status and the parts."""

    def register(function):
        CASES[function.__name__] = function, chip, [f"a {chip} refuses", status, *parts]
        return function

    return register


def halves(*shape, dtype=torch.float16):
    return torch.randn(shape).to(dtype).npu()


def nz(x):
    torch.npu.config.allow_internal_format = True
    try:
        return torch_npu.npu_format_cast(x, NZ)
    finally:
        torch.npu.config.allow_internal_format = False


@case("910B", "161002", "EZ1001", "self is float64 [4]", "takes float32, float16")
def expm1_of_float64(mended):
    x = torch.rand(4, dtype=torch.float32 if mended else torch.float64, device="npu")
    torch.expm1(x)  # found


@case("910B", "EZ1001", "self is float64 [3, 4]", "bfloat16")
def repeat_interleave_of_float64(mended):
    x = torch.rand(3, 4, dtype=torch.float64).npu()
    (x.float() if mended else x).repeat_interleave(2, dim=1)  # found


@case("910B", "EZ1001", "self is complex64 [8, 2]")
def index_a_complex_table(mended):
    table = torch.randn(8, 2, dtype=torch.complex64).npu()
    (torch.view_as_real(table) if mended else table)[torch.tensor([1, 5]).npu()]  # found


@case("910B", "561103", "EZ9999", "[2, 1, 1, 16]", "[B, 1, Sq, Skv], [1, 1, Sq, Skv] or [Sq, Skv]")
def training_attention_with_a_mask_of_one_row(mended):
    q = halves(2, 2, 16, 64)
    mask = torch.zeros(2, 1, 16 if mended else 1, 16, dtype=torch.bool).npu()
    torch_npu.npu_fusion_attention(q, q, q, 2, "BNSD", atten_mask=mask)  # found


def pages(tokens, length=32):
    """The arguments for one query."""
    cache = halves(length // tokens, tokens, 128)
    table = torch.arange(length // tokens, dtype=torch.int32)[None].npu()
    options = {"block_table": table, "block_size": tokens, "actual_seq_lengths_kv": [length]}
    return (halves(1, 1, 128), cache, cache), options | {"num_heads": 2, "input_layout": "BSH"}


@case("910B", "561002", "attenMask is bool [1, 32]")
def pages_with_a_mask_of_two_axes(mended):
    tensors, options = pages(16)
    mask = torch.zeros((1, 1, 1, 32) if mended else (1, 32), dtype=torch.bool).npu()
    torch_npu.npu_fused_infer_attention_score(*tensors, atten_mask=mask, **options)  # found


@case("910B", "561002", "blockSize is 1")
def pages_of_one_token(mended):
    tensors, options = pages(16 if mended else 1)
    torch_npu.npu_fused_infer_attention_score(*tensors, **options)  # found


@case("910B", "EZ9999", "innerPrecise is 2", "toolkit 8.1.RC1")
def precision_mode_with_one_query(mended):
    q, k = halves(1, 2, 1, 64), halves(1, 2, 16, 64)
    options = {"num_heads": 2, "input_layout": "BNSD", "inner_precise": 0 if mended else 2}
    torch_npu.npu_fused_infer_attention_score(q, k, k, **options)  # found


@case("910B", "561002", "[8, 2, 256]", "64, 128 or 192")
def packed_sequences_with_wide_heads(mended):
    q = halves(8, 2, 128 if mended else 256)
    options = {"num_heads": 2, "actual_seq_lengths": [8], "actual_seq_lengths_kv": [8]}
    torch_npu.npu_fused_infer_attention_score(q, q, q, input_layout="TND", **options)  # found


@case("910B", "EZ1001", "in FRACTAL_NZ")
def nz_weight_with_one_row(mended):
    weight = nz(halves(16 if mended else 1, 64))
    F.linear(halves(4, 64), weight)  # found


@case("910B", "161002", "x2Scale is float16 [32]", "takes uint64, bfloat16, int64, float32")
def float16_scale_of_a_quantised_product(mended):
    x, weight = (torch.ones(n, 32, dtype=torch.int8).npu() for n in (4, 32))
    weight, scale = nz(weight), halves(32, dtype=torch.float32 if mended else torch.float16)
    torch_npu.npu_quant_matmul(x, weight, scale, output_dtype=torch.bfloat16)  # found


@case("910B", "refuses AtbSelfAttention where query is float32 [8, 2, 64]")
def atb_attention_in_float32(mended):
    q, out = (halves(8, 2, 64, dtype=torch.half if mended else torch.float) for _ in range(2))
    lengths = torch.tensor([8], dtype=torch.int32)
    torch_npu._npu_flash_attention_unpad(q, q, q, lengths, 0.125, 2, 2, out)  # found


@case("910B", "EZ1001", "self is float64 [3]")
def a_cure_passes_the_refusal_on(mended):
    x = torch.rand(3, dtype=torch.float32 if mended else torch.float64).npu().requires_grad_()
    x.repeat_interleave(2)  # found


@case("310P", "EZ1001", "is bfloat16 [4]")
def bfloat16(mended):
    halves(4, dtype=torch.float16 if mended else torch.bfloat16) + 1


@case("310P", "refuses aclnnGelu ", "is bfloat16 [4]")
def a_cure_that_replaces_the_operator_does_not_hide_the_refusal(mended):
    F.gelu(halves(4, dtype=torch.float16 if mended else torch.bfloat16), approximate="tanh")


@case("310P", "161002", "self is float32 [4, 4]", "cubeMathType is 0")
def float32_product_that_keeps_its_type(mended):
    x = torch.ones(4, 4).npu()
    mode = "allow_fp32_to_fp16" if mended else "must_keep_origin_dtype"
    torch.npu.set_option({"ACL_PRECISION_MODE": mode})
    x @ x


@case("310P", "EZ1001", "refuses Exp where x is bfloat16 [4]")
def a_single_operator(mended):
    x = halves(4, dtype=torch.float16 if mended else torch.bfloat16)
    torch.npu.set_compile_mode(jit_compile=True)
    try:
        torch.exp(x)
    finally:
        torch.npu.set_compile_mode(jit_compile=False)


@case("310P", "EZ1001", "refuses Exp where x is bfloat16 [4]")
def a_single_operator_inside_a_cure(mended):
    from pyacl_torch_npu.cure import override

    override("exp")(operator.call)  # so that every call of it passes through Python
    x = halves(4, dtype=torch.float16 if mended else torch.bfloat16)
    torch.npu.set_compile_mode(jit_compile=True)
    try:
        torch.exp(x)
    finally:
        torch.npu.set_compile_mode(jit_compile=False)


@functools.cache
def cured_operator():
    """The wheel doubles. The cure takes steps in float64 that a 910B refuses, forwards and back."""
    from pyacl_torch_npu.cure import override
    from pyacl_torch_npu.limits import note_action

    torch.library.define("cases::cured", "(Tensor x) -> Tensor")
    torch.library.impl("cases::cured", "AutogradPrivateUse1", lambda x: x * 2)

    @override("cured", "AutogradPrivateUse1", "cases")
    def _(wheel, x):
        note_action()
        return wheel(x) @ torch.expm1(x)

    return torch.ops.cases.cured


def what_cures_add_is_no_matter_for_the_chip():
    """A chip computes what double() gives in float32, and the rest with other operators."""
    cured_operator()(torch.rand(3, 3, dtype=torch.float64).npu().requires_grad_()).sum().backward()
    in_a_stand_in = {"__name__": "pyacl_vllm.stand_ins.case", "torch": torch}
    exec("torch.ones(4, dtype=torch.float64, device='npu').expm1()", in_a_stand_in)
    x = torch.rand(3, 4).npu().requires_grad_()
    torch.expm1(x.double() * 2).repeat_interleave(2, dim=1).sum().backward()
    F.gelu(x, approximate="tanh").sum().backward()
    F.max_pool2d(x[None, None], 2, return_indices=True)[0].sum().backward()
    torch.kaiser_window(8, device="npu")


def error_of(function, *flag):
    try:
        function(*flag)
        torch.npu.synchronize()
    except RuntimeError as error:
        return str(error)
    return None


if __name__ == "__main__":
    own = {name: function for name, (function, chip, _) in CASES.items() if chip == sys.argv[1]}
    errors = {name: [error_of(f, False), error_of(f, True)] for name, f in own.items()}
    exempt = error_of(what_cures_add_is_no_matter_for_the_chip) if sys.argv[1] == "910B" else None
    print(json.dumps([errors, exempt]))
