"""Two-phase operators on tensors that are stored in blocks, and on prepared weights."""

import contextlib

import pytest
import torch

from operators import device
from operators.single.blocks import FORMATS, TENSORS, numbers, pack
from operators.single.call import Call
from pyacl import AclError, api

NZ = "FRACTAL_NZ"


class Client(Call):
    def describe(self, operand, view=None, name="ND", storage=None):
        """`view` lends its shape, strides and offset. The storage has the operand's own shape."""
        view = operand.like if view is None else view
        tensor = api.aclCreateTensor(
            view.shape,
            device.ACL_DTYPES[view.dtype],
            view.stride(),
            view.storage_offset(),
            FORMATS.get(name, name),
            operand.like.shape if storage is None else storage,
            operand.address,
        )
        self.callback(api.aclDestroyTensor, tensor)
        return tensor

    def aclnn(self, name, *arguments):
        size, executor = getattr(api, f"aclnn{name}GetWorkspaceSize")(*arguments)
        workspace = self.output(torch.empty(size, dtype=torch.uint8)).address
        try:
            getattr(api, f"aclnn{name}")(workspace, size, executor, None)
        except AclError:
            api.aclDestroyAclOpExecutor(executor)
            raise
        api.aclrtSynchronizeStream(None)
        return size

    def mm(self, x, weight, columns):
        y = self.output(torch.empty(len(x), columns))
        self.aclnn("Mm", self.describe(self.input(x)), weight, self.describe(y), 0)
        return y.read()

    def prepared(self, values):
        weight = self.input(values)
        self.aclnn("TransMatmulWeight", self.describe(weight))
        return weight

    def copy(self, to, source, size):
        api.aclrtMemcpy(to, size, source, size, api.ACL_MEMCPY_DEFAULT)


@pytest.fixture
def client():
    device.start()
    with Client() as made:
        yield made


def refusal(text):
    return pytest.raises(AclError, match=text, check=lambda error: error.code == 161002)


@pytest.mark.parametrize(("name", "shape", "dtype", "c0"), TENSORS, ids=str)
def test_inputs_and_outputs_in_blocks(client, name, shape, dtype, c0):
    x = numbers(shape, dtype)
    blocks, plain = client.input(pack(x, name, c0, filler=99)), client.output(x)
    client.aclnn("Neg", client.describe(blocks, x, name), client.describe(plain))
    assert torch.equal(plain.read(), -x)
    client.aclnn("InplaceMul", client.describe(blocks, x, name), client.describe(plain))
    assert torch.equal(blocks.read(), pack(x * -x, name, c0))
    client.aclnn("Abs", client.describe(plain), client.describe(blocks, x, name))
    assert torch.equal(blocks.read(), pack(x.abs(), name, c0))


@pytest.mark.parametrize("shape", [(32, 48), (21, 37), (1, 7), (7, 1)])
def test_a_product_reads_a_weight_in_blocks(client, shape):
    w = numbers(shape, torch.float32)
    blocks = client.input(pack(w, NZ, filler=torch.nan))
    for view in (w, w.T):
        x = numbers((3, len(view)), torch.float32)
        found = client.mm(x, client.describe(blocks, view, NZ), view.shape[1])
        assert torch.equal(found, x @ view)


def test_blocks_may_share_memory_with_a_plain_output(client):
    x = numbers((32, 32), torch.float32)
    blocks = client.input(pack(x, NZ))
    client.aclnn("Neg", client.describe(blocks, x, NZ), client.describe(blocks, x))
    assert torch.equal(blocks.read().view(32, 32), -x)


def test_members_of_lists_in_blocks(client):
    x = numbers((5, 20), torch.float32)
    members = [
        api.aclCreateTensor(x.shape, api.ACL_FLOAT, None, 0, FORMATS[name], v.shape, address)
        for name, v in ((NZ, pack(x, NZ)), ("ND", -x))
        for address in [client.input(v).address]
    ]
    tensors, out = api.aclCreateTensorList(members), client.output(torch.cat([x, x]))
    client.callback(api.aclDestroyTensorList, tensors)
    client.aclnn("Cat", tensors, 0, client.describe(out))
    assert torch.equal(out.read(), torch.cat([x, -x]))


def test_descriptions_that_do_not_say_where_the_elements_are(client):
    w = numbers((32, 32), torch.float32)
    blocks, out = client.input(pack(w, NZ)), client.output(w)
    for view, name, storage, text in [
        (w, NZ, [1024], "self has the format FRACTAL_NZ"),
        (w, NZ, [32, 32], "self has the format FRACTAL_NZ"),
        (w[16:], NZ, None, "self has the format FRACTAL_NZ"),
        (w[:, :20], NZ, None, "self has the format FRACTAL_NZ"),
        (w, NZ, [2, 2, 16, -16], "self has the format FRACTAL_NZ"),
        (w.view(2, 32, 4, 4), "NC1HWC0", [1024], "self is .*NC1HWC0"),
        (w.view(2, 32, 4, 4), "FRACTAL_Z", None, "self is .*FRACTAL_Z"),
        (w, 45, None, "self has the format 45"),
    ]:
        given = client.describe(blocks, view, name, storage)
        with refusal(text):
            client.aclnn("Neg", given, client.describe(out, view.clone()))
    with refusal("out has the format FRACTAL_NZ"):
        client.aclnn("Neg", client.describe(out), client.describe(blocks, w, NZ, [1024]))
    small = client.input(w[:5, :7])
    with refusal("self covers bytes 0 to 1024"):
        given = client.describe(small, None, NZ, [1, 1, 16, 16])
        client.aclnn("Neg", given, client.describe(out, small.like))


