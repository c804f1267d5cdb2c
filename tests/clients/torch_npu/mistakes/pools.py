"""The blocks of PyTorch's pool of device memory."""

import ctypes

import torch
import torch_npu

from mistakes import correct, mistake

acl = ctypes.CDLL("libascendcl.so")


def ones(*shape):
    return torch.ones(shape, device="npu")


def raw_fill(address, size):
    """The arguments of an aclrtMemsetAsync, as an extension would make it."""
    stream = torch.npu.current_stream().npu_stream
    size = ctypes.c_size_t(size)
    return ctypes.c_void_p(address), size, 0, size, ctypes.c_void_p(stream)


def plan_zeroing(address, count):
    """The descriptor of that many float32, and an executor."""
    dims, strides, rank = (ctypes.c_int64 * 1)(count), (ctypes.c_int64 * 1)(1), ctypes.c_uint64(1)
    offset, data, executor = ctypes.c_int64(0), ctypes.c_void_p(address), ctypes.c_void_p()
    acl.aclCreateTensor.restype = ctypes.c_void_p
    tensor = ctypes.c_void_p(
        acl.aclCreateTensor(dims, rank, 0, strides, offset, 2, dims, rank, data)
    )
    results = ctypes.byref(ctypes.c_uint64()), ctypes.byref(executor)
    assert acl.aclnnInplaceZeroGetWorkspaceSize(tensor, *results) == 0
    return tensor, executor


def leave_values_behind(count=1000):
    """The address of the next block of this size."""
    return ones(count).data_ptr()


# Bounds


@mistake("out-of-bounds")
def raw_call_reaches_the_padding(mended):
    x = ones(100)
    acl.aclrtMemsetAsync(*raw_fill(x.data_ptr(), 400 if mended else 404))  # found


@mistake("out-of-bounds")
def raw_call_starts_in_the_padding(mended):
    x = ones(100)
    acl.aclrtMemsetAsync(*raw_fill(x.data_ptr() + (396 if mended else 400), 4))  # found


@mistake("out-of-bounds")
def raw_call_starts_in_no_block(mended):
    x = ones(100)
    acl.aclrtMemsetAsync(*raw_fill(x.data_ptr() + (0 if mended else 1 << 20), 4))  # found


