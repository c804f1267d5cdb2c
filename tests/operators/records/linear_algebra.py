import itertools
import math

import torch

from operators.record import COMPLEXES, FLOATS, TESTED_ELSEWHERE, record

TESTED_ELSEWHERE.add("Svd")


def triangular_solve(b, a, upper, transpose, unit):
    triangle = a.mT if transpose else a
    x = torch.linalg.solve_triangular(triangle, b, upper=upper != transpose, unitriangular=unit)
    return x, a.expand(*x.shape[:-2], *a.shape[-2:]).clone()


DTYPES = (torch.float32, torch.float64, *COMPLEXES)


@record("TriangularSolve", triangular_solve, dtypes=DTYPES, in_float64=True)
def _(make):
    def matrices(*batch, order):
        return make(*batch, order, order, low=-0.3, high=0.3) + 2 * torch.eye(order)

    for options in itertools.product((False, True), repeat=3):
        yield make(2, 9, 19), matrices(2, order=9), *options
    yield make(3, 1, 5, 2), matrices(4, order=5), True, False, False
    for upper in (False, True):
        yield make(23, 75), matrices(order=23), upper, False, False
    yield make(40, 1), matrices(order=40), False, False, False
    yield make(3, 0), matrices(order=3), True, False, False
    yield make(0, 2), matrices(order=0), True, False, False


def qr(a, mode):
    return tuple(torch.linalg.qr(a, ("reduced", "complete", "r")[mode]))


@record("LinalgQr", qr, dtypes=FLOATS, in_float64=True)
def _(make):
    for shape in ((2, 19, 11), (9, 21), (37, 37), (70, 21), (29, 43), (1, 1), (3, 0), (0, 2, 2)):
        for mode in range(3):
            yield make(*shape), mode
    yield make(5, 4).triu(), 1
    yield make(40, 30).triu(), 1
    yield make(3, 3) * 0, 0
    if make.dtype == torch.float64:
        yield make(5, 4) * 1e200, 0
        yield make(5, 4) * 1e-200, 0


def cholesky(a, upper):
    return torch.linalg.cholesky(a, upper=upper)


@record("LinalgCholesky", cholesky, dtypes=(*FLOATS, *COMPLEXES), in_float64=True)
def _(make):
    for *batch, order in ((2, 5), (41,), (1,), (0,)):
        for upper in (False, True):
            yield make(*batch, order, order) + 60 * torch.eye(order, dtype=make.dtype), upper


@record("Slogdet", lambda a: tuple(torch.linalg.slogdet(a)), dtypes=FLOATS, in_float64=True)
def _(make):
    for shape in ((2, 3, 5, 5), (37, 37), (4, 16, 16), (1, 1), (2, 0, 0), (0, 3, 3)):
        yield (make(*shape),)
    yield (torch.eye(4, dtype=make.dtype).roll(1, 0),)
    yield (torch.ones(3, 3, dtype=make.dtype),)


@record("Inverse", torch.linalg.inv, dtypes=FLOATS, in_float64=True)
def _(make):
    for shape in ((2, 5, 5), (37, 37), (2, 16, 16), (70, 70), (1, 1), (0, 0)):
        yield (make(*shape),)
    yield (torch.eye(4, dtype=make.dtype).roll(1, 0),)


ORDERS = (2.0, 0.0, 0.5, 1.0, 3.0, 6.0, math.inf)


def cdist(x1, x2, p, _mode=0):
    return torch.cdist(x1, x2, p, "donot_use_mm_for_euclid_dist")


def point_sets(make):
    for p in ORDERS:
        points = make(3, 11)
        yield torch.cat([make(2, 1, 2, 11), points.expand(2, 1, 3, 11)], 2), points, p
    yield make(35, 3), make(2, 67, 3), 2.0
    for p in (1.0, 2.0):
        yield make(2, 37), make(131, 37), p
    others = make(2, 75, 101)
    yield torch.cat([make(2, 31, 101), others[:, 70:73]], 1), others, 2.0
    yield make(2, 3, 16), make(64, 16), 2.0
    yield make(3, 0), make(2, 0), 2.0
    yield make(3, 2), make(0, 2), 1.0


@record("Cdist", cdist, dtypes=FLOATS, in_float64=True)
def _(make):
    for sample in point_sets(make):
        yield *sample, 0
    yield make(3, 1, 1, 2), make(701, 2, 2), 2.0, 0


def cdist_backward(grad, x1, x2, distances, p):
    x1 = x1.expand(*distances.shape[:-1], -1).clone().requires_grad_()
    return torch.autograd.grad(cdist(x1, x2, math.inf if p == -1 else p), x1, grad)[0]


@record("CdistBackward", cdist_backward, dtypes=DTYPES[:2], in_float64=True)
def _(make):
    for x1, x2, p in point_sets(make):
        distances = cdist(x1.double(), x2.double(), p).to(make.dtype)
        yield make(*distances.shape, low=0, high=1), x1, x2, distances, -1 if p == math.inf else p


@record("Pdist", torch.pdist, dtypes=FLOATS, in_float64=True)
def _(make):
    for p in ORDERS:
        yield make(5, 9), p
    for shape in ((70, 3), (1, 4), (0, 4), (3, 0)):
        yield make(*shape), 2.0
