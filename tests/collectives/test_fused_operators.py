"""Operators with collectives among their steps, on the ranks of one process, against float64."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from collectives.ranks import End, exit_in_order, failure_of, run_ranks
from pyacl import Device, Stream, Tensor, api, ops

# One rounding of the result.
CLOSE = {np.float16: {"rtol": 5e-4, "atol": 1e-4}, np.float32: {"rtol": 1e-6, "atol": 1e-4}}


class World:
    """The ranks of one communicator, which are this process's devices."""

    def __init__(self, rank):
        rank.start()
        self.size = api.aclrtGetDeviceCount()
        self.comms = api.HcclCommInitAll(range(self.size))
        self.name = api.HcclGetCommName(self.comms[0])
        self.generator = np.random.default_rng(self.size)

    def draw(self, dtype, *shape):
        """An array for each rank."""
        return self.generator.uniform(-2, 2, (self.size, *shape)).astype(dtype)

    def each(self, function):
        """Runs `function(rank)` on a thread for each rank."""

        def on_device(rank):
            with Device(rank):
                return function(rank)

        with ThreadPoolExecutor(self.size) as threads:
            return list(threads.map(on_device, range(self.size)))

    def call(self, operator, *arguments, **options):
        """Each argument has a value for each rank, as has each option that is a list or an array.
        Gives each result for each rank."""

        def run(rank):
            def own(value):
                value = value[rank] if isinstance(value, list | np.ndarray) else value
                return Tensor(value) if isinstance(value, np.ndarray) else value

            results = operator(*map(own, arguments), **{k: own(v) for k, v in options.items()})
            return [r.numpy() for r in (results if isinstance(results, tuple) else [results])]

        return list(zip(*self.each(run), strict=True))


def run_world(function, size, *arguments, env=None, **options):
    env = {"PYACL_DEVICE_COUNT": size} | (env or {})
    return run_ranks(function, 1, *arguments, env=env, **options)[0]


def assert_close(results, expected, dtype):
    for result, wanted in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (dtype, wanted.shape)
        np.testing.assert_allclose(result, wanted, **CLOSE[dtype])


def wide(array):
    return array.astype(np.float64)


# Products


def multiply(rank, dtype, rows, depth, columns):
    world = World(rank)
    size, group = world.size, world.name
    x1, x2 = world.draw(dtype, size * rows, depth), world.draw(dtype, depth, size * columns)
    bias, x3 = world.draw(dtype, size * columns), world.draw(dtype, size * rows, size * columns)
    products = wide(x1) @ wide(x2) + bias[:, None]

    [sums] = world.call(ops.matmul_all_reduce_v2, x1, x2, bias, x3, group=group)
    assert_close(sums, [(products + x3).sum(0)] * size, dtype)
    assert len({each.tobytes() for each in sums}) == 1

    [shares] = world.call(ops.matmul_reduce_scatter, x1, x2, bias, group=group)
    assert_close(shares, np.split(products.sum(0), size), dtype)

    outputs, gathered = world.call(ops.all_gather_matmul, x1, x2, bias, group=group)
    np.testing.assert_array_equal(gathered, [np.vstack(x1)] * size)
    assert_close(outputs, wide(np.vstack(x1)) @ wide(x2) + bias[:, None], dtype)

    [outputs] = world.call(ops.matmul_allto_all, x1, x2, bias, group=group)
    assert_close(outputs, np.hsplit(np.vstack(products), size), dtype)

    tall = world.draw(dtype, size * depth, size * columns)
    outputs, joined = world.call(ops.allto_all_matmul, x1, tall, bias, group=group)
    np.testing.assert_array_equal(joined, np.split(np.hstack(x1), size))
    assert_close(outputs, wide(np.array(joined)) @ wide(tall) + bias[:, None], dtype)

    weight, scale = (x2 * 60).astype(np.int8), world.draw(dtype, size * columns) / 64
    [sums] = world.call(
        ops.weight_quant_matmul_all_reduce,
        x1,
        weight,
        bias,
        antiquant_scale=scale,
        x3=x3,
        group=group,
    )
    expected = wide(x1) @ (weight * wide(scale)[:, None]) + bias[:, None] + x3
    assert_close(sums, [expected.sum(0)] * size, dtype)


