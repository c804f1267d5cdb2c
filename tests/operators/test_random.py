"""The generator against Philox written in NumPy, and the distributions by seeded statistics."""

import itertools
import math

import numpy as np
import pytest
import torch

from operators.device import LAYOUTS, run
from operators.record import COMPLEXES, FLOATS
from pyacl import AclError, api

SEED, OFFSET = 0x299F31D0A4093822, 0x0370734413198A2E


def philox(counters, seed, offset):
    """Four words for each low half of a counter."""
    counters = np.asarray(counters, np.uint64)
    low = 0xFFFFFFFF
    x = [counters & low, counters >> 32]
    x += [np.full_like(counters, offset & low), np.full_like(counters, offset >> 32)]
    for turn in range(10):
        keys = (seed + turn * 0x9E3779B9) & low, ((seed >> 32) + turn * 0xBB67AE85) & low
        p, q = x[0] * 0xD2511F53, x[2] * 0xCD9E8D57
        x = [(q >> 32) ^ x[1] ^ keys[0], q & low, (p >> 32) ^ x[3] ^ keys[1], p & low]
    return np.stack(x, axis=1).ravel()


def words(count):
    return philox(np.arange(count // 4 + 1), SEED, OFFSET)[:count]


def draw(name, *arguments, offset=OFFSET, out=None, layout="contiguous"):
    return run(name, *arguments, SEED, offset, *([] if out is None else [out]), layout=layout)[0]


def empty(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype)


def indices(*shape):
    return empty(*shape, dtype=torch.int64)


def assert_follows(values, cdf):
    """Kolmogorov and Smirnov's test, at the level 0.001."""
    values = values.double().flatten().sort().values
    ranks = (torch.arange(len(values)) + 0.5) / len(values)
    assert (cdf(values) - ranks).abs().max() < 1.95 / math.sqrt(len(values))


def assert_frequencies(values, probabilities):
    """Each count is within 4.5 standard deviations."""
    p = torch.as_tensor(probabilities, dtype=torch.float64)
    counts, n = torch.bincount(values.long().flatten(), minlength=len(p)), values.numel()
    assert ((counts - n * p).abs() <= 4.5 * (n * p * (1 - p)).sqrt()).all()


def test_the_reference_gives_the_published_answers():
    assert list(philox([0], 0, 0)) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    answer = [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]
    assert list(philox([0x85A308D3243F6A88], SEED, OFFSET)) == answer


@pytest.mark.parametrize("layout", LAYOUTS)
def test_uniform_is_philox_in_row_major_order(layout):
    got = draw("InplaceUniform", empty(301, 167), 0, 1, layout=layout)
    assert np.array_equal(got.flatten(), (words(got.numel()) >> 8) / 2**24)
    got = draw("InplaceUniform", empty(31, 67, dtype=torch.float64), 0, 1, layout=layout)
    pairs = words(2 * got.numel()).astype(np.uint32).view(np.uint64)
    assert np.array_equal(got.flatten(), (pairs >> 11) / 2**53)


def test_exponential_numbers_follow_their_rate_and_are_never_zero():
    got = draw("SimThreadExponential", empty(100, 200), 20_000, 2.5)
    assert_follows(got, lambda x: 1 - (-2.5 * x).exp())
    assert draw("SimThreadExponential", empty(99, dtype=torch.float16), 99, 1e8).min() > 0


def test_neighbouring_offsets_share_no_numbers():
    out = empty(5000, dtype=torch.float64)
    values = torch.cat([draw("InplaceUniform", out, 0, 1, offset=o) for o in (0, 1, 10, 12)])
    assert len(values.unique()) == len(values)


@pytest.mark.parametrize("dtype", FLOATS)
def test_uniform_stays_in_its_half_open_range(dtype):
    for low, high in [(0, 1), (-1, 0), (0.1, 0.3), (-3.3, -3.1), (100, 101)]:
        got = draw("InplaceUniform", empty(20001, dtype=dtype), low, high).double()
        assert low <= got.min() <= got.max() < high
    assert_follows(draw("InplaceUniform", empty(5000, dtype=dtype), -2, 6), lambda x: (x + 2) / 8)
    assert draw("InplaceUniform", empty(3, dtype=dtype), 2, 2).tolist() == [2, 2, 2]


@pytest.mark.parametrize("dtype", FLOATS)
def test_normal(dtype):
    out = empty(40001, dtype=dtype)
    got = draw("InplaceNormal", out, 1, 3)
    assert_follows(got, lambda x: torch.special.ndtr((x - 1) / 3))
    for lag, power in itertools.product((1, 32), (1, 2)):
        pairs = torch.stack([got[lag:], got[:-lag]]).double() - 1
        assert (pairs**power).corrcoef()[0, 1].abs() < 0.02
    assert torch.equal(draw("NormalFloatFloat", 1, 3, out=out[:77]), got[:77])


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_normal_shares_the_variance_between_its_parts(dtype):
    got = draw("InplaceNormal", empty(50, 99, dtype=dtype), 0, 2, layout="transposed")
    for part in (got.real, got.imag):
        assert_follows(part, lambda x: torch.special.ndtr(x / math.sqrt(2)))


def test_normal_with_tensors():
    mean, std, out = torch.arange(5.0)[:, None], torch.arange(7.0), empty(5, 7)
    z = draw("InplaceNormal", out, 0, 1)
    for name, m, s in [
        ("NormalTensorTensor", mean, std),
        ("NormalTensorFloat", mean.expand(5, 7), 2.0),
        ("NormalFloatTensor", 2.0, std.expand(5, 7)),
    ]:
        torch.testing.assert_close(draw(name, m, s, out=out, layout="spaced"), m + s * z)


def test_integers():
    for dtype in (torch.int64, torch.int8, torch.float16):
        assert_frequencies(draw("InplaceRandom", empty(9000, dtype=dtype), -3, 4) + 3, [1 / 7] * 7)
    assert_frequencies(draw("InplaceRandom", empty(999, dtype=torch.bool), 0, 2), [0.5, 0.5])
    wide = draw("InplaceRandom", indices(9000), -(2**63), 2**62)
    assert_follows(wide, lambda x: (x / 2**62 + 2) / 3)
    assert_frequencies(wide % 3, [1 / 3] * 3)
    rounded = draw("InplaceRandom", empty(9000, dtype=torch.bfloat16), -1023, 1024).double()
    assert (rounded.min(), rounded.max()) == (-1020, 1020)


def test_bernoulli():
    for prob in (0.0, 0.3, 1.0):
        assert_frequencies(draw("InplaceBernoulli", empty(9000), prob), [1 - prob, prob])
    probs = torch.tensor([0, 0.1, 0.8, 1])
    got = draw("InplaceBernoulliTensor", empty(5000, 4, dtype=torch.bool), probs)
    for column, prob in zip(got.T, probs, strict=True):
        assert_frequencies(column, [1 - prob, prob])


@pytest.mark.parametrize("dtype", [torch.bool, torch.half, torch.int64])
def test_bernoulli_keeps_what_dropout_keeps(dtype):
    mask = draw("DropoutGenMask", [7, 301], 0.3, out=empty(264, dtype=torch.uint8))
    kept = np.unpackbits(mask.numpy(), count=7 * 301, bitorder="little")
    assert np.array_equal(draw("InplaceBernoulli", empty(7, 301, dtype=dtype), 0.7).ravel(), kept)


def test_randperm():
    for n, dtype in [(0, torch.int64), (3000, torch.int32), (257, torch.bfloat16)]:
        assert sorted(draw("Randperm", n, out=empty(n, dtype=dtype)).tolist()) == list(range(n))
    orders = list(itertools.permutations(range(3)))
    got = [draw("Randperm", 3, out=indices(3), offset=o).tolist() for o in range(300)]
    assert_frequencies(torch.tensor([orders.index(tuple(g)) for g in got]), [1 / 6] * 6)


def test_multinomial():
    p = torch.tensor([0, 0.125, 0.5, 0, 0.375, 0], dtype=torch.float64)
    got = draw(
        "Multinomial", torch.stack([p, p.flip(0) * 9]).half(), 9000, True, out=indices(2, 9000)
    )
    assert_frequencies(got[0], p)
    assert_frequencies(got[1], p.flip(0))
    assert_frequencies(draw("Multinomial", p * 1e308 * 3, 999, True, out=indices(999)), p)
    assert_frequencies(draw("Multinomial", p.expand(5000, 6), 1, False, out=indices(5000, 1)), p)
    got = draw("Multinomial", p.expand(5000, 6), 3, False, out=indices(5000, 3))
    assert (got.sort().values == torch.tensor([1, 2, 4])).all()
    pairs = (p / (1 - p))[:, None] * p * (1 - torch.eye(6))
    assert_frequencies(got[:, 0] * 6 + got[:, 1], pairs.flatten())


@pytest.mark.parametrize("prob", [0, 1e-4, 0.1, 0.5, 0.9, 1])
def test_a_mask_compares_whole_numbers_with_prob(prob):
    """Each 512 elements have 32 planes of bits, the highest first. The padding is written too."""
    groups = 200
    stream = words(groups * 512).astype(np.uint32).view(np.uint8)
    planes = np.unpackbits(stream, bitorder="little").reshape(groups, 32, 512)
    numbers = sum(planes[:, bit].astype(np.int64) << (31 - bit) for bit in range(32))
    expected = np.packbits(numbers.ravel() >= round(prob * 2**32), bitorder="little")[:-48]
    out = empty(len(expected), dtype=torch.uint8)
    shape = [3, len(out) * 8 // 3 - 30]
    assert np.array_equal(draw("DropoutGenMask", shape, prob, out=out), expected)
    got = run("DropoutGenMaskV2", shape, prob, SEED, OFFSET, torch.half, out, layout="spaced")[0]
    assert np.array_equal(got, expected)
    assert_frequencies(torch.from_numpy(np.unpackbits(got.numpy())), [prob, 1 - prob])


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("InplaceUniform", (empty(3000), -1.0, 2.0), ()),
        ("InplaceNormal", (empty(3000), 1.0, 2.0), ()),
        ("InplaceRandom", (indices(3000), -5, 90), ()),
        ("Multinomial", (torch.ones(4, 50), 9, False), (indices(4, 9),)),
        ("DropoutGenMaskV2", ([3000], 0.3), (torch.half, empty(384, dtype=torch.uint8))),
    ],
)
def test_a_seed_on_the_device_gives_the_same_numbers(name, before, after):
    seed, offset = torch.tensor([SEED]), torch.tensor([OFFSET - 12])
    got = run(f"{name}Tensor", *before, seed, offset, 12, *after)[0]
    assert torch.equal(got, run(name, *before, SEED, OFFSET, *after)[0])
    with pytest.raises(AclError, match="seedTensor"):
        run(f"{name}Tensor", *before, indices(0), offset, 12, *after)


@pytest.mark.parametrize("bad", [-1, math.nan, math.inf, 0])
def test_invalid_probabilities_are_faults(bad):
    weights = torch.tensor([[1.0, 0], [0, bad]])
    with pytest.raises(AclError, match="row 1") as fault:
        draw("Multinomial", weights, 1, False, out=indices(2, 1))
    assert fault.value.code == api.ACL_ERROR_RT_VECTOR_CORE_EXCEPTION
    with pytest.raises(AclError, match="has the prob"):
        draw("InplaceBernoulliTensor", empty(2), torch.tensor([0.5, bad or 1.5]))


@pytest.mark.parametrize(
    ("message", "name", "arguments"),
    [
        ("low is 2", "InplaceUniform", (empty(1), 2, 1, 0, 0)),
        ("finite in float16", "InplaceUniform", (empty(1).half(), 0, 1e5, 0, 0)),
        ("std is -1", "InplaceNormal", (empty(1), 0, -1, 0, 0)),
        ("high is 3", "InplaceRandom", (empty(1), 3, 3, 0, 0)),
        ("uint8 can hold", "InplaceRandom", (empty(1, dtype=torch.uint8), 0, 257, 0, 0)),
        ("prob is 1.5", "InplaceBernoulli", (empty(1), 1.5, 0, 0)),
        ("broadcasts", "InplaceBernoulliTensor", (empty(1), empty(2), 0, 0)),
        ("n is 129", "Randperm", (129, 0, 0, empty(129, dtype=torch.int8))),
        ("numsamples is 3", "Multinomial", (empty(2), 3, False, 0, 0, indices(3))),
        ("at least 2 bytes", "DropoutGenMask", ([9], 0.5, 0, 0, empty(1, dtype=torch.uint8))),
    ],
)
def test_refusals(message, name, arguments):
    with pytest.raises(AclError, match=message) as refusal:
        run(name, *arguments)
    assert refusal.value.code == api.ACLNN_ERR_PARAM_INVALID
