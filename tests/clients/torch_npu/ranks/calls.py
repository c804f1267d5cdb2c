"""Each call of torch.distributed, against arithmetic on what every rank is known to hold."""

from functools import reduce
from itertools import product

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.distributed import ReduceOp, get_rank, get_world_size

from .scenario import scenario

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
SIGNED = [torch.int8, torch.int16, torch.int32, torch.int64]
TYPES = [*FLOATS, *SIGNED, torch.bool, torch.uint8, torch.float64, torch.complex64]
SHAPES = [(3, 5), (), (0, 2)]
COMBINE = {
    ReduceOp.SUM: torch.add,
    ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum,
}
STRIDES = pytest.mark.cure("collective-strides")


def held(rank, shape=(3, 5), dtype=torch.float32, part=0):
    """From -2 to 2, so that sums and products are exact in every float type."""
    generator = torch.Generator().manual_seed(100 * rank + part)
    x = torch.randint(-2, 3, (2, *shape), generator=generator)
    return torch.complex(*x.float()) if dtype.is_complex else x[0].to(dtype)


def everyones(*arguments, **options):
    return [held(rank, *arguments, **options) for rank in range(get_world_size())]


def parts(*arguments):
    """What this rank has for each rank."""
    return [held(get_rank(), *arguments, part=to).npu() for to in range(get_world_size())]


def mine(*arguments):
    return held(get_rank(), *arguments).npu()


def blank(like):
    return torch.full(like.shape, 7).to(like.dtype).npu()


def same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, check_device=False)


def last():
    return get_world_size() - 1


def reductions(op, shape, dtype, combine, *, scatters=True):
    """Every call that reduces. None may change what it only reads."""
    whole = combine(everyones(shape, dtype))
    dist.all_reduce(x := mine(shape, dtype), op)
    same(x, whole)
    dist.reduce(x := mine(shape, dtype), last(), op)
    same(x, whole if get_rank() == last() else mine(shape, dtype))
    with dist._coalescing_manager():
        dist.all_reduce(x := mine(shape, dtype), op)
        dist.all_reduce(y := mine(shape, dtype), op)
    same([x, y], [whole, whole])
    if scatters:
        share = combine(everyones(shape, dtype, part=get_rank()))
        dist.reduce_scatter(out := blank(share), inputs := parts(shape, dtype), op)
        same([out, *inputs], [share, *parts(shape, dtype)])
        dist.reduce_scatter_single(out := blank(share), x := torch.stack(inputs), op)
        same([out, x], [share, torch.stack(inputs)])


@scenario()
def reductions_of_each_type():
    for (op, function), dtype in product(COMBINE.items(), [*FLOATS, *SIGNED, torch.bool]):
        for shape in SHAPES if op == ReduceOp.SUM else SHAPES[:1]:
            scatters = dtype != torch.bool
            reductions(op, shape, dtype, lambda xs, f=function: reduce(f, xs), scatters=scatters)
    for op, function in COMBINE.items():
        reductions(op, (4,), torch.uint8, lambda xs, f=function: reduce(f, xs), scatters=False)
    dist.all_reduce(x := mine((4,), torch.complex64))
    same(x, sum(everyones((4,), torch.complex64)))
    dist.all_reduce(x := torch.tensor([2**55 + get_rank()]).npu())
    assert x.item() == sum(2**55 + rank for rank in range(get_world_size()))