@pytest.mark.parametrize(
    ("size", "dtype", "shape"),
    [(2, np.float16, (150, 33, 170)), (3, np.float32, (5, 40, 7)), (4, np.float16, (0, 8, 3))],
)
def test_products(size, dtype, shape):
    run_world(multiply, size, dtype, *shape)


def multiply_integers(rank):
    world = World(rank)
    size, group = world.size, world.name
    x1, x2 = ((world.draw(np.float32, *shape) * 60).astype(np.int8) for shape in [(6, 70), (70, 9)])
    bias = (world.draw(np.float32, 9) * 999).astype(np.int32)
    rows, columns = world.draw(np.float32, 6, 1), world.draw(np.float32, 1, 9) / 4096
    products = (wide(x1) @ wide(x2) + bias[:, None]) * rows * columns

    [sums] = world.call(
        ops.quant_matmul_all_reduce_v2,
        x1,
        x2,
        bias,
        dequant_scale=columns,
        pertoken_scale=rows[..., 0],
        group=group,
    )
    assert_close(sums, [products.sum(0)] * size, np.float16)

    shares, _ = world.call(ops.matmul_reduce_scatter_v2, x1, x2, bias, rows, columns, group=group)
    assert_close(shares, np.split(products.sum(0), size), np.float16)

    outputs, *_ = world.call(ops.all_gather_matmul_v2, x1, x2, bias, rows, columns, group=group)
    expected = (wide(np.vstack(x1)) @ wide(x2) + bias[:, None]) * np.vstack(rows) * columns
    assert_close(outputs, expected, np.float16)


def test_products_of_int8():
    run_world(multiply_integers, 3)


# Experts


def multiply_by_experts(rank):
    world = World(rank)
    size, each = world.size, 2
    counts = world.generator.integers(0, 4, (size, size * each))  # by sender and expert
    counts[1] = 0
    x = [world.draw(np.float32, total, 7)[0] for total in counts.sum(1)]
    parts = [np.split(rows, own.cumsum()[:-1]) for rows, own in zip(x, counts, strict=True)]
    up, down = world.draw(np.float32, each, 7, 5) / 4, world.draw(np.float32, each, 5, 3)
    sent, received = counts.tolist(), [part.ravel().tolist() for part in np.hsplit(counts, size)]
    common = {"group": world.name, "ep_world_size": size}

    hidden, _, _ = world.call(
        ops.allto_allv_grouped_mat_mul, x, up, send_counts=sent, recv_counts=received, **common
    )
    up, wide_down = np.concatenate(wide(up)), np.concatenate(wide(down))
    by_expert = [np.vstack([own[e] for own in parts]) @ up[e] for e in range(size * each)]
    assert_close(hidden, [np.vstack(by_expert[r * each :][:each]) for r in range(size)], np.float32)

    y, _ = world.call(
        ops.grouped_mat_mul_allto_allv,
        list(hidden),
        down,
        send_counts=received,
        recv_counts=sent,
        **common,
    )
    expected = [np.vstack([p @ up[e] @ wide_down[e] for e, p in enumerate(own)]) for own in parts]
    assert_close(y, expected, np.float32)


def test_rows_go_through_their_experts_products_and_back():
    run_world(multiply_by_experts, 3)


