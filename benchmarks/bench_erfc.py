"""erfc from Python, on a list and on one large tensor, against PyTorch's CPU kernels."""

import torch

from harness import compare, require, timer
from pyacl import Tensor, api


def describe(tensor: Tensor) -> int:
    shape = tensor.shape
    return api.aclCreateTensor(
        shape, api.ACL_FLOAT, None, 0, api.ACL_FORMAT_ND, shape, tensor.address
    )


def agree(ours: Tensor, theirs: torch.Tensor) -> bool:
    return bool(torch.allclose(torch.from_numpy(ours.numpy()), theirs, rtol=1e-6, atol=0))


def list_in_place(stream: int, members: int, length: int) -> None:
    """Both sides keep applying erfc to their last results, which soon settle near 0.49."""
    hosts = [torch.randn(length) for _ in range(members)]
    tensors = [Tensor(host.numpy()) for host in hosts]
    handle = api.aclCreateTensorList([describe(tensor) for tensor in tensors])

    def ours() -> None:
        size, executor = api.aclnnForeachErfcGetWorkspaceSize(handle, handle)
        api.aclnnForeachErfc(None, size, executor, stream)
        api.aclrtSynchronizeStream(stream)

    def theirs() -> None:
        torch._foreach_erfc_(hosts)

    ours()
    theirs()
    require(all(map(agree, tensors, hosts)), "erfc of the list")
    title = f"ForeachErfc in place, {members} x {length} float32: plan, execute, synchronise"
    compare(title, timer(ours), timer(theirs), rival="torch._foreach_erfc_", at_most=0.5)
    api.aclDestroyTensorList(handle)


def one_tensor(stream: int, length: int) -> None:
    host, host_out = torch.randn(length), torch.zeros(length)
    tensor, out = Tensor(host.numpy()), Tensor(host_out.numpy())
    x, y = describe(tensor), describe(out)

    def ours() -> None:
        size, executor = api.aclnnErfcGetWorkspaceSize(x, y)
        api.aclnnErfc(None, size, executor, stream)
        api.aclrtSynchronizeStream(stream)

    theirs = timer(lambda: torch.erfc(host, out=host_out))
    title = f"Erfc, {length} float32: plan, execute, synchronise"
    compare(title, timer(ours), theirs, rival="torch.erfc", at_most=0.67)
    require(agree(out, host_out), "erfc of the tensor")
    api.aclDestroyTensor(x)
    api.aclDestroyTensor(y)


def main() -> None:
    torch.manual_seed(0)
    stream = api.aclrtCreateStream()
    list_in_place(stream, 48, 4096)
    one_tensor(stream, 1 << 20)
    api.aclrtDestroyStream(stream)
