"""What data-parallel and sharded training compute on each device, between the collectives."""

import pytest
import torch
from on_both import assert_as_on_cpu, spread
from torch._utils import _flatten_dense_tensors, _unflatten_dense_tensors
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook

SHAPES = (7, 3), (2,), (4, 2, 5)
TYPES = [(torch.float32,) * 2, (torch.bfloat16, torch.float32), (torch.float32, torch.float16)]


@pytest.mark.parametrize(("stored", "sent"), TYPES, ids=str)
def test_gradients_are_padded_into_one_row_for_each_rank(stored, sent):
    def pack(*grads):
        return torch._chunk_cat(grads, 0, 3, out=grads[0].new_ones(3, 30, dtype=sent))

    assert_as_on_cpu(pack, *(spread(*shape, dtype=stored) for shape in SHAPES), rtol=0, atol=0)


@pytest.mark.parametrize(("stored", "sent"), TYPES, ids=str)
def test_shards_are_copied_in_and_out_of_one_buffer(stored, sent):
    def gather(*shards):
        sizes = [shard.numel() for shard in shards]
        everyones = shards[0].new_ones(2, sum(sizes), dtype=sent)
        torch._foreach_copy_(everyones[1].split(sizes), [shard.flatten() for shard in shards])
        outs = [everyones.new_empty(2, size).view(torch.uint8) for size in sizes]
        widths = [out.size(1) for out in outs]
        torch.split_with_sizes_copy(everyones.view(torch.uint8), widths, dim=1, out=outs)
        return outs

    assert_as_on_cpu(gather, *(spread(*shape, dtype=stored) for shape in SHAPES))


def test_a_bucket_is_flattened_and_averaged():
    def average(*grads):
        return _unflatten_dense_tensors(_flatten_dense_tensors(grads).half().div_(3).float(), grads)

    assert_as_on_cpu(average, *(spread(*shape) for shape in SHAPES), spread(3, 4).t())


@pytest.mark.parametrize("order", [1, 2, torch.inf])
@pytest.mark.parametrize("foreach", [False, True])
def test_gradients_are_clipped(order, foreach):
    def clip(*grads):
        parameters = [torch.zeros_like(grad) for grad in grads]
        for parameter, grad in zip(parameters, grads, strict=True):
            parameter.grad = grad
        return torch.nn.utils.clip_grad_norm_(parameters, 1, order, foreach=foreach), grads

    assert_as_on_cpu(clip, *(spread(*shape) for shape in SHAPES))


@pytest.mark.parametrize("rank", [1, 4])
def test_low_rank_compression(rank):
    def project(matrices, start):
        basis = matrices @ start
        powerSGD_hook._orthogonalize(basis)
        return basis @ (basis.mT @ matrices)

    assert_as_on_cpu(project, spread(2, 9, 6), spread(2, 6, rank), rtol=1e-4, atol=1e-4)
