"""The wheel's fused products and collectives. Small integers keep every result exact."""

import torch
import torch.distributed as dist
import torch_npu
from torch.distributed import get_rank, get_world_size

from .calls import everyones, held, same
from .scenario import scenario


def group_name():
    return dist.group.WORLD._get_backend(torch.device("npu")).get_hccl_comm_name(get_rank())


@scenario()
def fused_products():
    rank, size, name = get_rank(), get_world_size(), group_name()
    xs, weights = everyones((2 * size, 5), torch.half), everyones((5, 3 * size), torch.half, part=1)
    x, weight = xs[rank].npu(), weights[rank].npu()
    products = [a @ b for a, b in zip(xs, weights, strict=True)]
    same(torch_npu.npu_mm_all_reduce_base(x, weight, name), sum(products))
    scale = torch.ones(3 * size, dtype=torch.bfloat16).npu()
    sums = torch_npu.npu_mm_all_reduce_base(x.char(), weight.char(), name, dequant_scale=scale)
    same(sums, sum(products).bfloat16())
    if size not in (2, 4, 8):
        return  # the wheel refuses the rest
    same(
        torch_npu.npu_mm_reduce_scatter_base(x, weight, name, size), sum(products).chunk(size)[rank]
    )
    gathered = torch.cat(xs)
    same(
        torch_npu.npu_all_gather_base_mm(x, weight, name, size),
        (gathered @ weights[rank], gathered),
    )
    columns = torch.cat(products).chunk(size, 1)[rank]
    same(torch_npu.npu_matmul_all_to_all(x, weight, name, size), columns)
    rows, tall = torch.cat(xs, 1).chunk(size)[rank], held(rank, (5 * size, 3), torch.half)
    same(torch_npu.npu_all_to_all_matmul(x, tall.npu(), name, size), (rows @ tall, rows))


@scenario()
def fused_experts():
    rank, size, name = get_rank(), get_world_size(), group_name()
    x, scales = held(rank, (4, 8), torch.half), held(rank, (4, 2), part=1)
    ids = (torch.arange(8).view(4, 2) + rank).remainder(2 * size).int()
    group = name, size, rank, 2 * size
    rows, _, assist, counts, ends, *_ = torch_npu.npu_moe_distribute_dispatch_v2(
        x.npu(), ids.npu(), *group
    )
    rows[counts[0] :] *= 2  # a rank's second expert doubles
    back = rows, ids.npu(), assist, ends, scales.npu()
    expected = x * (scales * (1 + ids % 2)).sum(1, keepdim=True)
    same(torch_npu.npu_moe_distribute_combine_v2(*back, *group), expected.half())
    residual, gamma = x[:, None].npu(), torch.ones(8).half().npu()
    y, _, total = torch_npu.npu_moe_distribute_combine_add_rms_norm(*back, residual, gamma, *group)
    same(total[:, 0], (expected + x).half())
    torch.testing.assert_close(y[:, 0].cpu(), torch.rms_norm(expected + x, [8], eps=1e-6).half())

    x, each = held(rank, (2 * size, 3), torch.half), [1] * (2 * size)
    weights = everyones((2, 3, 3), torch.half, part=1)
    traffic = weights[rank].npu(), name, size, each, each
    hidden = torch_npu.npu_alltoallv_gmm(x.npu(), *traffic)[0]
    experts = torch.cat(weights)
    same(torch_npu.npu_gmm_alltoallv(hidden, *traffic)[0], (x[:, None] @ experts @ experts)[:, 0])
    torch_npu._npu_distribute_barrier(hidden, name, size)
