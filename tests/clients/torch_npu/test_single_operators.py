"""Training with jit_compile or private formats, where the wheel uses single operators."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
import torch_npu
from torch import nn


@pytest.fixture
def options():
    """Sets them. Autograd's threads would keep jit_compile for later tests, so they stay idle."""

    def choose(jit_compile=False, formats=False):
        torch.npu.set_compile_mode(jit_compile=jit_compile)
        torch.npu.config.allow_internal_format = formats

    torch.manual_seed(0)
    with torch.autograd.set_multithreading_enabled(False):
        yield choose
    choose()


def assert_close(found, expected, **tolerance):
    torch.testing.assert_close(found, expected, check_device=False, **tolerance)


def trained(net, x, labels, device):
    net, x, labels = copy.deepcopy(net).to(device), x.to(device), labels.to(device)
    optimizer = torch.optim.SGD(net.parameters(), 0.05, 0.9, weight_decay=0.01, foreach=False)
    for _ in range(3):
        optimizer.zero_grad()
        F.cross_entropy(net(x), labels).backward()
        optimizer.step()
    return [t.detach().cpu() for t in (net.eval()(x), *net.state_dict().values())]


@pytest.mark.parametrize(("jit_compile", "formats"), [(True, False), (False, True), (True, True)])
def test_a_convolutional_net_trains_as_on_the_cpu(options, jit_compile, formats):
    net = nn.Sequential(
        *(nn.BatchNorm2d(3), nn.MaxPool2d(2), nn.Conv2d(3, 18, 3, padding=1, bias=False)),
        *(nn.BatchNorm2d(18), nn.ReLU(inplace=True), nn.Conv2d(18, 18, 3, 2, groups=18)),
        *(nn.ReLU6(), nn.ConvTranspose2d(18, 4, 3, 2, 1, 1), nn.AvgPool2d(3, 1, 1)),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 5)),
    )
    x, labels = torch.randn(4, 3, 14, 14), torch.tensor([1, 0, 4, 2])
    options(jit_compile, formats)
    found, expected = (trained(net, x, labels, device) for device in ("npu", "cpu"))
    assert_close(found, expected)


def test_a_compiled_dropout_keeps_its_share(options):
    options(jit_compile=True)
    x = torch.ones(4096).npu().requires_grad_()
    y = F.dropout(x, 0.25)
    y.sum().backward()
    assert_close(x.grad.cpu(), y.cpu())
    assert_close(y.cpu().unique(), torch.tensor([0, 4 / 3]))
    assert 2950 < y.cpu().count_nonzero() < 3200


def test_batch_norm_on_a_thread_that_saw_another_jit_compile(options):
    x, grad = torch.randn(4, 3, 5) * 3, torch.randn(4, 3, 5)

    def backward(x, mean, invstd):
        given = grad.to(x.device), x, None, None, None, mean, invstd, True, 1e-5
        return torch.ops.aten.native_batch_norm_backward(*given, [True, False, False])[0].cpu()

    def forward(x):
        return torch.native_batch_norm(x, None, None, None, None, True, 0.1, 1e-5)[1:]

    with ThreadPoolExecutor(1) as thread:
        for jit_compile in (False, True, False):
            options(jit_compile)
            saved = forward(x.npu())
            assert_close(saved, forward(x))
            assert_close(
                thread.submit(backward, x.npu(), *saved).result(), backward(x, *forward(x))
            )


@pytest.mark.cure("single-batch-norm")
def test_running_statistics_in_float16(options):
    x, layer = torch.randn(4, 3, 5, 5).half() + 2, nn.BatchNorm2d(3).half()
    options(jit_compile=True)
    on_device = copy.deepcopy(layer).npu()
    assert_close(on_device(x.npu()), layer(x), atol=2e-3, rtol=2e-3)
    assert_close(on_device.state_dict(), layer.state_dict())


