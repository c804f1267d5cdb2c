"""Random numbers and rankings are the same on any number of threads."""

import sys

from support import toolkit

PROGRAM = """
import zlib
import numpy as np
from pyacl import Tensor, ops

def show(*results):
    print([zlib.crc32(result.numpy().tobytes()) for result in results])

x = Tensor(np.zeros((9, 30011), np.float32))
ops.normal_(x, 0, 1, 5, 10)
show(x, *ops.sort(x), *ops.topk(x, 50))
ops.uniform_(x, 0, 1, 5, 20)
show(x, ops.multinomial(x, 3, False, 5, 30), ops.multinomial(x, 3000, True, 5, 40))
mask = ops.dropout_gen_mask([9, 30011], 0.1, 5, 50)
show(mask, ops.dropout_do_mask(x, mask, 0.1), ops.randperm(50000, 5, 60))
"""


def test_results_do_not_depend_on_the_thread_count():
    outputs = [
        toolkit.run([sys.executable, "-P", "-c", PROGRAM], env={"PYACL_NUM_THREADS": count}).stdout
        for count in (1, 4)
    ]
    assert len(outputs[0].splitlines()) == 3
    assert outputs[0] == outputs[1]
