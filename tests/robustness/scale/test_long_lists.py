"""Lists of many tensors that lie among each other. ./dev bench scale times their planning."""

import numpy as np
import pytest

from pyacl import AclError, Tensor, ops

MEMBERS = 10_000


def columns(matrix):
    return [matrix[:, i] for i in range(matrix.shape[1])]


def test_columns_are_joined_and_updated():
    host = np.arange(3 * MEMBERS, dtype=np.float32).reshape(3, MEMBERS)
    matrix = Tensor(host)
    members = columns(matrix)
    np.testing.assert_array_equal(ops.stack(members, 0).numpy(), host.T)
    np.testing.assert_array_equal(
        ops.cat(members[:1] * MEMBERS).numpy(), np.tile(host[:, 0], MEMBERS)
    )
    ops.foreach_neg(members, out=members)
    np.testing.assert_array_equal(matrix.numpy(), -host)


def random_views(random, count, pitch):
    """Shapes, strides and offsets of blocks of a matrix. Some wrap around the ends of its rows."""
    for _ in range(count):
        strides = (pitch * random.integers(1, 3), random.integers(1, 3))
        yield (3, random.integers(1, 3)), strides, random.integers(4 * pitch)


@pytest.mark.parametrize("seed", range(40))
def test_overlaps_among_interleaved_members_are_exact(seed):
    """Outputs that share an element are refused, and inputs are read before any is overwritten."""
    random, pitch = np.random.default_rng(seed), 500
    expected = np.arange(1, 10 * pitch, dtype=np.float32)
    storage = Tensor(expected)

    def elements(shape, strides, offset):
        return offset + np.tensordot(strides, np.indices(shape), 1)

    outputs = list(random_views(random, 20, pitch))
    inputs = [(shape, strides, random.integers(4 * pitch)) for shape, strides, _ in outputs]
    written = np.concatenate([elements(*view).ravel() for view in outputs])
    sources, targets = ([storage.as_strided(*view) for view in side] for side in (inputs, outputs))
    if len(set(written)) < len(written):
        with pytest.raises(AclError, match="overlap"):
            ops.foreach_neg(sources, out=targets)
    else:
        ops.foreach_neg(sources, out=targets)
        expected[written] = -expected[np.concatenate([elements(*view).ravel() for view in inputs])]
    np.testing.assert_array_equal(storage.numpy(), expected)


@pytest.mark.parametrize("clash", [0, 1, 63, 64, 65])
def test_a_member_that_wraps_around_a_row_meets_those_at_both_ends(clash):
    storage = Tensor.zeros(64 * 8)
    members = [storage.as_strided((4,), (64,), column) for column in range(2, 63)]
    members += [storage.as_strided((4, 2), (64, 1), 63), storage.as_strided((4,), (64,), clash)]
    if clash in (1, 65):
        ops.foreach_neg(members, out=members)
    else:
        with pytest.raises(AclError, match="overlap"):
            ops.foreach_neg(members, out=members)
