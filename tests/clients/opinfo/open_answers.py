"""Entries with more than one right answer: the order of ties, and the signs of singular vectors.

Each has a function that turns any right answer into the same list of tensors, and a wrong one into
another. It takes the results, then the call's own arguments.
"""

import contextlib
from unittest import mock

import torch


def chosen(source, dim, indices):
    """The elements that the indices name, and whether a line names one twice."""
    source, lines = torch.atleast_1d(source, indices)
    if lines.dim() < source.dim():
        lines = lines.unsqueeze(dim)
    if ((lines < 0) | (lines >= source.size(dim))).any():
        return [torch.tensor(False)]
    repeats = (lines.sort(dim).values.diff(dim=dim) == 0).any()
    return [source.gather(dim, lines), repeats, torch.zeros_like(indices)]


def sort(results, source, dim=-1, descending=False, stable=False):
    *values, indices = results
    return results if stable else [*values, *chosen(source, dim, indices)]


def topk(results, source, k, dim=-1, largest=True, sorted=True):
    values, indices = results
    if not sorted and values.dim() > 0:
        values, order = values.sort(dim)
        indices = indices.gather(dim, order)
    return [values, *chosen(source, dim, indices)]


def kthvalue(results, source, k, dim=-1, keepdim=False):
    return [results[0], *chosen(source, dim, results[1])]


def factors(u, s, v):
    """The values, the products that show orthonormal columns, and the matrix made again."""
    rank = s.size(-1)
    matrix = (u[..., :rank] * s.unsqueeze(-2)) @ v[..., :rank].mH
    return [s, u.mH @ u, v.mH @ v, matrix, torch.zeros_like(u), torch.zeros_like(v)]


def svd(results, *args, **kwargs):
    return factors(*results)


def linalg_svd(results, *args, **kwargs):
    u, s, vh = results
    return factors(u, s, vh.mH)


FORMS = {
    "sort": sort,
    "argsort": sort,
    "topk": topk,
    "kthvalue": kthvalue,
    "svd": svd,
    "linalg.svd": linalg_svd,
    "svd_lowrank": svd,
    "pca_lowrank": svd,
}


def common_form(name, results, sample):
    return FORMS[name](results, sample.input, *sample.args, **sample.kwargs)


def same_projection(name):
    """A context in which a low-rank factorisation draws the same matrix on every device."""
    if not name.endswith("_lowrank"):
        return contextlib.nullcontext()
    randn = torch.randn

    def draw(*size, device, **options):
        return randn(*size, generator=torch.Generator().manual_seed(0), **options).to(device)

    return mock.patch("torch.randn", draw)
