"""Faults in queued work, two devices and Ctrl-C: the right number, or an error that says why."""

import pytest
import torch
from programs import python
from torch.nn import functional as F

BAD_INDEX = "holds 99"


def program(text, **variables):
    return python("-c", f"import torch\nif True:{text}", **variables)


def test_a_fault_on_a_side_stream_reaches_its_waiter_in_every_turn():
    table, side = torch.ones(4, 5).npu(), torch.npu.Stream()
    for index in (1, 99, 2, 99, 3):
        indices = torch.tensor([0, index]).npu()
        with torch.npu.stream(side):
            total = F.embedding(indices, table).sum()
        torch.npu.current_stream().wait_stream(side)
        if index == 99:
            with pytest.raises(RuntimeError, match=BAD_INDEX):
                total.item()
        else:
            assert total.item() == 10
    torch.npu.synchronize()


def test_after_a_caught_fault_each_tensor_is_right_or_says_why_not():
    x, bad = torch.arange(4.0).npu(), torch.tensor([0, 1, 2, 99]).npu()
    counter, total = x.clone(), x.clone()
    z = x[bad]
    y = x + 1
    counter += 1
    total += z
    spoiled = [z, z + 1, z.clone(), z.half(), total, z.clone().masked_fill_(x == 0, 1)]
    with pytest.raises(RuntimeError, match=BAD_INDEX):
        torch.npu.synchronize()
    assert y.tolist() == counter.tolist() == [1, 2, 3, 4]
    for tensor in spoiled:
        with pytest.raises(RuntimeError, match=BAD_INDEX):
            tensor.cpu()
    assert total.copy_(x).tolist() == [0, 1, 2, 3]


def test_the_pool_can_give_out_a_failed_result_again():
    x, bad, order = (torch.tensor(v).npu() for v in ([5, 6, 7], [0, 1, 99], [2, 0, 1]))
    address = x[bad].data_ptr()
    with pytest.raises(RuntimeError, match=BAD_INDEX):
        torch.npu.synchronize()
    blocks = [torch.empty_like(x) for _ in range(100)]
    (reused,) = (block for block in blocks if block.data_ptr() == address)
    reused[order] = x
    assert reused.tolist() == [6, 7, 5]


def test_the_allocators_own_events_neither_raise_nor_swallow_a_fault():
    x, bad, side = torch.ones(4).npu(), torch.tensor([99]).npu(), torch.npu.Stream()
    with torch.npu.stream(side):
        x[bad]
    x.record_stream(side)
    del x
    assert (torch.ones(4, device="npu") + 1).tolist() == [2] * 4
    event = side.record_event()
    with pytest.raises(RuntimeError, match=BAD_INDEX):
        event.synchronize()
    with pytest.raises(RuntimeError, match=BAD_INDEX):
        event.query()
    torch.npu.synchronize()


@pytest.mark.cure("fault-at-exit")
def test_a_fault_that_nobody_waited_for_fails_the_program():
    ended = program(" torch.ones(3).npu()[torch.tensor([99]).npu()]")
    assert ended.returncode == 1
    assert BAD_INDEX in ended.stderr


@pytest.mark.cure("stopped-queue")
@pytest.mark.parametrize("queue", ["1", "2"])
def test_calls_raise_once_the_wheels_queue_has_stopped(queue):
    text = """
        import torch_npu
        x = torch.ones(3, 4).npu()
        for call in (lambda: torch_npu.npu_get_float_status(x, 1).cpu(), lambda: (x + 1).cpu(),
                     lambda: x.add_(1).sum().item(), x.tolist, torch.npu.synchronize):
            try:
                print(call())
            except RuntimeError as error:
                print("raised", "FloatDebugStatus" in str(error))
    """
    output = program(text, TASK_QUEUE_ENABLE=queue).stdout.splitlines()
    assert [line for line in output if line.startswith("raised")] == ["raised True"] * 5