def test_channels_last_labels_are_refused_where_axis_1_is_the_channels(client):
    x = numbers((2, 4, 4, 4), torch.float32)
    given, out = client.describe(client.input(x), name="NHWC"), client.output(x)
    with refusal("self has the format NHWC"):
        client.aclnn("ChannelShuffle", given, 2, client.describe(out))
    ones = api.aclCreateIntArray([1, 1])
    client.callback(api.aclDestroyIntArray, ones)
    weight = client.describe(client.input(torch.ones(4, 4, 3, 3)))
    with refusal("input has the format NHWC"):
        rest = ones, ones, ones, False, None, 1, client.describe(out), 0
        client.aclnn("Convolution", given, weight, None, *rest)
    client.aclnn("Neg", given, client.describe(out, name="NHWC"))
    assert torch.equal(out.read(), -x)


@pytest.mark.parametrize("storage", [[48 * 80], [5, 3, 16, 16]])
def test_a_prepared_weight_is_read_where_it_lies(client, storage):
    x, w = numbers((1, 80), torch.float32), numbers((48, 80), torch.float32)
    weight, y = client.prepared(w), client.output(x @ w.T)
    left, out = client.describe(client.input(x)), client.describe(y)
    workspace = client.aclnn("Mm", left, client.describe(weight, w.T, NZ, storage), out, 0)
    assert torch.equal(y.read(), x @ w.T)
    assert workspace == client.aclnn("Mm", left, client.describe(weight, w.T), out, 0)


def test_a_prepared_weight_is_followed_through_memory(client):
    x, w = numbers((2, 64), torch.float32), numbers((64, 112), torch.float32)
    first, second = client.prepared(w), client.output(w)
    client.copy(second.address, first.address, w.nbytes)
    flat = [client.describe(each, w, NZ, [w.numel()]) for each in (first, second)]
    assert torch.equal(client.mm(x, flat[1], 112), x @ w)

    blocks = pack(w, NZ)
    client.copy(first.address, blocks.data_ptr(), w.nbytes)
    client.aclnn("InplaceCopy", client.describe(second), client.describe(first))
    for each, described in zip((first, second), flat, strict=True):
        with refusal("mat2 has the format FRACTAL_NZ"):
            client.mm(x, described, 112)
        assert torch.equal(client.mm(x, client.describe(each, w, NZ, blocks.shape), 112), x @ w)


def test_freed_memory_is_no_longer_prepared(client):
    w = numbers((16, 176), torch.float32)
    with Client() as other:
        gone = other.prepared(w)
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            gone.address = api.aclrtMalloc(w.nbytes + device.GUARD_BYTES, 0)
            stack.callback(api.aclrtFree, gone.address)
            with refusal("mat2 has the format FRACTAL_NZ"):
                client.mm(torch.ones(1, 16), client.describe(gone, w, NZ), 176)


def test_a_prepared_weight_that_went_by_way_of_the_host_is_not_taken_for_blocks(client):
    w = numbers((16, 208), torch.float32)
    again = client.input(client.prepared(w).read())
    with refusal("mat2 is described in FRACTAL_NZ blocks, but may hold the plain rows"):
        client.mm(torch.ones(1, 16), client.describe(again, w, NZ, [13, 1, 16, 16]), 208)


@pytest.mark.parametrize(
    ("dtype", "model", "c0"),
    [(torch.int8, None, 32), (torch.int32, None, 8), (torch.float32, torch.float16, 16)],
    ids=str,
)
def test_a_cast_to_blocks_and_back(client, dtype, model, c0):
    x = numbers((2, 21, 37), dtype)
    expected, additional = pack(x, NZ, c0), device.ACL_DTYPES.get(model, -1)
    plain, blocks, back = client.input(x), client.output(expected), client.output(x)
    source, target = client.describe(plain), client.describe(blocks, x, NZ)
    storage = api.aclnnNpuFormatCastCalculateSizeAndFormat
    assert storage(source, FORMATS[NZ], additional) == (expected.shape, FORMATS[NZ])
    assert storage(target, api.ACL_FORMAT_ND, additional) == (x.shape, api.ACL_FORMAT_ND)
    with refusal("dstFormat is 29"):
        storage(target, FORMATS[NZ], additional)
    client.aclnn("NpuFormatCast", source, target)
    client.aclnn("NpuFormatCast", target, client.describe(back))
    assert torch.equal(blocks.read(), expected)
    assert torch.equal(back.read(), x)
