"""Compares a function on `npu` with the same on `cpu`."""

import torch


def spread(*shape, dtype=torch.float32):
    """Seeded values in [-3, 3), none equal in float32."""
    count = torch.Size(shape).numel()
    order = torch.randperm(count, generator=torch.Generator().manual_seed(count))
    return ((order + 0.3) * 6 / count - 3).reshape(shape).to(dtype)


def assert_as_on_cpu(function, *inputs, **tolerance):
    def on(device):
        return function(
            *(x.detach().clone().to(device).requires_grad_(x.requires_grad) for x in inputs)
        )

    torch.testing.assert_close(on("npu"), on("cpu"), check_device=False, **tolerance)


def derivatives(function, order):
    """Gives the result and its gradients, and with order 2 those of a penalty on the gradients."""

    def call(*inputs):
        leaves = [x for x in inputs if x.requires_grad]
        out = function(*inputs)
        first = torch.autograd.grad(out.sin().sum(), leaves, create_graph=order == 2)
        if order == 1:
            return out, first
        return out, first, torch.autograd.grad(sum(g.square().sum() for g in first), leaves)

    return call
