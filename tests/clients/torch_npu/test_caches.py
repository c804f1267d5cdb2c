"""The wheel's calls that update caches, against plain PyTorch on the CPU."""

import pytest
import torch
import torch_npu
from on_both import assert_as_on_cpu, derivatives, spread

NZ = 29


@pytest.fixture
def internal_formats():
    torch.npu.config.allow_internal_format = True
    yield
    torch.npu.config.allow_internal_format = False


@pytest.mark.parametrize("block_size", [16, 5])
def test_a_cache_in_blocks_is_used_where_it_lies(internal_formats, block_size):
    plain = spread(3, 2, block_size, 16, dtype=torch.float16)
    caches = [torch_npu.npu_format_cast(plain.npu(), NZ) for _ in range(2)]
    rows = spread(3, 4, 8, dtype=torch.float16)
    slots = torch.tensor([2 * block_size, -1, 2 * block_size + 1]).npu()
    torch_npu.npu_scatter_pa_kv_cache(rows.npu(), rows.npu(), *caches, slots)
    plain[2, :, :2] = rows[::2].view(2, 2, 16).transpose(0, 1)
    assert all(torch.equal(cache.cpu(), plain) for cache in caches)

    outs = [torch.empty_like(rows[::2], device="npu") for _ in range(2)]
    two = torch.tensor([2], dtype=torch.int32).npu()
    torch_npu.npu_gather_pa_kv_cache(*caches, two[None], two, *outs)
    assert all(torch.equal(out.cpu(), rows[::2]) for out in outs)


def test_one_row_of_positions_needs_no_sections():
    x, table, positions = spread(3, 4), spread(5, 4), torch.tensor([4, 0, 2])
    rotated, _ = torch_npu.npu_mrope(positions.npu(), x.npu(), x.npu(), table.npu(), 4)
    expected = torch.complex(*x.chunk(2, 1)) * torch.complex(*table[positions].chunk(2, 1))
    torch.testing.assert_close(rotated.cpu(), torch.cat((expected.real, expected.imag), 1))


@pytest.mark.cure("rotary-matrix-gradient")
def test_gradients_follow_the_rotary_matrix():
    def rotary(x, cos, sin, matrix):
        if x.is_npu:
            return torch_npu.npu_rotary_mul(x, cos, sin, rotate=matrix)
        return x * cos + x @ matrix * sin

    inputs = spread(2, 3, 4), spread(1, 3, 4).cos(), spread(1, 3, 4).sin()
    inputs = *(x.requires_grad_() for x in inputs), torch.eye(4).flip(0)
    assert_as_on_cpu(derivatives(rotary, 1), *inputs, rtol=1e-4, atol=1e-4)
