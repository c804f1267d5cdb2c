"""erfc of a list of tensors in one launch: first into new tensors, and then in place."""

import math
import sys

import numpy as np

from pyacl import Tensor, ops


def main() -> int:
    random = np.random.default_rng(1)
    hosts = [random.uniform(-3, 9, shape).astype(np.float32) for shape in [(2, 3), (4096,), (9, 7)]]
    tensors = [Tensor(host) for host in hosts]

    results = ops.foreach_erfc(tensors)
    ops.foreach_erfc(tensors, out=tensors)

    expected = [np.vectorize(math.erfc)(host) for host in hosts]
    right = all(
        np.allclose(tensor.numpy(), wanted, rtol=3e-7, atol=0)
        for outputs in (results, tensors)
        for tensor, wanted in zip(outputs, expected, strict=True)
    )
    print("test pass" if right else "test failed")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
