"""What a Python caller may pass by mistake, and what may come of it."""

import math

import numpy as np

from pyacl import AclError

TWO_BILLION = 2**31
INTEGERS = (-1, True, TWO_BILLION, 2**62, 2**64 - 1, 2**64, -(2**63) - 1, np.int8(-2))
FLOATS = (1.5, math.nan, np.float32(2))
WITH_NULL = ("a\0b", b"a\0b")
TEXTS = ("", "word", "\udcff", "\ud800", b"\xff\xfe", *WITH_NULL)
LISTS = ([], [None], ["word"], [1.5], [-1], [2**62], [2**64], [[1]], [1] * 70, {1: 2})
BUFFERS = (bytearray(1), memoryview(bytes(256)), np.zeros((16, 16))[:, ::2], np.array([None] * 64))
NO_USE = (object(), Ellipsis)  # right for nothing
WRONG = (None, 1j, *INTEGERS, *FLOATS, *TEXTS, *LISTS, *BUFFERS, *NO_USE)

REFUSALS = (AclError, TypeError, ValueError, OverflowError)


def is_one_of(value, values):
    return any(value is other for other in values)


def brief(value):
    return " ".join(repr(value).split())[:40]
