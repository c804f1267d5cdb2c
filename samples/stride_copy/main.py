"""Strided copies: sliding windows over a signal, then a diagonal written into a column."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyacl import Tensor, ops

signal = np.arange(64, dtype=np.float32)
x = Tensor(signal)

windows = ops.stride_copy(x, shape=(14, 8), strides=(4, 1), offset=2)
np.testing.assert_array_equal(windows.numpy(), sliding_window_view(signal[2:], 8)[::4])

table = Tensor.zeros((8, 3))
ops.stride_copy(x, shape=(8,), strides=(9,), offset=0, out=table[:, 1])
np.testing.assert_array_equal(table.numpy(), np.outer(signal.reshape(8, 8).diagonal(), [0, 1, 0]))
print("test pass")
