"""What the records of the sparse attentions leave out: bad data, ties, and queries with no key."""

import pytest
import torch

from operators import records
from operators.device import OPERATORS, run
from operators.record import RECORDS, Maker, expected_results
from operators.records.sparse_attention import WIDE, ints
from operators.test_records import all_arguments
from pyacl import AclError

records.load_all()


@pytest.mark.parametrize("number", [-2, 99])
@pytest.mark.parametrize(
    ("name", "argument"),
    [
        ("SparseFlashAttention", "sparseIndices"),
        ("SparseFlashAttentionGrad", "sparseIndices"),
        ("LightningIndexerGrad", "sparseIndices"),
        ("SparseLightningIndexerGradKLLoss", "sparseIndices"),
        ("KvQuantSparseFlashAttention", "blockTable"),
        ("QuantLightningIndexer", "blockTable"),
        ("NsaCompressAttentionInfer", "blockTable"),
        ("NsaSelectedAttention", "topkIndices"),
        ("NsaCompressWithCache", "blockTable"),
        ("NsaCompressWithCache", "slotMapping"),
    ],
)
def test_an_index_out_of_range_is_named(name, argument, number):
    record = next(record for record in RECORDS if record.name == name)
    dtype = record.dtypes[0]
    sample = next(record.samples(Maker(dtype, name)))
    values = all_arguments(name, sample, expected_results(record, sample, dtype))
    values[[each.name for each in OPERATORS[name].arguments].index(argument)].fill_(number)
    with pytest.raises(AclError, match=rf"{argument}\S* (\d\] )?(is|has) {number}\b"):
        run(name, *values)


@pytest.mark.parametrize(
    ("mode", "before", "after", "refused"),
    [
        (3, 3, WIDE, "preTokens is 3"),
        (3, WIDE, -1, "nextTokens is -1"),
        (0, 5, 3, "nextTokens is 3"),
    ],
)
def test_only_a_window_that_could_hide_a_key_is_refused(mode, before, after, refused):
    def indices(*window):
        operands = torch.ones(1, 5, 1, 2), torch.ones(1, 5, 1, 2), torch.ones(1, 5, 1)
        rest = None, None, None, "BSND", "BSND", 5, mode, *window, False
        outputs = torch.zeros(1, 5, 1, 5).int(), torch.zeros(0)
        return run("LightningIndexer", *operands, *rest, *outputs)[0]

    assert torch.equal(indices(5, 0 if mode == 3 else 5), indices(WIDE, WIDE))
    with pytest.raises(AclError, match=refused):
        indices(before, after)


def test_ties_go_to_the_lower_index_and_a_query_before_every_key_lists_none():
    operands = torch.ones(1, 5, 1, 2), torch.ones(1, 4, 1, 2), torch.ones(1, 5, 1)
    rest = None, None, None, "BSND", "BSND", 3, 3, WIDE, WIDE, False
    indices, _ = run(
        "LightningIndexer", *operands, *rest, torch.zeros(1, 5, 1, 3).int(), torch.zeros(0)
    )
    expected = ints([-1, -1, -1], [0, -1, -1], [0, 1, -1], [0, 1, 2], [0, 1, 2])
    assert torch.equal(indices.view(5, 3), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_selected_attention_rounds_its_probabilities(dtype):
    """Equal scores make each of 192 a rounded 1 / 192, over two tiles of keys."""
    query, key = torch.zeros(1, 2, 4, dtype=dtype), torch.zeros(256, 1, 4, dtype=dtype)
    value = torch.randint(-8, 9, (256, 1, 64), generator=torch.manual_seed(0)).to(dtype)
    rest = None, [1], [256], 1.0, 2, "TND", 2, 64, 3
    outputs = torch.zeros(1, 2, 8), torch.zeros(1, 2, 8), value.new_zeros(1, 2, 64)
    out = run("NsaSelectedAttention", query, key, value, ints([[3, 1, 2]]), *rest, *outputs)[-1]
    total = value[64:].double().sum(0).expand(1, 2, 64)
    assert torch.equal(out, (total * torch.tensor(1 / 192, dtype=dtype).item()).to(dtype))
    assert not torch.equal(out, (total / 192).to(dtype))
