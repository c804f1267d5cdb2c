"""What the plugin does with no engine."""

import re
import sys
from pathlib import Path

import pytest
import torch
import vllm_ascend.ops  # noqa: F401
from pyacl_vllm import gpu_probe, releases, stand_in
from pyacl_vllm.page_reuse import FreePages
from vllm.triton_utils import triton
from vllm.v1.core.block_pool import BlockPool


def test_the_manual_lists_each_stand_in():
    manual = (Path(__file__).parents[3] / "docs" / "vllm.md").read_text(encoding="utf-8")
    for kind, names in ("Triton", stand_in.KERNELS), ("Extension", stand_in.OPERATORS):
        assert set(re.findall(rf"^\| `(\w+)` \| {kind} \|", manual, re.MULTILINE)) == set(names)


def test_a_kernel_with_no_stand_in_is_named():
    @triton.jit(do_not_specialize=["x"])
    def novel_kernel(x): ...

    with pytest.raises(NotImplementedError, match=r"pyacl has no stand-in.*\.novel_kernel"):
        novel_kernel[(1,)](0, num_warps=4)


def test_an_operator_with_no_stand_in_is_named():
    with pytest.raises(AttributeError, match=r"pyacl has no stand-in.*_C_ascend\.npu_hc_post"):
        torch.ops._C_ascend.npu_hc_post()


def test_an_untried_release_is_named(monkeypatch, capsys):
    releases.name_untried()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(releases, "version", lambda p: "0.23.0+cpu" if p == "vllm" else "0.24.1")
    releases.name_untried()
    assert "pyacl: untried: vllm-ascend 0.24.1." in capsys.readouterr().err


def test_a_full_install_is_not_put_on_the_search_path(monkeypatch, tmp_path):
    utils = sys.modules["vllm_ascend.utils"]
    (tmp_path / "_cann_ops_custom" / "vendors" / utils._CUSTOM_OP_VENDOR_DIR).mkdir(parents=True)
    monkeypatch.setattr(utils, "_CUSTOM_OP_BASE_DIR", str(tmp_path))
    assert utils.enable_custom_op()
    assert "ASCEND_CUSTOM_OPP_PATH" not in utils.os.environ
    assert not hasattr(sys.modules["vllm_ascend.vllm_ascend_C"], "__file__")


@pytest.mark.parametrize(("has_prefixes", "most_used"), [(False, 3), (True, 3 + 10)])
def test_pages_are_used_again_before_new_ones(has_prefixes, most_used):
    pool = BlockPool(100, True, 128)
    pool.free_block_queue = FreePages(pool.free_block_queue.get_all_free_blocks(), kept=10)
    used = set()
    for request in range(50):
        pages = pool.get_new_blocks(3)
        for page in pages if has_prefixes else ():
            page.block_hash = f"{request} {page.block_id}".encode()
            pool.cached_block_hash_to_block.insert(page.block_hash, page)
        used |= {page.block_id for page in pages}
        pool.free_blocks(pages)
    assert len(used) == most_used
    pool.touch(pages[:1])
    rest = pool.get_new_blocks(pool.get_num_free_blocks())
    assert sorted(page.block_id for page in [pages[0], *rest]) == list(range(1, 100))


def test_a_failed_search_for_gpus_is_not_repeated(monkeypatch):
    searches = []
    monkeypatch.setenv("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    monkeypatch.setattr(torch.cuda, "_device_count_nvml", lambda: searches.append(1) or -1)
    gpu_probe.stop_repeating()
    torch.cuda.is_available()
    assert len(searches) == 1
