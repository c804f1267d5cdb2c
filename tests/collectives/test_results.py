"""What each collective leaves in memory, bit for bit, against NumPy."""

import itertools
import os

import numpy as np
import pytest

from collectives.cases import KINDS, MOVING, REDUCIBLE, REDUCING, REDUCTIONS, TYPES, Case, combined
from collectives.ranks import run_ranks
from pyacl import api

ISAS = list(itertools.takewhile(bool, map(api.pyaclGetUsableIsa, itertools.count())))

# In bytes. Data moves in pieces, of which a channel holds four.
PIECE, PIECE_PAST_8_RANKS, SHARE = 64 << 10, 16 << 10, 256


def in_one_process(rank, size, cases):
    ends = rank.join_alone(size)
    assert api.pyaclGetIsa() == (os.environ.get("PYACL_ISA") or api.pyaclGetIsa())
    while cases:
        cases.pop().run(ends)


def in_several(rank, cases):
    ends = [rank.join()]
    while cases:
        cases.pop().run(ends)


def check(cases, *, apart=False, env=None):
    cases = list(cases)
    size = cases[0].size
    if apart:
        run_ranks(in_several, size, cases, env=env)
    else:
        run_ranks(in_one_process, 1, size, cases, env={"PYACL_DEVICE_COUNT": size} | (env or {}))


@pytest.mark.parametrize("apart", [False, True], ids=["one process", "processes"])
@pytest.mark.parametrize("size", [1, 2, 3, 8, 11])
def test_every_operation(size, apart):
    check((Case(kind, size, count) for kind in KINDS for count in (0, 1, 300)), apart=apart)


@pytest.mark.parametrize("isa", ISAS)
def test_every_type_and_reduction(isa):
    combinations = itertools.product(REDUCIBLE, REDUCTIONS, ["AllReduce", "ReduceScatter"])
    cases = (Case(kind, 3, 531, name, op, misalignment=1) for name, op, kind in combinations)
    check(cases, env={"PYACL_ISA": isa})


def test_every_type_in_every_operation():
    ops = itertools.cycle([*REDUCTIONS, "SUM"])
    cases = [Case(kind, 2, 37, name, next(ops)) for kind in REDUCING for name in REDUCIBLE]
    check(cases + [Case(kind, 2, 37, name) for kind in [*MOVING, KINDS[-1]] for name in TYPES])


def around(*counts):
    return [count + step for count in counts for step in (-1, 0, 1)]


@pytest.mark.parametrize("size", [2, 3])
def test_counts_around_pieces(size):
    counts = [*around(PIECE // 8), 5 * PIECE // 8 + 1]
    check((Case(kind, size, count, "INT64") for kind in KINDS for count in counts), apart=True)


def test_counts_around_the_smaller_pieces_of_many_ranks():
    check(Case(kind, 9, PIECE_PAST_8_RANKS + 1, "UINT8") for kind in KINDS)


@pytest.mark.parametrize("size", [2, 3, 9])
def test_counts_around_the_shares_of_an_all_reduce(size):
    """Up to the first, it takes one step. With 9 ranks, the last rank's share may be empty."""
    piece = PIECE if size <= 8 else PIECE_PAST_8_RANKS
    lengths = piece // (size - 1), (piece // size // SHARE + 1) * SHARE * size, piece * size
    counts = around(*(length // 4 for length in lengths))
    overlaps = ["apart", "in place"]
    check(Case("AllReduce", size, count, overlap=how) for count in counts for how in overlaps)


@pytest.mark.parametrize("overlap", ["in place", 0, 4, -4, 1, PIECE, -PIECE])
def test_overlapping_buffers(overlap):
    cases = [Case(kind, 3, PIECE // 4 + 9, "INT32", overlap=overlap) for kind in KINDS]
    check([*cases, Case("AllReduce", 3, 4 * PIECE, "INT32", overlap=overlap)])


def test_unaligned_addresses():
    check(Case(kind, 2, 131, "FP64", misalignment=by) for kind in KINDS for by in (1, 4, 7))


def test_v_forms_with_gaps_and_zeros():
    kinds = [kind for kind in KINDS if kind.endswith("V")]
    cases = [Case(kind, 4, 50, seed=seed) for kind in kinds for seed in range(8)]
    assert all(any(0 in case.counts for case in cases if case.kind == kind) for kind in kinds)
    check(cases)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_bits_do_not_depend_on_which_rank_is_late(seed):
    """Every run is held to the one order of NumPy's sum, which these values tell from others."""
    cases = [Case(kind, 4, count) for kind in REDUCING for count in (200, 9000)]
    terms = [np.random.default_rng(rank).random(200, np.float32) for rank in range(4)]
    assert not np.array_equal(combined(terms, "SUM"), combined(terms[::-1], "SUM"))
    check(cases, apart=True, env={"PYACL_DELAY_STREAMS": seed})


def reduce_columns(rank, name, columns):
    """Gives each reduction of each column, whose entries are the ranks'."""
    ends, dtype = rank.join_alone(len(columns[0])), TYPES[name]
    rows = np.tile(np.array(columns, np.float64).T, 9).astype(dtype)
    count, results = rows.shape[1], {}
    for op in REDUCTIONS:
        xs = [end.put(row) for end, row in zip(ends, rows, strict=True)]
        codes = getattr(api, f"HCCL_DATA_TYPE_{name}"), getattr(api, f"HCCL_REDUCE_{op}")
        for end, x in zip(ends, xs, strict=True):
            api.HcclAllReduce(x, x, count, *codes, *end.where)
        copies = [end.get(x, count, dtype) for end, x in zip(ends, xs, strict=True)]
        assert len({copy.tobytes() for copy in copies}) == 1
        results[op] = copies[0].astype(np.float64).reshape(9, -1)
    return results


def reductions(name, columns, isa):
    env = {"PYACL_DEVICE_COUNT": len(columns[0]), "PYACL_ISA": isa}
    return run_ranks(reduce_columns, 1, name, columns, env=env)[0]


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", ["FP16", "BFP16", "FP32", "FP64"])
def test_nan_and_infinity_from_any_rank(name, isa):
    columns = list(itertools.product([np.nan, np.inf, -np.inf, 0, 2], repeat=3))
    for op, rows in reductions(name, columns, isa).items():
        wanted = combined(list(np.array(columns).T), op)
        np.testing.assert_array_equal(rows, np.broadcast_to(wanted, rows.shape), op)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize(
    ("name", "column", "total"),
    [
        ("FP16", [2048, 1, 1], 2050),
        ("FP16", [60000, 60000, -60000], 60000),
        ("BFP16", [256, 1, 1], 258),
    ],
)
def test_half_types_are_rounded_once(name, column, total, isa):
    assert (reductions(name, [column], isa)["SUM"] == total).all()
