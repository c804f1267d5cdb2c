"""SyncBatchNorm on ranks that take turns in one process, against BatchNorm of the whole batch."""

import pytest
import torch
import torch.distributed as dist
import torch.nn.functional as F
from on_both import spread
from torch.nn.modules._functions import SyncBatchNorm
from torch_npu.utils.syncbatchnorm import SyncBatchNorm as WheelsSyncBatchNorm

EPS, MOMENTUM = 1e-5, 0.25
TOLERANCES = {torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float64: 1e-11}
HALVES_CURE = pytest.mark.cure("sync-batch-norm-halves")
FLOAT64 = pytest.param(torch.float64, marks=pytest.mark.cure("float64-sync-batch-norm"))


class Group:
    """Each collective answers from what the ranks last sent. A layer has two, one after the other,
    so the ranks' third turn gets the right answer from both."""

    def __init__(self, monkeypatch, size):
        self.size, self.rank, self.sent = size, 0, {}
        name = "all_gather_single" if torch.__version__ >= "2.13" else "all_gather_into_tensor"
        monkeypatch.setattr(dist, name, self.all_gather_single)
        monkeypatch.setattr(dist, "all_gather", self.all_gather)
        monkeypatch.setattr(dist, "all_reduce", self.all_reduce)

    def _get_backend_name(self):
        return "hccl"

    def exchange(self, call, x):
        mine = self.sent[call, self.rank] = x.clone()
        everyones = [self.sent.get((call, rank), mine) for rank in range(self.size)]
        assert {each.dtype for each in everyones} == {x.dtype}
        return torch.stack(everyones)

    def all_gather_single(self, out, x, *_, **__):
        out.copy_(self.exchange("gather", x).view_as(out))

    def all_gather(self, outs, x, *_, **__):
        torch._foreach_copy_(outs, list(self.exchange("gather", x)))

    def all_reduce(self, x, *_, **__):
        x.copy_(self.exchange("reduce", x).sum(0))


@pytest.fixture
def compare(monkeypatch):
    def run(x, batches, layer_dtype, *, affine=True, function=SyncBatchNorm, tolerance=None):
        channels, tolerance = x.size(1), tolerance or TOLERANCES[x.dtype]
        grad = spread(*x.shape).cos().to(x.dtype)
        weight, bias, mean, variance = (spread(4, channels).abs() + 0.5).to(layer_dtype)
        group = Group(monkeypatch, len(batches))

        def step(normalize, x, grad, device, dtype):
            running = [each.to(device, dtype, copy=True) for each in (mean, variance)]
            leaves = [x.detach(), *(p.to(device, dtype, copy=True) for p in (weight, bias))]
            leaves = [leaf.requires_grad_() for leaf in leaves[: 3 if affine else 1]]
            out = normalize(*[*leaves, None, None][:3], *running)
            assert out.dtype == x.dtype
            grads = torch.autograd.grad(out, leaves, grad, materialize_grads=True)
            return [each.detach().cpu().double() for each in (out, *running, *grads)]

        def together(*operands):
            return function.apply(*operands, EPS, MOMENTUM, group, group.size)

        def alone(x, weight, bias, *running):
            return F.batch_norm(x, *running, weight, bias, True, MOMENTUM, EPS)

        for _ in range(3):
            ranks = []
            for rank, parts in enumerate(zip(x.split(batches), grad.split(batches), strict=True)):
                group.rank = rank
                ranks.append(step(together, *(p.npu() for p in parts), "npu", layer_dtype))
        outs, means, variances, by_input, *by_parameters = zip(*ranks, strict=True)
        assert all(torch.equal(each[0], other) for each in (means, variances) for other in each)
        results = [torch.cat(outs)], means[:1], variances[:1], [torch.cat(by_input)], *by_parameters
        expected = step(alone, x.double(), grad.double(), "cpu", torch.float64)
        for terms, wanted in zip(results, expected, strict=True):
            scale = max(1, *(term.abs().max().item() for term in terms))  # each was rounded alone
            torch.testing.assert_close(sum(terms), wanted, rtol=0, atol=tolerance * scale)

    return run


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, FLOAT64], ids=str)
def test_uneven_batches(compare, dtype):
    compare(spread(8, 5, 3, 7, dtype=dtype), [4, 1, 3], torch.promote_types(dtype, torch.float32))
    compare(spread(7, 19, dtype=dtype), [1, 6], dtype, affine=False)
    compare(spread(5, 3, 11, dtype=dtype), [2, 3], dtype)


def test_channels_last(compare):
    compare(spread(5, 4, 3, 9).movedim(-1, 1), [2, 3], torch.float32)
    compare(spread(5, 2, 4, 3, 9).movedim(-1, 1), [2, 3], torch.float32)


@pytest.mark.parametrize(
    "dtype",
    [
        torch.float32,
        pytest.param(torch.float16, marks=HALVES_CURE),
        pytest.param(torch.bfloat16, marks=HALVES_CURE),
        FLOAT64,
    ],
    ids=str,
)
def test_a_rank_with_an_empty_batch(compare, dtype):
    compare(spread(5, 3, 4, 4, dtype=dtype), [2, 0, 3], dtype)


@HALVES_CURE
def test_more_values_than_float16_can_count(compare):
    compare(spread(3, 1, 200, 200, dtype=torch.float16) / 8, [2, 1], torch.float16)


@pytest.mark.parametrize(
    "function",
    [
        pytest.param(SyncBatchNorm, id="pytorch"),
        pytest.param(
            WheelsSyncBatchNorm, marks=pytest.mark.cure("sync-batch-norm-sums"), id="wheel"
        ),
    ],
)
def test_a_large_mean(compare, function):
    # The mean travels in float32, whose numbers are 2^-10 apart here.
    compare(spread(6, 3, 5, 5) + 1e4, [4, 2], torch.float32, function=function, tolerance=2**-10)