@pytest.mark.cure("cross-device-cast")
def test_a_cast_to_another_device_is_ordered_with_both():
    text = """
        x = torch.randint(-2, 3, (512, 512)).float()
        on_0, wide = x.npu(), torch.zeros(512, 1024, dtype=torch.half, device="npu:1")
        for move in (
            lambda y: y.to("npu:1", torch.half),
            lambda y: y.t().to("npu:1", torch.half, non_blocking=True).t(),
            lambda y: wide[:, ::2].copy_(y),
            lambda y: (torch._foreach_copy_([wide[:, 512:]], [y.int()]), wide[:, 512:])[1],
            lambda y: y.to("npu:1", torch.int32).to("npu:0", torch.half),
        ):
            x, on_0 = x.roll(1, 0), on_0.roll(1, 0)
            moved = move([on_0 @ on_0 for _ in range(10)][-1])
            assert torch.equal(moved.cpu(), (x @ x).half())
    """
    assert program(text).returncode == 0


@pytest.mark.cure("mixed-devices")
def test_tensors_of_two_devices_meet_only_in_a_copy():
    text = """
        x = torch.arange(16.0).view(4, 4)
        a = x.npu()
        b, i = a.to("npu:1"), torch.tensor([0], device="npu:1")  # the copy enables peer access
        for call in ("a + b", "b + a", "a.add_(b)", "a @ b", "torch.cat([a, b])", "a == b",
                     "torch.stack([b, a])", "a.index_select(0, i)", "torch.exp(a, out=b)",
                     "torch._foreach_add([a], [b])", "torch.where(a > 0, a, b)", "a * b[0, 1]"):
            try:
                eval(call)
            except RuntimeError as error:
                assert "npu:0" in str(error) and "npu:1" in str(error), (call, error)
            else:
                raise AssertionError(call)
        for view in (lambda t: t.t(), lambda t: t[:, 1:3], lambda t: t[::2, ::3],
                     lambda t: t[0].expand(3, 4)):
            assert torch.equal(view(a).to("npu:1").cpu(), view(x))
        assert torch.equal(a[i].cpu(), x[:1])  # the wheel copies the index
        b[:, ::2] = a[:, 1::2]
        assert torch.equal(b[:, ::2].cpu(), x[:, 1::2])
    """
    assert program(text).returncode == 0


@pytest.mark.cure("ctrl-c")
def test_ctrl_c_ends_a_wait_and_loses_no_work():
    text = """
        import os, signal, subprocess
        x, count = torch.ones(1024, 1024).npu(), torch.zeros(1).npu()
        kept = torch.zeros(4).npu()
        for turn, wait in enumerate((count.item, count.cpu, torch.npu.synchronize,
                                     lambda: kept.copy_(torch.ones(4)), count.item)):
            for _ in range(40):
                x @ x
            count += 1
            try:
                sender = subprocess.Popen(["sh", "-c", f"sleep 0.02; kill -INT {os.getpid()}"])
                wait()
                sender.wait()
            except KeyboardInterrupt:
                assert not torch.npu.current_stream().query()
            if turn < 4:
                assert count.item() == turn + 1
        print("end")
    """
    ended = program(text, PYACL_NUM_THREADS="1")
    assert (ended.returncode, ended.stdout.split()[-1:]) == (0, ["end"])
    assert "queued work is dropped" in ended.stderr


def test_a_launch_that_is_refused_under_a_cure_raises_and_the_program_goes_on():
    text = """
        x = torch.ones(3).npu()
        gelu = torch.nn.functional.gelu
        for call in (gelu, lambda x: x.to(torch.half), lambda x: x[:1].cpu()[0] >= x):
            try:
                call(x)
            except RuntimeError as error:
                print("injected" in str(error), end=" ")
        print(x.log().exp().tolist())
    """
    rules = "aclnnGelu:1:161002,aclnnInplaceCopy:1:161002,aclopCompileAndExecute:1:100024"
    result = program(text, PYACL_FAIL=rules)
    assert (result.returncode, result.stdout) == (0, "True True True [1.0, 1.0, 1.0]\n")