@scenario(pytest.mark.cure("refused-reductions"))
def reductions_that_the_wheel_refuses():
    for op, dtype, message in [
        *((op, torch.int32, "Cannot use") for op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)),
        (ReduceOp.AVG, torch.bool, "Cannot use ReduceOp.AVG"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            dist.all_reduce(mine((4,), dtype), op)
    for dtype in (torch.bool, torch.uint8):
        with pytest.raises(RuntimeError, match="Unsupported data type"):
            dist.reduce_scatter(mine((4,), dtype), parts((4,), dtype))
    for call in (dist.all_reduce, lambda x: dist.broadcast(x, 0)):
        with pytest.raises(RuntimeError, match="contiguous"):
            call(mine()[:, ::2])


@scenario(pytest.mark.cure("float64-reductions"))
def reductions_of_float64():
    for (op, function), shape in product(COMBINE.items(), SHAPES):
        reductions(op, shape, torch.float64, lambda xs, f=function: reduce(f, xs))
    x = torch.tensor([1 + 2**-40 * get_rank()], dtype=torch.float64).npu()
    dist.all_reduce(x, ReduceOp.AVG, async_op=True).wait()
    assert x.item() == pytest.approx(1 + 2**-41 * last(), rel=0, abs=2**-50)


@scenario()
def averages():
    for dtype in (torch.float32, torch.bfloat16):
        dist.all_reduce(x := mine((9,), dtype), ReduceOp.AVG)
        torch.testing.assert_close(x.cpu(), torch.stack(everyones((9,), dtype)).mean(0))
        dist.reduce_scatter(x, parts((9,), dtype), ReduceOp.AVG)
        share = torch.stack(everyones((9,), dtype, part=get_rank())).mean(0)
        torch.testing.assert_close(x.cpu(), share)


@scenario()
def averages_of_integers():
    def mean(xs):
        return torch.stack(xs).double().mean(0).trunc().to(xs[0].dtype)

    for dtype in SIGNED:
        reductions(ReduceOp.AVG, (3, 5), dtype, mean)
    reductions(ReduceOp.AVG, (3, 5), torch.uint8, mean, scatters=False)


@scenario(pytest.mark.cure("float16-average"))
def float16_averages_whose_sum_overflows():
    size, world = get_world_size(), dist.group.WORLD
    x = torch.full((size, 2), 60000.0 - 64 * get_rank(), dtype=torch.half).npu()
    mean = torch.full((size, 2), 60000.0 - 32 * last(), dtype=torch.half)
    work = dist.all_reduce(y := x.clone(), ReduceOp.AVG, async_op=True)
    same(work.get_future().wait(), [mean])
    same(y, mean)
    dist.reduce_scatter_single(y := blank(mean[:1]), x, op=ReduceOp.AVG)
    same(y, mean[:1])
    same(functional.all_reduce(x, "avg", world) + 0, mean)
    same(functional.all_reduce_coalesced([x, x], "avg", world)[1] + 0, mean)
    same(functional.reduce_scatter_tensor(x, "avg", 0, world) + 0, mean[:1])
    reductions(ReduceOp.AVG, (3, 5), torch.half, lambda xs: (sum(xs).double() / size).half())


@scenario(pytest.mark.cure("premultiplied-sum"))
def premultiplied_sums():
    for factor in (torch.tensor([0.5]).npu(), 0.5):
        op = dist._make_nccl_premul_sum(factor)
        reductions(op, (3, 5), torch.float32, lambda xs: sum(xs) / 2)


@scenario()
def moves_of_each_type():
    for dtype, shape in product(TYPES, SHAPES):
        each, for_me = everyones(shape, dtype), everyones(shape, dtype, part=get_rank())
        dist.broadcast(x := mine(shape, dtype), last())
        same(x, each[-1])
        dist.all_gather(outs := [blank(x) for _ in each], mine(shape, dtype))
        same(outs, each)
        dist.all_gather_single(out := blank(torch.stack(each)), mine(shape, dtype))
        same(out, torch.stack(each))
        dist.scatter(x, parts(shape, dtype) if get_rank() == last() else None, last())
        same(x, for_me[-1])
        dist.all_to_all(outs, parts(shape, dtype))
        same(outs, for_me)
        dist.all_to_all_single(out, torch.stack(parts(shape, dtype)))
        same(out, torch.stack(for_me))
        if not dtype.is_complex:
            dist.gather(mine(shape, dtype), outs if get_rank() == last() else None, last())
            same(outs, each if get_rank() == last() else for_me)


@scenario()
def uneven_parts():
    rank, ranks = get_rank(), range(get_world_size())
    for least in (1, 0):
        each = [held(other, (other + least, 2)) for other in ranks]
        dist.all_gather(outs := [blank(x) for x in each], each[rank].npu())
        same(outs, each)
        inputs = [held(rank, (to + least, 2), part=to).npu() for to in ranks]
        dist.reduce_scatter(out := blank(each[rank]), inputs)
        same(out, sum(everyones((rank + least, 2), part=rank)))
        sent = [held(rank, ((rank + 2 * to) % 3 + least, 2), part=to).npu() for to in ranks]
        wanted = [held(by, ((by + 2 * rank) % 3 + least, 2), part=rank) for by in ranks]
        dist.all_to_all(outs := [blank(x) for x in wanted], sent)
        same(outs, wanted)
        out = blank(torch.cat(wanted))
        dist.all_to_all_single(out, torch.cat(sent), [*map(len, wanted)], [*map(len, sent)])
        same(out, torch.cat(wanted))


@scenario()
def views_with_offsets():
    size = get_world_size()
    for dtype in (torch.int8, torch.float32):
        base, expected = mine((40,), dtype), held(get_rank(), (40,), dtype)
        each = everyones((40,), dtype)
        dist.all_reduce(base[1:4])
        expected[1:4] = sum(each)[1:4]
        dist.broadcast(base[5:7], 0)
        expected[5:7] = each[0][5:7]
        dist.all_gather_single(base[9 : 9 + size], base[9 + get_rank()][None])
        expected[9 : 9 + size] = torch.stack([each[rank][9 + rank] for rank in range(size)])
        dist.reduce_scatter_single(base[19:20], base[21 : 21 + size])
        expected[19] = sum(each)[21 + get_rank()]
        same(base, expected)


def as_channels_last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def with_gaps(x):
    return torch.stack([x, blank(x)], -1)[..., 0]


def as_transposed(x):
    return x.mT.contiguous().mT


@scenario(STRIDES)
def tensors_that_are_not_contiguous():
    shape, rank, size = (2, 3, 4, 5), get_rank(), get_world_size()
    each, for_me = everyones(shape), everyones(shape, part=rank)
    layouts = [as_channels_last, with_gaps, as_transposed, torch.clone]
    for sent, received in zip(layouts, layouts[-1:] + layouts[:-1], strict=True):
        one, every = received(blank(each[0])), received(blank(torch.cat(each)))
        dist.reduce_scatter_single(one, sent(torch.cat(parts(shape))))
        same(one, sum(for_me))
        dist.scatter(one, [*map(sent, parts(shape))] if rank == 0 else None, 0)
        same(one, for_me[0])
        dist.reduce_scatter(one, [*map(sent, parts(shape))], async_op=True).wait()
        same(one, sum(for_me))
        dist.all_gather_single(every, sent(mine(shape)))
        same(every, torch.cat(each))
        dist.all_to_all_single(every, sent(torch.cat(parts(shape))))
        same(every, torch.cat(for_me))
        batch = [
            dist.P2POp(dist.isend, sent(mine(shape)), (rank + 1) % size),
            dist.P2POp(dist.irecv, one, (rank - 1) % size),
        ]
        for work in dist.batch_isend_irecv(batch):
            work.wait()
        same(one, each[rank - 1])
        if rank > 0:
            dist.recv(one, rank - 1)
            same(one, held(rank - 1, shape, part=1))
        if rank < last():
            dist.send(sent(held(rank, shape, part=1).npu()), rank + 1)
        for tensor in (one, every):
            if received is with_gaps:
                assert (tensor._base[..., 1] == 7).all()


@scenario()
def layouts_that_the_wheel_takes():
    shape = 2, 3, 4, 5
    each = everyones(shape)
    dist.all_reduce(x := as_channels_last(mine(shape)))
    same(x, sum(each))
    dist.all_gather(outs := [as_transposed(blank(x)) for _ in each], as_channels_last(mine(shape)))
    same(outs, each)
    dist.all_to_all(outs := [as_channels_last(blank(x)) for _ in each], parts(shape))
    same(outs, everyones(shape, part=get_rank()))


@scenario()
def objects():
    rank, ranks = get_rank(), range(get_world_size())
    each = [{"rank": other, "text": "x" * 50 * other} for other in ranks]
    dist.all_gather_object(out := [None] * len(each), each[rank])
    assert out == each
    dist.broadcast_object_list(out := [each[rank], rank], last())
    assert out == [each[-1], last()]
    dist.gather_object(each[rank], out := [None] * len(each) if rank == last() else None, last())
    assert out == (each if rank == last() else None)
    dist.scatter_object_list(out := [None], each, 0)
    assert out == [each[rank]]


@scenario()
def sends_and_receives():
    rank, size = get_rank(), get_world_size()
    for dtype in TYPES:
        each = everyones((3, 5), dtype)
        if rank > 0:
            dist.recv(x := blank(each[0]), rank - 1)
            same(x, each[rank - 1])
        if rank < last():
            dist.isend(mine((3, 5), dtype), rank + 1).wait()
        if not dtype.is_complex:
            batch = [
                dist.P2POp(dist.irecv, x := blank(each[0]), (rank - 1) % size),
                dist.P2POp(dist.isend, mine((3, 5), dtype), (rank + 1) % size),
            ]
            for work in dist.batch_isend_irecv(batch):
                work.wait()
            same(x, each[rank - 1])


@scenario()
def coalesced_and_asynchronous_calls():
    each, for_me = everyones(), everyones(part=get_rank())
    gathered, shares = [blank(torch.cat(each)) for _ in "ab"], [blank(each[0]) for _ in "ab"]
    with dist._coalescing_manager(async_ops=True) as gathers:
        for out in gathered:
            dist.all_gather_single(out, mine())
    with dist._coalescing_manager(device=shares[0].device, async_ops=True) as scatters:
        for out in shares:
            dist.reduce_scatter_single(out, torch.cat(parts((3, 5))))
    sums = [mine() * turn for turn in range(4)]
    works = [dist.all_reduce(x, async_op=True) for x in sums]
    doubled = works[1].get_future().then(lambda future: future.value()[0] * 2)
    for work in (*reversed(works), scatters, gathers):
        work.wait()
    same([*gathered, *shares], [torch.cat(each)] * 2 + [sum(for_me)] * 2)
    same([*sums, doubled.wait()], [sum(each) * turn for turn in (0, 1, 2, 3, 2)])


@scenario()
def functional_collectives():
    each, for_me, world = everyones(), everyones(part=get_rank()), dist.group.WORLD
    mine_for_all = torch.cat(parts((3, 5)))
    for actual, expected in [
        (functional.all_reduce(mine().t(), "sum", world), sum(each).t()),
        (functional.broadcast(mine(), last(), world), each[-1]),
        (functional.all_gather_tensor(mine().t(), 1, world), torch.cat(each).t()),
        (functional.reduce_scatter_tensor(mine_for_all.t(), "sum", 1, world), sum(for_me).t()),
        (functional.all_to_all_single(mine_for_all, None, None, world), torch.cat(for_me)),
        (
            functional.all_gather_into_tensor_coalesced([mine().t()], world)[0],
            torch.cat(each, 1).t(),
        ),
    ]:
        same(actual + 0, expected)


@scenario()
def a_compiled_collective():
    @torch.compile(backend="aot_eager", fullgraph=True)
    def largest(x):
        dist.all_reduce(y := x + 1, ReduceOp.MAX)
        return y

    same(largest(mine()), torch.stack(everyones()).amax(0) + 1)


@scenario()
def subgroups():
    halves = [range(first, get_world_size(), 2) for first in range(min(2, get_world_size()))]
    group = [dist.new_group(list(half)) for half in halves][get_rank() % 2]
    members = halves[get_rank() % 2]
    dist.all_reduce(x := mine(), group=group)
    same(x, sum(map(held, members)))
    dist.broadcast(x := mine(), members[-1], group)
    same(x, held(members[-1]))
    dist.reduce(x := mine(), members[-1], group=group)
    same(x, sum(map(held, members)) if get_rank() == members[-1] else mine())
    dist.destroy_process_group(group)


@scenario()
def collectives_in_a_graph():
    x, graph = mine(), torch.npu.NPUGraph()
    dist.all_gather_single(gathered := blank(torch.cat(everyones())), x)
    with torch.npu.graph(graph):
        dist.all_reduce(total := x * 2)
        dist.all_gather_single(gathered, total + x, async_op=True).wait()
    for turn in range(3):
        each = everyones(part=turn)
        x.copy_(each[get_rank()])
        graph.replay()
        same(gathered, torch.cat([2 * sum(each) + one for one in each]))