@mistake("out-of-bounds")
def storage_claims_too_much(mended):
    x, _neighbour = ones(100), ones(1000)
    size = 400 if mended else 800
    storage = torch_npu._C._construct_storage_from_data_pointer(x.data_ptr(), x.device, size)
    view = x.new_empty(0).set_(storage, 0, (size // 4,), (1,))
    view.sum()  # found


@mistake("out-of-bounds")
def view_outlives_part_of_its_storage(mended):
    x, _neighbour = ones(1000), ones(1000)
    x.untyped_storage().resize_(4000 if mended else 400)
    x.sum()  # found


@correct
def private_formats_have_their_padding():
    import torch_npu

    x = torch_npu.npu_format_cast(ones(17, 33).half(), 29)
    assert (x @ ones(33, 5).half()).sum().item() == torch.tensor(17.0 * 33 * 5).half()
    assert torch_npu.npu_format_cast(x, 2).float().sum().item() == 17 * 33


# Use after return


@mistake("use-after-free")
def address_outlives_its_tensor(mended):
    x = ones(1000)
    address, _kept = x.data_ptr(), x if mended else None
    del x  # earlier
    acl.aclrtMemsetAsync(*raw_fill(address, 4000))  # found


@mistake("use-after-free")
def address_outlives_a_resize(mended):
    x = ones(1000)
    address = x.data_ptr()
    x.resize_(2000)  # earlier
    acl.aclrtMemsetAsync(*raw_fill(x.data_ptr() if mended else address, 4000))  # found


@mistake("use-after-free")
def planned_operator_finds_a_new_owner(mended):
    x = ones(1000)
    address, _kept = x.data_ptr(), x if mended else None
    tensor, executor = plan_zeroing(address, 1000)
    del x  # earlier
    other = ones(1000)
    assert mended or other.data_ptr() == address
    stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
    acl.aclnnInplaceZero(None, ctypes.c_uint64(0), executor, stream)  # found
    acl.aclDestroyTensor(tensor)


@correct
def storage_is_given_back_and_filled_again():
    x = ones(1000)
    view = x[100:]
    x.untyped_storage().resize_(0)
    x.untyped_storage().resize_(4000)
    x.fill_(2)
    assert view.sum().item() == 1800


@correct
def long_chain_of_temporaries():
    """Behind the wheel's queue, each block has later owners by the time of its launch."""
    x = ones(300)
    for step in range(3000):
        x = (x[: 100 + step % 200].sum() * 0 + x).clone()
    assert x.sum().item() == 300


# What nothing wrote


@mistake("uninitialized-read")
def empty_in_a_fresh_block(mended):
    x = (torch.zeros if mended else torch.empty)(1000, device="npu")
    x += 1  # found


@mistake("uninitialized-read")
def empty_in_a_used_block(mended):
    address = leave_values_behind()
    x = (torch.zeros if mended else torch.empty)(1000, device="npu")
    assert x.data_ptr() == address
    x += 1  # found


@mistake("uninitialized-read")
def last_row_is_left_out(mended):
    like = ones(10, 100)
    leave_values_behind()
    x = torch.empty_like(like)
    for row in range(10 if mended else 9):
        x[row] = like[row]
    x.mean()  # found


@mistake("uninitialized-read")
def resize_adds_elements(mended):
    x = ones(10)
    leave_values_behind()
    x.resize_(1000)
    (x[:10] if mended else x).sum()  # found


@mistake("uninitialized-read")
def storage_comes_back_blank(mended):
    x = ones(1000)
    x.untyped_storage().resize_(0)
    x.untyped_storage().resize_(4000)
    if mended:
        x.fill_(1)
    x * 2  # found


@mistake("uninitialized-read")
def item_of_an_element_never_written(mended):
    leave_values_behind()
    x = ones(1).new_empty(1000)
    x[:500] = 1
    x[499 if mended else 500].item()  # found


@correct
def blank_tensors_are_only_overwritten_or_moved():
    a = ones(32, 32)

    def blank(*shape):
        return torch.empty(shape or (32, 32), device="npu")

    results = [
        blank().fill_(1),
        blank().zero_(),
        blank().copy_(a),
        blank().normal_(),
        blank().uniform_(),
        blank().bernoulli_(0.5),
        torch.add(a, a, out=blank()),
        torch.mm(a, a, out=blank()),
        torch.addmm(blank(), a, a, beta=0),
        blank().addmm_(a, a, beta=0),
        torch.baddbmm(blank(1, 32, 32), a[None], a[None], beta=0),
        blank(1, 32, 32).baddbmm_(a[None], a[None], beta=0),
        torch.addbmm(blank(), a[None], a[None], beta=0),
        torch.addmv(blank(32), a, a[0], beta=0),
        torch.addr(blank(), a[0], a[0], beta=0),
        torch.where(a > 0, a, blank()),
        blank().masked_fill_(a > 0, 1),
        blank().masked_fill(a > 0, 1),
        torch.cat([a, blank()])[:32],
        torch.stack([a, blank()])[0],
        torch.nn.functional.pad(blank(), (1, 1))[:, 0],
        torch.zeros_like(blank().half()),
        torch.ones_like(blank().t().contiguous()),
    ]
    for result in results:
        result.sum().item()
    blank().clone().cpu()
    blank(1).cpu()


@mistake("uninitialized-read")
def block_of_a_memory_pool_is_used_again(mended):
    pool = torch.npu.MemPool()
    with torch.npu.use_mem_pool(pool):
        address = leave_values_behind()
        x = (torch.zeros if mended else torch.empty)(1000, device="npu")
    assert x.data_ptr() == address
    x += 1  # found
    del x


@correct
def triangles_of_partly_written_matrices():
    x = torch.empty(8, 8, device="npu")
    for row in range(8):
        x[row, row:] = 1
    assert x.triu().sum().item() == 36
    assert x.t().tril().sum().item() == 36


# Streams


@mistake("stream-race", fix="record_stream")
def record_stream_is_missing(mended):
    side = torch.npu.Stream()
    x = ones(1000)
    side.wait_stream(torch.npu.current_stream())
    with torch.npu.stream(side):
        x.mul_(2)  # earlier
    if mended:
        x.record_stream(side)
    del x
    y = torch.zeros(1000, device="npu")  # found
    y.add_(1).sum()


# Graphs


def captured(function, **options):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = function()
    return graph, result


@mistake("use-after-free")
def graph_outlives_its_input(mended):
    x, _neighbour = ones(1000), ones(10)
    graph, _ = captured(lambda: x * 2 + x)
    _kept = x if mended else None
    x = None  # earlier
    graph.replay()  # found


@mistake("use-after-free")
def graph_input_has_a_new_owner(mended):
    x = ones(1000)
    graph, _ = captured(lambda: x * 2)
    address, _kept = x.data_ptr(), x if mended else None
    x = None  # earlier
    ones(1000)
    other = ones(1000)
    assert mended or other.data_ptr() == address
    graph.replay()  # found


@mistake("use-after-free")
def graph_outlives_its_output(mended):
    x, out = ones(1000), ones(1000)
    graph, _ = captured(lambda: torch.mul(x, 2, out=out) is None)
    graph.replay()
    _kept = out if mended else None
    out = None  # earlier
    graph.replay()  # found


@mistake("uninitialized-read")
def graph_reads_what_its_own_temporary_left(mended):
    def step():
        first = (x * 2).sum()
        total = (torch.zeros_like if mended else torch.empty_like)(x)
        return total.add_(first)  # found

    x = ones(1000)
    graph, _ = captured(step)
    graph.replay()


@correct
def input_is_dropped_after_the_last_replay():
    x = ones(1000)
    graph, y = captured(lambda: x * 2)
    graph.replay()
    x = None
    ones(1000)
    assert y.sum().item() == 2000


@correct
def graphs_share_a_pool_and_are_filled_in_between():
    x, pool = ones(1000), torch.npu.graph_pool_handle()
    first, (a, gap) = captured(lambda: (x * 2 + 1, torch.empty_like(x)), pool=pool)
    second, b = captured(lambda: (a + gap) * 2, pool=pool)
    for value in (1, 2):
        first.replay()
        gap.fill_(value)
        second.replay()
        assert b.sum().item() == 2000 * (3 + value)


@correct
def later_capture_takes_over_a_result():
    x, pool = ones(1000), torch.npu.graph_pool_handle()
    first, held = captured(lambda: [x * 2], pool=pool)
    first.replay()
    second, y = captured(lambda: (held.pop() + 1) * 2, pool=pool)
    second.replay()
    assert y.sum().item() == 6000


@correct
def graph_output_is_held_only_by_its_address():
    def step():
        y = x * 2 + 1
        return torch_npu._C._construct_storage_from_data_pointer(y.data_ptr(), y.device, 4000)

    x, pool = ones(1000), torch.npu.graph_pool_handle()
    first, storage = captured(step, pool=pool)
    _second, _ = captured(lambda: x[:10] * 2 + 1, pool=pool)
    first.replay()
    assert x.new_empty(0).set_(storage, 0, (1000,), (1,)).sum().item() == 3000


@correct
def graphed_callables_train():
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2)).npu()
    model = torch.npu.make_graphed_callables(model, (ones(4, 8).requires_grad_(),))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(2):
        optimizer.zero_grad()
        model(ones(4, 8).requires_grad_()).sum().backward()
        optimizer.step()