@pytest.mark.cure("single-avg-pool")
@pytest.mark.parametrize(("dtype", "divisor"), [(torch.float16, None), (torch.float32, 5)], ids=str)
def test_average_pooling_honours_its_options(options, dtype, divisor):
    x, results = torch.randint(0, 5, (2, 3, 8, 7)).to(dtype), []
    options(formats=True)
    for leaf in (x.clone(), torch_npu.npu_format_cast(x.npu(), 3)):
        y = F.avg_pool2d(leaf.requires_grad_(), 3, 2, 1, True, divisor_override=divisor)
        results.append((y, *torch.autograd.grad(y, leaf, torch.ones_like(y))))
    assert_close(*results)


@pytest.mark.cure("single-nll-weight")
def test_the_class_weights_are_left_alone(options):
    x, labels, weight = torch.randn(4, 3), torch.tensor([0, 1, 2, 2]), torch.tensor([1.0, 2, 3])
    options(jit_compile=True)
    on_device = weight.npu()
    found = F.nll_loss(x.npu().requires_grad_(), labels.npu(), on_device, ignore_index=1)
    found.backward()
    assert_close(found, F.nll_loss(x, labels, weight, ignore_index=1))
    assert_close(on_device, weight)


@pytest.mark.cure("single-integer-sum")
def test_integers_are_added_exactly(options):
    x = torch.tensor([[1 << 30, 1, 2], [3, 5, 1 << 28]], dtype=torch.int32)
    options(jit_compile=True)
    assert_close([x.npu().sum().cpu(), x.npu().sum(1, True).cpu()], [x.sum(), x.sum(1, True)])


@pytest.mark.cure("single-where-type")
def test_choices_of_two_types_are_promoted(options):
    mask, x = torch.tensor([True, False]), torch.randn(3, 2) * 100
    options(jit_compile=True)
    for a, b in ((x.half(), x), (x.long(), x), (x, x.long()), (x[0, 0], x.half()), (x, -x)):
        found = torch.where(mask.npu(), a.npu(), b.npu())
        assert_close(found.cpu(), torch.where(mask, a, b), rtol=0, atol=0)
    assert_close(torch.where(mask.npu(), 2, x.npu()).cpu(), torch.where(mask, 2, x))


def test_positions_are_found(options):
    options(jit_compile=True)
    x = torch.randn(4, 6) > 0
    assert_close(x.npu().nonzero(), x.nonzero())


@pytest.mark.parametrize(("jit_compile", "formats"), [(True, False), (False, True)])
def test_group_norm_has_its_gradients(options, jit_compile, formats):
    given, grad, results = (
        [torch.randn(2, 6, 3, 3), *torch.randn(2, 6)],
        torch.randn(2, 6, 3, 3),
        [],
    )
    options(jit_compile, formats)
    for device in ("npu", "cpu"):
        x, weight, bias = (each.to(device) for each in given)
        x = torch_npu.npu_format_cast(x, 3) if formats and device == "npu" else x
        leaves = [each.requires_grad_() for each in (x, weight, bias)]
        y = F.group_norm(x, 3, weight, bias)
        results.append((y, *torch.autograd.grad(y, leaves, grad.to(device))))
    assert_close(*results)


@pytest.mark.cure("single-layer-norm")
def test_layer_norm_has_its_gradients(options):
    given, grad, results = [torch.randn(2, 3, 6), *torch.randn(2, 6)], torch.randn(2, 3, 6), []
    options(jit_compile=True)
    for device in ("npu", "cpu"):
        leaves = [each.to(device).requires_grad_() for each in given]
        y = F.layer_norm(leaves[0], [6], *leaves[1:], eps=0.5)
        results.append((y, *torch.autograd.grad(y, leaves, grad.to(device))))
    assert_close(*results)


@pytest.mark.cure("single-where-in-place")
def test_where_writes_over_its_second_choice(options):
    x, zero = torch.randn(2, 3, 4, 5), torch.zeros(())
    options(jit_compile=True)
    found = x.npu()
    torch.where(found > 0, zero.npu(), found, out=found)
    assert_close(found, torch.where(x > 0, zero, x))
