"""What the indexing records cannot say: faults, aliases, order, and dynamic shapes."""

import contextlib

import numpy as np
import pytest
import torch

from operators.compare import assert_matches
from operators.device import LAYOUTS, Buffer, run
from operators.record import ALL, Maker
from pyacl import AclError, Tensor, api, ops

FAULT = 507035


def on_device(*tensors):
    return [Tensor(tensor.numpy()) for tensor in tensors]


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.int32, torch.bool])
def test_an_empty_vector_of_selfs_type_skips_an_axis(dtype):
    x = Maker(dtype, "skips")(3, 4, 5)
    some, one, none = torch.tensor([2, 0]), torch.tensor([1]), torch.zeros(0, dtype=torch.int64)
    for indices in [
        [None, some],
        [None, one],
        [some, None],
        [some, None, some],
        [none],
        [None, none],
        [none, none],
        [none, None, none],
    ]:
        passed = [x.new_empty(0) if index is None else index for index in indices]
        expected = torch.ops.aten.index(x, indices)
        assert_matches(run("Index", x, passed, expected), [expected], exact=True)
        value = x.new_ones(())
        expected = torch.ops.aten.index_put(x, indices, value)
        assert_matches(run("IndexPutImpl", x, passed, value, False, False), [expected], exact=True)


WRITERS = {
    "index": lambda x, i, v, out: ops.index(v, [i], out=out),
    "index_put": lambda x, i, v, out: ops.index_put_impl(out, [i], values=v),
    "gather": lambda x, i, v, out: ops.gather(x, 0, i, out=out),
    "scatter": lambda x, i, v, out: ops.scatter(x, 0, i, v, out=out),
    "index_add": lambda x, i, v, out: ops.index_add(x, 0, i, v, out=out),
    "embedding": lambda x, i, v, out: ops.embedding_dense_backward(
        v[:, None], i, 3, out=out[:, None]
    ),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("bad", [3, -4])
def test_an_index_out_of_range_is_named_and_gives_no_result(name, bad):
    x, index, values, out = on_device(
        torch.ones(3), torch.tensor([0, 1, bad]), torch.ones(3), torch.full([3], 9.0)
    )
    WRITERS[name](x, index, values, out)
    with pytest.raises(AclError, match=f"holds {bad} at position 2") as fault:
        out.numpy()
    assert fault.value.code == FAULT
    if name == "index_put":  # in place
        assert out.numpy().tolist() == [9, 9, 9]
    else:
        with pytest.raises(AclError, match="never computed"):
            out.numpy()


@pytest.mark.parametrize("name", ["scatter", "index_add"])
def test_an_index_out_of_range_changes_nothing_in_place(name):
    x, index, values = on_device(torch.ones(3), torch.tensor([0, 1, 3]), torch.full([3], 9.0))
    WRITERS[name](x, index, values, x)
    with pytest.raises(AclError, match="holds 3"):
        x.numpy()
    assert x.numpy().tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("indices", "message"),
    [
        ([torch.tensor([True, False])], r"indices\[0\] has dtype bool.*NonzeroV2"),
        ([torch.tensor([0, 1]), torch.tensor([0, 1, 1])], r"indices\[1\] has the shape \[3\]"),
        ([torch.tensor(0)] * 3, "indices has 3 members"),
        ([None], "skips every axis"),
        ([torch.zeros([1] * 8, dtype=torch.int64)], "more than 8 dimensions"),
    ],
)
def test_bad_index_lists_are_refused(indices, message):
    with pytest.raises(AclError, match=message):
        run("Index", torch.ones(2, 2), indices, torch.ones(2))


def test_a_source_that_is_also_the_output_is_read_first():
    x, index = on_device(torch.arange(4.0), torch.tensor([1, 2, 3, 0]))
    ops.scatter_add(x, 0, index, x, out=x)
    assert x.numpy().tolist() == [3, 1, 3, 5]


@pytest.mark.parametrize("dim", [0, 1])
def test_duplicates_accumulate_in_order_when_threads_share_the_work(dim):
    make = Maker(torch.float32, "order")
    source, index = make(700, 700), make.indices(5, 700)
    expected = np.zeros((5, 700), np.float32)
    np.add.at(expected, index.numpy(), source.movedim(dim, 0).numpy())
    expected = np.moveaxis(expected, 0, dim)
    zeros, (positions, terms) = Tensor.zeros(expected.shape), on_device(index, source)
    np.testing.assert_array_equal(ops.index_add(zeros, dim, positions, terms).numpy(), expected)
    [spread] = on_device(index.unsqueeze(1 - dim).expand(700, 700))
    np.testing.assert_array_equal(ops.scatter_add(zeros, dim, spread, terms).numpy(), expected)


