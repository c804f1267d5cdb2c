"""Work that PyTorch does on threads of its own still names the user's line, and folds by cause."""

from contextlib import suppress

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from mistakes import correct, mistake


def in_step(name):
    """The node of autograd's that the finding must name."""

    def mark(function):
        function.step = name
        return function

    return mark


def leaf():
    return torch.ones(1000, device="npu", requires_grad=True)


def overwrite_aside(tensor, mended):
    """`.data` keeps it from autograd's count of versions."""
    side = torch.npu.Stream()
    side.wait_stream(torch.npu.current_stream())
    torch.npu.set_stream(side)
    tensor.data.fill_(3)
    torch.npu.set_stream(torch.npu.default_stream())
    if mended:
        torch.npu.current_stream().wait_stream(side)


@in_step("MulBackward0")
@mistake("stream-race", "wait_stream")
def backward_reads_a_saved_tensor(mended):
    x, scale = leaf(), torch.ones(1000, device="npu")
    y = x.exp()
    y = y * scale  # found
    loss = y.sin().sum()
    overwrite_aside(scale, mended)
    loss.backward()  # backward


@in_step("MulBackward0")
@mistake("stream-race")
def backward_on_the_calling_thread(mended):
    x, scale = leaf(), torch.ones(1000, device="npu")
    y = x * scale  # found
    loss = y.sum()
    overwrite_aside(scale, mended)
    with torch.autograd.set_multithreading_enabled(False):
        loss.backward()  # backward


@in_step("AccumulateGrad")
@mistake("stream-race")
def gradient_is_added_to(mended):
    x = leaf()
    x.grad = torch.zeros_like(x)
    y = x * 2  # found
    loss = y.sum()
    overwrite_aside(x.grad, mended)
    loss.backward()  # backward


@in_step("MulBackward0")
@mistake("stream-race")
def double_backward(mended):
    x, scale = leaf(), torch.ones(1000, device="npu")
    y = x * scale  # found
    weights = leaf()
    (gradient,) = torch.autograd.grad(y, x, weights, create_graph=True)
    loss = gradient.sum()
    overwrite_aside(scale, mended)
    loss.backward()  # backward


def checkpointed(mended, reentrant, function):
    scale = torch.ones(1000, device="npu")
    loss = checkpoint(function, leaf(), scale, use_reentrant=reentrant).sum()
    overwrite_aside(scale, mended)
    loss.backward()


@in_step("ExpBackward0")
@mistake("stream-race")
def checkpoint_computes_again(mended):
    def layer(x, scale):
        return (x * scale).exp()  # found

    checkpointed(mended, False, layer)


@in_step("CheckpointFunctionBackward")
@mistake("stream-race")
def reentrant_checkpoint_computes_again(mended):
    def layer(x, scale):
        return (x * scale).exp()  # found

    checkpointed(mended, True, layer)


@in_step("ExpBackward0")
@mistake("stream-race")
def hook_is_the_users_own_line(mended):
    def hook(gradient):
        return gradient * scale  # found

    scale, y = torch.ones(1000, device="npu"), leaf().exp()
    y.register_hook(hook)
    loss = y.sum()
    overwrite_aside(scale, mended)
    loss.backward()  # backward


class Twice(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return x * 2

    @staticmethod
    def backward(_context, gradient):
        return gradient * 2


@correct
def function_with_a_short_name_is_derived():
    x = leaf()
    Twice.apply(x).sum().backward()
    assert x.grad.tolist() == [2] * 1000


@in_step(None)
@mistake("stream-race")
def error_in_backward_leaves_no_trace(mended):
    def hook(_gradient):
        raise KeyError

    y = leaf().exp()
    y.register_hook(hook)
    with torch.autograd.set_multithreading_enabled(False), suppress(KeyError):
        y.sum().backward()
    x = torch.ones(1000, device="npu")
    overwrite_aside(x, mended)
    x + 1  # found


@mistake("stream-race", "`side.wait_stream(torch.npu.current_stream())` before the `with`")
def replay_does_not_wait(mended):
    x, graph, side = torch.ones(1000, device="npu"), torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph):
        y = x * 2  # found
        y += x
    x.fill_(5)  # earlier
    if mended:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        graph.replay()  # replay
    torch.npu.synchronize()


@mistake("missing-sync", "event.synchronize()")
def workers_read_a_download(mended):
    host = torch.empty(1 << 20, pin_memory=True)
    host.copy_(torch.ones(1 << 20, device="npu"), non_blocking=True)  # earlier
    if mended:
        torch.npu.current_stream().synchronize()
    host.sum()  # found


@mistake("missing-sync", "event.synchronize()")
def only_a_worker_reads_the_download(mended):
    host = torch.zeros(1 << 20, pin_memory=True)
    host[-4096:].copy_(torch.ones(4096, device="npu"), non_blocking=True)  # earlier
    if mended:
        torch.npu.current_stream().synchronize()
    host.sum()  # found


@mistake("stream-race", "`side.wait_stream(torch.npu.current_stream())`")
def whole_model_does_not_wait(mended):
    side = torch.npu.Stream()
    weights = [torch.ones(16, 16, device="npu") for _ in range(3)]
    x = torch.ones(4, 16, device="npu")
    if mended:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        y = x @ weights[0]  # found
        y = y + weights[1][0]
        y = y * weights[2][0]
    torch.npu.synchronize()


@mistake("stream-race", "`torch.npu.current_stream().wait_stream(side)`")
def module_is_called_from_two_places(mended):
    def module(x):
        side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            y = x * 2
        if mended:
            torch.npu.current_stream().wait_stream(side)
        return y

    side, x = torch.npu.Stream(), torch.ones(1000, device="npu")
    first = module(x)
    first + 1  # found
    second = module(x)
    second.sum()
    third = module(x)
    third.cpu()
    torch.npu.synchronize()


@mistake("stream-race", "`side.wait_stream(")
def two_waits_are_missing(mended):
    side = torch.npu.Stream()
    a = torch.ones(1000, device="npu")
    if mended:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        a + 1  # found
        a * 2
    b = torch.ones(1000, device="npu")
    if mended:
        side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        b + a  # found
    torch.npu.synchronize()


@correct
def anomaly_mode_and_hooks_work_as_ever():
    x = torch.zeros(4, device="npu", requires_grad=True)
    with (
        pytest.warns(UserWarning, match="Anomaly Detection|Error detected in"),
        torch.autograd.detect_anomaly(),
        pytest.raises(RuntimeError, match="returned nan"),
    ):
        (x.sqrt() * 0).sum().backward()


@mistake("uninitialized-read", "torch.zeros")
def unwritten_tensor_and_its_copies_are_read(mended):
    x = (torch.zeros if mended else torch.empty)(1000, device="npu")
    x + 1  # found
    x.sum()
    x.clone() * 2
    x.view(10, 100).t().contiguous().half().exp()


@mistake("stream-race")
def read_overtakes_the_first_write(mended):
    side, x = torch.npu.Stream(), (torch.zeros if mended else torch.empty)(1000, device="npu")
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        x * 2  # earlier
    if mended:
        torch.npu.current_stream().wait_stream(side)
    x.fill_(1)  # found