def send_to_experts(rank, shared_ranks, quant_mode):
    world = World(rank)
    size, each, choices, width = world.size, 3, 2, 41
    experts, tokens = each * (size - shared_ranks), [6, 4, 0, 5, 6][:size]

    def cut(arrays):
        return [array[:count] for array, count in zip(arrays, tokens, strict=True)]

    x, weights = cut(world.draw(np.float16, 6, width)), cut(world.draw(np.float32, 6, choices))
    ids = cut(world.draw(np.float32, 6, experts).argsort()[..., :choices].astype(np.int32))
    mask = cut(world.draw(np.float32, 6, choices) > -1)
    scales = world.draw(np.float32, (shared_ranks > 0) + experts, width) if quant_mode else None
    common = {"group_ep": world.name, "ep_world_size": size, "ep_rank_id": list(range(size))}
    common |= {"moe_expert_num": experts, "shared_expert_rank_num": shared_ranks}
    common |= {"global_bs": 6 * size, "x_active_mask": mask}
    rows, steps, assist, counts, ends, *_ = world.call(
        ops.moe_distribute_dispatch_v2, x, ids, scales=scales, quant_mode=quant_mode, **common
    )

    def received(rank, expert):
        for sender in range(size):
            chosen = (mask[sender] & (ids[sender] == expert)).any(1)
            if expert < 0:
                chosen = mask[sender].any(1) & (sender % shared_ranks == rank)
            smoothing = scales[sender, expert + (shared_ranks > 0)] if quant_mode else 1
            yield wide(x[sender][chosen]) * smoothing

    results = []
    for rank in range(size):
        first = each * (rank - shared_ranks)
        own = range(first, first + each) if first >= 0 else [-1]
        expected = [np.vstack(list(received(rank, expert))) for expert in own]
        assert counts[rank].tolist() == [len(part) for part in expected]
        expected, count = np.vstack(expected), counts[rank].sum()
        assert not rows[rank][count:].any()
        if quant_mode:
            step = steps[rank][:count, None]
            np.testing.assert_allclose(step[:, 0], abs(expected).max(1) / 127, rtol=1e-6)
            assert (abs(rows[rank][:count] * wide(step) - expected) <= 0.5001 * step).all()
            continue
        np.testing.assert_array_equal(rows[rank][:count], expected)
        # Expert e multiplies by e + 2, so that a row from the wrong one shows.
        result = np.full(rows[rank].shape, np.nan, np.float32)
        result[:count] = expected * np.repeat(np.add(own, 2), counts[rank])[:, None]
        results.append(result)
    if not quant_mode:
        [sums] = world.call(
            ops.moe_distribute_combine_v2, results, ids, list(assist), list(ends), weights, **common
        )
        factors = [
            (m * wide(w) * (i + 2)).sum(1) + m.any(1) * (shared_ranks > 0)
            for m, w, i in zip(mask, weights, ids, strict=True)
        ]
        assert_close(sums, [a * f[:, None] for a, f in zip(x, factors, strict=True)], np.float32)


@pytest.mark.parametrize(("size", "shared_ranks"), [(2, 0), (4, 0), (3, 1), (5, 2)])
@pytest.mark.parametrize("quant_mode", [0, 2])
def test_tokens_go_to_their_experts_and_back(size, shared_ranks, quant_mode):
    run_world(send_to_experts, size, shared_ranks, quant_mode)


# Order


def ones(*shape):
    return Tensor(np.ones(shape, np.float32))


def wait_at_a_barrier(rank):
    world = World(rank)
    streams = [Stream(device) for device in range(2)]
    for device, stream in enumerate(streams):
        assert device == 0 or not streams[0].query()
        mark = Tensor(np.ones(1, np.int32), device=device)
        ops.distribute_barrier(mark, world.name, 2, stream=stream)
    for stream in streams:
        stream.synchronize()


def test_a_barrier_holds_its_stream_and_not_its_caller():
    run_world(wait_at_a_barrier, 2)


class Planned:
    """A repeatable MatmulAllReduce of two 4 x 4 matrices, which are the same memory."""

    def __init__(self, end, group):
        self.end = end
        self.x, self.out = (end.put(np.zeros(16, np.float32)) for _ in range(2))
        self.tensors = x, out = [
            api.aclCreateTensor([4, 4], api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, None, address)
            for address in (self.x, self.out)
        ]
        self.size, self.executor = api.aclnnMatmulAllReduceGetWorkspaceSize(
            x, x, None, group, "sum", 0, 1, out
        )
        api.aclSetAclOpExecutorRepeatable(self.executor)
        self.workspace = end.put(np.zeros(self.size, np.uint8))

    def launch(self, stream=None):
        _, own = self.end.where
        api.aclnnMatmulAllReduce(self.workspace, self.size, self.executor, stream or own)


def plan_on_each(world):
    return [Planned(End(comm, device), world.name) for device, comm in enumerate(world.comms)]


def replay_among_other_calls(rank):
    world = World(rank)
    planned, graphs = plan_on_each(world), []
    for each in planned:
        api.aclmdlRICaptureBegin(each.end.where[1], api.ACL_MODEL_RI_CAPTURE_MODE_GLOBAL)
        each.launch()
        graphs.append(api.aclmdlRICaptureEnd(each.end.stream))
    others = [End(comm, device) for device, comm in enumerate(world.comms)]
    for turn in range(6):
        x = world.draw(np.float32, 4, 4)
        for each, graph, other, own in zip(planned, graphs, others, x, strict=True):
            where = other.where
            each.end.write(each.x, own)
            api.HcclBarrier(*where)
            if (turn + other.rank) % 2:
                api.aclmdlRIExecuteAsync(graph, each.end.stream)
            else:
                each.launch()
            api.HcclBarrier(*where)
        for each, other in zip(planned, others, strict=True):
            api.aclrtSetDevice(other.device)
            result = each.end.get(each.out, 16, np.float32).reshape(4, 4)
            assert_close([result], [(wide(x) @ wide(x)).sum(0)], np.float32)
            other.synchronize()
    api.aclFinalize()
    exit_in_order()


