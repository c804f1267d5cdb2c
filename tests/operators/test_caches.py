"""What the records of the caches' operators do not show: costs, large calls and faults."""

import contextlib

import pytest
import torch

from operators import device
from operators.device import OPERATORS, run
from operators.record import Maker
from operators.records.cache import ints, scatter_one
from operators.records.rotary import by_matrix
from pyacl import AclError, api

make = Maker(torch.float32, "caches")
PLAIN = None, None, None, "Norm"


def workspace_of(name, *values):
    device.start()
    with contextlib.ExitStack() as cleanup:
        call = device._Call(cleanup, "spaced")
        pairs = zip(OPERATORS[name].arguments, values, strict=True)
        size, executor = getattr(api, f"aclnn{name}GetWorkspaceSize")(
            *(call.convert(*pair)[0] for pair in pairs)
        )
        api.aclDestroyAclOpExecutor(executor)
        return size


def test_a_write_takes_no_workspace_for_a_strided_cache():
    cache, row = torch.zeros(64, 16, 1, 16), make(1, 1, 1, 16)
    latent = make(1, 1, 1, 32), make(16), row, row, ints(3), cache, cache, *[None] * 4
    for name, values in {
        "ScatterPaCache": (row[0], cache, ints(3), *PLAIN),
        "InplaceScatterUpdate": (cache, ints(3), row, 1),
        "ScatterNdUpdate": (cache, ints([3, 1]), row[0]),
        "KvRmsNormRopeCache": (*latent, 1e-5, "PA_NZ", False, None, None),
    }.items():
        assert workspace_of(name, *values) < cache.nbytes // 8, name


def test_the_last_token_for_a_slot_stays_among_threads():
    sample = make(3000, 2, 64), make(8, 16, 2, 64), make.indices(129, 3000) - 1, *PLAIN
    (cache,) = run("ScatterPaCache", *sample)
    assert torch.equal(cache, scatter_one(*sample))


def test_a_large_rotation_by_a_matrix_is_cut_into_pieces():
    sample = make(3, 22001, 8), make(22001, 8), make(3, 1, 8), 0, make(8, 8)
    (out,) = run("RotaryPositionEmbeddingV2", *sample, sample[0])
    torch.testing.assert_close(out, by_matrix(*sample), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(
    ("tables", "lengths", "starts", "message"),
    [
        ([0, 3], 4, 0, r"blockTables holds 3 at \[0, 1\]"),
        ([0, -1], 3, 0, "blockTables holds -1"),
        ([0, 1], 5, 0, "seqLens holds 5"),
        ([0, 1], -1, 0, "seqLens holds -1"),
        ([0, 1], 3, 2, "blockTables has 2 blocks of 2"),
        ([0, 1], 3, -2, "seqOffset holds -2"),
    ],
)
def test_a_load_stays_within_its_tables(tables, lengths, starts, message):
    cache, out = make(3, 2, 1, 4), make(4, 1, 4)
    given = cache, cache, ints(tables), ints(lengths), out, out, ints(starts)
    with pytest.raises(AclError, match=message):
        run("GatherPaKvCache", *given, "Norm", False)


def test_a_step_stays_within_its_table():
    one = ints(1)
    with pytest.raises(AclError, match="seqLens holds 4 at position 0"):
        run("AdvanceStep", one, one[None], one, ints(4), one, ints([0, 1]), 1, 1, 2)


def test_scatters_refuse_what_no_source_defines():
    cache, row = make(2, 3, 4), make(1, 1, 4)
    with pytest.raises(AclError, match="indices has the shape"):
        run("InplaceScatterUpdate", cache, ints([1, 2]), row, 1)
    with pytest.raises(AclError, match="mask holds 0 at position 1"):
        run("ScatterList", list(cache), ints(0, 0), make(2, 1, 4), ints(1, 0).byte(), "update", -2)
