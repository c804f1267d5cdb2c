"""Tensors of more than 2^31 one-byte elements, against NumPy. They take up to 7 GB."""

import ctypes

import numpy as np
import pytest

from pyacl import Device, Tensor, ops

pytestmark = pytest.mark.long

ROWS, COLUMNS = 65_537, 32_771
COUNT = ROWS * COLUMNS
FAR = 2**31 + 12_345
assert FAR < COUNT


def host(tensor):
    """The tensor's own bytes, with no copy: without the checker, the host can reach them."""
    Device(0).synchronize()
    memory = (ctypes.c_char * tensor.nbytes).from_address(tensor.address)
    return np.frombuffer(memory, tensor.dtype).reshape(tensor.shape)


def assert_equal(tensor, expected, of=lambda piece: piece):
    """Compares with `of(expected)` a piece at a time."""
    actual = host(tensor)
    assert actual.shape == expected.shape
    step = max(1, (1 << 22) * len(actual) // actual.size)
    for at in range(0, len(actual), step):
        assert np.array_equal(actual[at : at + step], of(expected[at : at + step])), f"from {at}"


@pytest.fixture(scope="module")
def x():
    """Values 1 to 101, whose period divides no power of two, and a peak and a pit past 2^31."""
    with Tensor.empty(COUNT, np.uint8) as tensor:
        values, piece = host(tensor), np.tile(np.arange(1, 102, dtype=np.uint8), 1 << 14)
        for at in range(0, COUNT, len(piece)):
            values[at : at + len(piece)] = piece[: COUNT - at]
        values[FAR], values[FAR + 7] = 200, 0
        yield tensor


@pytest.fixture(scope="module")
def spare():
    with Tensor.empty(COUNT, np.uint8) as tensor:
        yield tensor


@pytest.fixture
def out(spare):
    host(spare)[:] = 255
    return spare


def matrix(tensor):
    return tensor.reshape((ROWS, COLUMNS))


def test_fill(out):
    ops.fill_scalar_(out, 3)
    assert host(out).min() == host(out).max() == 3


def test_copy(x, out):
    ops.copy_(out, x)
    assert_equal(out, host(x))


def test_add(x, out):
    assert_equal(ops.add(x, x, out=out), host(x), lambda piece: piece + piece)


def test_broadcast(x, out):
    result = ops.mul(matrix(x), x[:COLUMNS], out=matrix(out))
    assert_equal(result, host(matrix(x)), lambda rows: rows * host(x)[:COLUMNS])


def test_cast(x):
    assert_equal(ops.cast(x, np.bool_), host(x), lambda piece: piece != 0)


def test_transposing_copy(x, out):
    result = out.reshape((COLUMNS, ROWS))
    ops.copy_(result, matrix(x).T)
    for rows in (slice(0, 70), slice(40_000, 40_070), slice(-70, None)):
        assert np.array_equal(host(result)[:, rows], host(matrix(x))[rows].T)
    assert host(out).max() == 200


def test_flip_and_roll(x, out):
    assert_equal(ops.flip(x, [0], out=out), host(x)[::-1])
    ops.roll(x, [FAR], [0], out=out)
    assert_equal(out[:FAR], host(x)[-FAR:])
    assert np.array_equal(host(out)[FAR:], host(x)[:-FAR])


def test_cat(x, out):
    ops.cat([x[5:], x[:5]], out=out)
    assert_equal(out[:-5], host(x)[5:])
    assert np.array_equal(host(out)[-5:], host(x)[:5])


def test_triangle(x, out):
    result = host(ops.tril(matrix(x), -40_000, out=matrix(out)))
    for row in (0, 40_000, ROWS - 2, ROWS - 1):
        assert np.array_equal(
            result[row], host(matrix(x))[row] * (np.arange(COLUMNS) <= row - 40_000)
        )


def test_sums(x):
    by_column = host(matrix(x)).sum(0, dtype=np.uint32)
    assert ops.reduce_sum(x, [0], dtype=np.int64).item() == by_column.sum(dtype=np.int64)
    assert np.array_equal(ops.reduce_sum(matrix(x), [0], dtype=np.int64).numpy(), by_column)


def test_extremes(x):
    assert ops.arg_max(x, 0, out=Tensor.empty((), np.int64)).item() == FAR
    assert np.array_equal(ops.amax(matrix(x), [1]).numpy(), host(matrix(x)).max(1))


def test_comparison_and_selection(x, out):
    mask = ops.gt_scalar(x, 150)
    assert_equal(mask, host(x), lambda piece: piece > 150)
    assert ops.any(mask, [0]).item()
    assert ops.nonzero(mask, out=Tensor.empty((1, 1), np.int64)).numpy().tolist() == [[FAR]]
    assert ops.masked_select(x, mask, out=out).numpy().tolist() == [200]


def test_equal(x, out):
    host(out)[:] = host(x)
    host(out)[FAR] = 9
    assert not ops.equal(x, out).item()


def test_reading_by_index(x):
    positions = np.array([0, 2**31 - 1, 2**31, FAR, FAR + 7, COUNT - 1])
    index = Tensor(positions)
    results = [ops.index_select(x, 0, index), ops.gather(x, 0, index), ops.index(x, [index])]
    for result in [*results, ops.take(matrix(x), index)]:
        assert np.array_equal(result.numpy(), host(x)[positions])


def test_gathering_rows(x, out):
    order = Tensor(np.arange(ROWS - 1, -1, -1, dtype=np.int32))
    assert_equal(ops.index_select(matrix(x), 0, order, out=matrix(out)), host(matrix(x))[::-1])


def test_writing_by_index(out):
    values = Tensor(np.array([1, 2], np.uint8))
    ops.scatter_(out, 0, Tensor([FAR, 5]), values)
    ops.index_put_impl(out, [Tensor([FAR + 1, -1])], values=values)
    assert host(out)[[FAR, 5, FAR + 1, -1]].tolist() == [1, 2, 1, 2]
    assert np.count_nonzero(host(out)[: 2**31] != 255) == 1


def test_running_total(x, out):
    totals = host(ops.cumsum(x, 0, np.uint8, out=out))
    assert totals[0] == host(x)[0]
    for at in range(0, COUNT, 1 << 22):
        piece = slice(at, at + (1 << 22) + 1)
        assert np.array_equal(np.diff(totals[piece]), host(x)[piece][1:]), f"from {at}"


def test_random_values_do_not_repeat(out):
    values = host(ops.random_(out, 0, 100, 1, 0))
    assert values.max() == 99
    for at in (2**30, 2**31):
        assert np.mean(values[:9999] == values[at : at + 9999]) < 0.02