def test_launches_and_replays_keep_their_communicators_order_and_are_traced(tmp_path):
    env = {"PYACL_TRACE": tmp_path / "trace.json"}
    assert run_world(replay_among_other_calls, 2, env=env, may_end=[0]).status == 0
    events = json.loads((tmp_path / "trace.json").read_text())
    slices = [e["args"] for e in events if e.get("cat") == "operator"]
    assert sorted((s["rank"], s["ranks"]) for s in slices) == [(0, 2)] * 6 + [(1, 2)] * 6


# Mistakes


def other_shapes(world, rank):
    rows, columns = (4, 6) if rank else (6, 4)
    return ops.matmul_all_reduce(ones(rows, 2), ones(2, columns), group=world.name)


def other_operators(world, rank):
    operator = ops.matmul_all_reduce if rank else ops.matmul_reduce_scatter
    return operator(ones(3, 2), ones(2, 2), group=world.name)


def dispatch(world, rank, expert, experts):
    ids = Tensor(np.full((2, 1), expert, np.int32))
    return ops.moe_distribute_dispatch(
        ones(2, 4),
        ids,
        group_ep=world.name,
        ep_world_size=3,
        ep_rank_id=rank,
        moe_expert_num=experts,
    )[0]


def other_experts(world, rank):
    return dispatch(world, rank, 0, 6 if rank else 3)


def no_such_expert(world, rank):
    return dispatch(world, rank, 0 if rank else 77, 3)


def other_counts(world, rank):
    """The ranks' totals agree."""
    sent = [1] * 6 if rank else [1, 1, 2, 0, 1, 1]
    return ops.allto_allv_grouped_mat_mul(
        ones(6, 2),
        ones(2, 2, 2),
        group=world.name,
        ep_world_size=3,
        send_counts=sent,
        recv_counts=[1] * 6,
    )[0]


def invalid_input(world, rank):
    rows = ops.index_select(ones(2, 2), 0, Tensor(np.array([0 if rank else 77])))
    return ops.matmul_all_reduce(rows, ones(2, 2), group=world.name)


def make_mistake(rank, mistake):
    world = World(rank)
    return world.each(lambda rank: failure_of(lambda: mistake(world, rank).numpy())[1])


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (other_shapes, "rows of 4); ranks 1, 2 asked for HcclAllReduce of 24 float32"),
        (other_operators, "rank 0 asked for HcclReduceScatter"),
        (other_experts, "the ranks disagree on moeExpertNum"),
        (other_counts, "recvCounts: rank 0 has 2 where rank 1 has 1"),
        (no_such_expert, "expertIds has 77"),
        (invalid_input, "77"),
    ],
)
def test_one_ranks_mistake_is_an_error_on_every_rank(mistake, words):
    for message in run_world(make_mistake, 3, mistake):
        assert words in message


def misuse_names(rank):
    world = World(rank)
    first, second = plan_on_each(world)
    assert "device 1 has no communicator" in failure_of(Planned, second.end, "nobody")[1]
    plan = first.workspace, first.size, first.executor
    refusal = failure_of(api.aclnnMatmulAllReduce, *plan, second.end.stream)
    assert refusal[0] == api.ACLNN_ERR_PARAM_INVALID
    assert "is on device 1, but comm is on device 0" in refusal[1]

    # An executor does not keep its rank in the communicator.
    api.HcclCommDestroy(first.end.comm)
    assert "has been destroyed" in failure_of(first.launch)[1]
    second.launch()
    assert "rank 0" in failure_of(second.end.synchronize)[1]

    api.HcclCommInitRootInfoConfig(1, api.HcclGetRootInfo(), 0, world.name)
    assert "several communicators" in failure_of(Planned, second.end, world.name)[1]


def test_a_name_means_one_live_communicator_of_the_device():
    run_world(misuse_names, 2)