def test_a_short_source_for_a_mask_is_a_fault():
    with pytest.raises(AclError, match=r"source has 2 elements.*the 3 that mask selects"):
        run("InplaceMaskedScatter", torch.ones(3), torch.tensor(True), torch.ones(2))


def run_dynamic(name, inputs, out, layout="contiguous"):
    """The result in the shape that the launch leaves in the descriptor of `out`."""
    with contextlib.ExitStack() as cleanup:
        buffers = [Buffer(cleanup, x.shape, x.dtype, layout, x) for x in inputs]
        buffers.append(Buffer(cleanup, out.shape, out.dtype, "contiguous"))
        handles = [buffer.describe() for buffer in buffers]
        for handle in handles:
            cleanup.callback(api.aclDestroyTensor, handle)
        size, executor = getattr(api, f"aclnn{name}GetWorkspaceSize")(*handles)
        workspace = Buffer(cleanup, [size], torch.uint8, "contiguous")
        try:
            getattr(api, f"aclnn{name}")(workspace.start, size, executor, None)
        except AclError:
            buffers[-1].read("out", written=False)
            raise
        shape = torch.Size(api.aclGetViewShape(handles[-1]))
        return buffers[-1].read("out", written=True).flatten()[: shape.numel()].view(shape)


@pytest.mark.parametrize("dtype", ALL)
def test_the_data_decide_the_shape(dtype):
    make = Maker(dtype, "dynamic")
    shapes = [(), (0, 3), (7,), (3, 1, 5), (41, 3, 170)]
    samples = [make(*shape) * make(*shape, dtype=torch.bool) for shape in shapes]
    for turn, x in enumerate([*samples, make.extremes(), torch.zeros(2, 3, dtype=dtype)]):
        layout = LAYOUTS[turn % len(LAYOUTS)]
        room = torch.empty(x.numel(), x.ndim, dtype=torch.int64)
        assert_matches(run_dynamic("Nonzero", [x], room, layout), x.nonzero())
        assert_matches(run_dynamic("NonzeroV2", [x], room.T, layout), x.nonzero().T)
        mask = make(*x.shape[1:], dtype=torch.bool)
        selected = run_dynamic("MaskedSelect", [x, mask], x.flatten(), layout)
        assert_matches(selected, x.masked_select(mask), exact=True)


def test_an_output_needs_room_only_for_the_result():
    x, mask = torch.arange(5.0), torch.tensor([True, False, True, True, False])
    assert run_dynamic("MaskedSelect", [x, mask], torch.empty(3)).tolist() == [0, 2, 3]
    with pytest.raises(AclError, match=r"out has room for 2 elements.*shape \[3\]") as fault:
        run_dynamic("MaskedSelect", [x, mask], torch.empty(2))
    assert fault.value.code == FAULT
    with pytest.raises(AclError, match="make it contiguous"):
        run("MaskedSelect", x, mask, x, layout="spaced")


def test_python_results_have_the_found_shape():
    x = Maker(torch.int32, "python")(600, 500)
    [given] = on_device(x)
    np.testing.assert_array_equal(ops.nonzero(given).numpy(), x.nonzero())
    room = Tensor.empty(2 * x.numel() + 1, np.int64)[1:]
    np.testing.assert_array_equal(ops.nonzero_v2(given, out=room).numpy(), x.nonzero().T)


def test_a_resized_descriptor_is_planned_afresh():
    with contextlib.ExitStack() as cleanup:
        values = torch.tensor([0, 5, 0, 7])
        x, found, copy = (
            Buffer(cleanup, [4], torch.int64, "contiguous", values).describe() for _ in range(3)
        )
        for handle in (x, found, copy):
            cleanup.callback(api.aclDestroyTensor, handle)
        workspace = Buffer(cleanup, [4096], torch.uint8, "contiguous").start
        api.aclnnMul(workspace, *api.aclnnMulGetWorkspaceSize(found, x, copy), None)
        api.aclnnNonzero(workspace, *api.aclnnNonzeroGetWorkspaceSize(x, found), None)
        with pytest.raises(AclError, match=r"\[2, 4\]"):
            api.aclnnMulGetWorkspaceSize(found, x, copy)


@pytest.mark.parametrize(
    ("repeats", "message"),
    [([4, -1], "holds -1 at position 1"), ([1, 1], "adds up to 2"), ([2, 900], "adds up to 902")],
)
def test_repeats_that_do_not_fill_the_output_are_a_fault(repeats, message):
    with pytest.raises(AclError, match=message):
        run("RepeatInterleave", torch.ones(2), torch.tensor(repeats), 3, torch.ones(3))


def test_the_gradient_of_a_gather_takes_its_empty_index():
    x, nothing = torch.arange(3.0), torch.zeros(0, dtype=torch.uint8)
    assert_matches(run("ScatterAdd", x, 0, nothing, torch.zeros(0), x), [x])
