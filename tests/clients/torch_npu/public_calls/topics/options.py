"""Options, most of which tune a chip."""

from pathlib import Path

import torch
import torch_npu
from torch.testing import assert_close
from torch_npu import npu

from public_calls import cases
from public_calls.cases import refused

covers = cases.of("npu")


def assert_products_keep_float32():
    x = torch.randn(1, 4, 8, 8, generator=torch.Generator().manual_seed(0))
    for product in (torch.matmul, torch.conv2d):
        expected = product(x.double(), x.double()).float()
        assert_close(product(x.npu(), x.npu()).cpu(), expected, rtol=1e-5, atol=1e-5)


@covers(
    """set_option matmul conv CubeMathType aclnn.flags aclnn.set_flags aclnn.version
    aclnn.AclnnModule set_mm_bmm_format_nd get_mm_bmm_format_nd set_op_timeout_ms"""
)
def hints_lower_no_precision():
    npu.set_device(0)
    npu.set_option(
        {
            "ACL_PRECISION_MODE": "allow_fp32_to_fp16",
            "ACL_OP_SELECT_IMPL_MODE": "high_performance",
            "ACL_OPTYPELIST_FOR_IMPLMODE": "Gelu",
            "ACL_AICORE_NUM": 2,
            "ACL_OP_DEBUG_LEVEL": 1,
            "ACL_DEBUG_DIR": ".",
            "ACL_OP_COMPILER_CACHE_MODE": "enable",
            "ACL_OP_COMPILER_CACHE_DIR": ".",
            "ACL_OP_DEBUG_OPTION": "oom",
        }
    )
    npu.matmul.allow_hf32 = npu.conv.allow_hf32 = True
    assert isinstance(npu.aclnn, npu.aclnn.AclnnModule)
    with npu.aclnn.flags(allow_hf32=False):
        assert not npu.conv.allow_hf32
    assert npu.aclnn.set_flags() == (True,)
    assert npu.aclnn.version() is None
    npu.set_mm_bmm_format_nd(False)
    assert npu.matmul.allow_hf32
    assert not npu.get_mm_bmm_format_nd()
    if hasattr(npu, "set_op_timeout_ms"):
        npu.set_op_timeout_ms(1)
    assert_products_keep_float32()
    for kind in getattr(npu, "CubeMathType", []):
        npu.matmul.cube_math_type = kind
        assert npu.matmul.cube_math_type == kind
        assert_products_keep_float32()


@covers(
    """sdp_kernel enable_flash_sdp flash_sdp_enabled enable_math_sdp math_sdp_enabled
    enable_mem_efficient_sdp mem_efficient_sdp_enabled preferred_linalg_library"""
)
def choices_of_kernels_are_read_back():
    def enabled():
        return npu.flash_sdp_enabled(), npu.math_sdp_enabled(), npu.mem_efficient_sdp_enabled()

    with npu.sdp_kernel(enable_flash=False):
        assert enabled() == (False, True, True)
    npu.enable_flash_sdp(True)
    npu.enable_math_sdp(False)
    npu.enable_mem_efficient_sdp(False)
    assert enabled() == (True, False, False)
    assert npu.preferred_linalg_library() == torch._C._LinalgBackend.Default


@covers(
    """set_compile_mode is_jit_compile_false config use_compatible_impl
    are_compatible_impl_enabled"""
)
def other_operators():
    x = torch.randn(20, 20)
    for is_on in (True, False):
        npu.set_compile_mode(jit_compile=is_on)
        assert npu.is_jit_compile_false() != is_on
        assert_close((x.npu() + 1).cpu(), x + 1)
    npu.config.allow_internal_format = True
    assert torch_npu.get_npu_format(torch_npu.npu_format_cast(x.half().npu(), 29)) == 29
    if hasattr(npu, "use_compatible_impl"):
        npu.use_compatible_impl(True)
        assert npu.are_compatible_impl_enabled()
        assert_products_keep_float32()


@covers(
    "enable_deterministic_with_backward disable_deterministic_with_backward set_deterministic_level"
)
def determinism():
    x, seen = torch.ones(3).npu().requires_grad_(), []
    y = npu.enable_deterministic_with_backward(x) * 2
    y.register_hook(lambda _: seen.append(torch.are_deterministic_algorithms_enabled()))
    npu.disable_deterministic_with_backward(y).sum().backward()
    assert (x.grad.tolist(), seen) == ([2] * 3, [True])
    assert not torch.are_deterministic_algorithms_enabled()
    if hasattr(npu, "set_deterministic_level"):
        npu.set_deterministic_level(1)
        assert torch.are_deterministic_algorithms_enabled()
        assert_products_keep_float32()


@covers(
    """init_dump set_dump finalize_dump utils.init_dump utils.set_dump utils.finalize_dump
    set_aoe"""
)
def dumps():
    Path("dump.json").write_text("{}")
    for module in (npu, npu.utils):
        with refused("operator dumps"):
            module.init_dump()
        with refused("operator dumps"):
            module.set_dump("dump.json")
        with refused("operator dumps"):
            module.finalize_dump()
    with refused("set_aoe"):
        npu.set_aoe("graphs")
    npu.set_compile_mode(jit_compile=True)
    assert (torch.ones(2).npu() + 1).tolist() == [2, 2]


@covers(
    """backends.fft_plan_cache backends.fft_plan_cache.clear backends.NPUFFTPlanCache
    backends.NPUFFTPlanCache.clear"""
)
def plans_of_transforms():
    cache, x = npu.backends.fft_plan_cache, torch.randn(2, 16, dtype=torch.complex64)
    cache.max_size = 5
    assert_close(torch.fft.fft(x.npu()).cpu(), torch.fft.fft(x))
    assert cache.size == 1
    cache.clear()
    assert (npu.backends.NPUFFTPlanCache().size, cache.max_size) == (0, 5)
    assert_close(torch.fft.fft(x.npu()).cpu(), torch.fft.fft(x))
