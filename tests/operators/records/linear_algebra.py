import itertools

import torch

from operators.record import COMPLEXES, record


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
    yield make(40, 1), matrices(order=40), False, False, False
    yield make(3, 0), matrices(order=3), True, False, False
    yield make(0, 2), matrices(order=0), True, False, False
