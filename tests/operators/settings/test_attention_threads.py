"""Attention gives the same bits whatever the thread count, which is fixed at a process's start."""

import sys

from support import toolkit

PROGRAM = """
import hashlib
import numpy as np
from pyacl import Tensor, ops

random = np.random.default_rng(0)
q, k, v, dy = (Tensor(random.standard_normal((1, n, 600, 16), np.float32)) for n in (2, 1, 1, 2))
mask = Tensor(~np.tri(600, dtype=bool))
options = {"atten_mask": mask, "head_num": 2, "input_layout": "BNSD"}
maxima, sums, _, out = ops.flash_attention_score(q, k, v, **options)
gradients = ops.flash_attention_score_grad(
    q, k, v, dy, softmax_max=maxima, softmax_sum=sums, attention_in=out, **options
)
cache = Tensor(random.standard_normal((9, 128, 16), np.float32))
options = {"block_table": Tensor(np.arange(9, dtype=np.int32)[None]), "input_layout": "TND"}
options |= {"head_num": 2, "num_key_value_heads": 1, "actual_seq_lengths_kv": [1100]}
served = [
    ops.fused_infer_attention_score_v3(
        Tensor(random.standard_normal((count, 2, 16), np.float32)), [cache], [cache],
        actual_seq_lengths=[count], **options
    )[0]
    for count in (1, 200)
]
results = [x.numpy() for x in (out, *gradients[:3], *served)]
assert all(np.isfinite(x).all() and x.any() for x in results)
print(hashlib.sha256(b"".join(x.tobytes() for x in results)).hexdigest())
"""


def test_results_do_not_depend_on_the_thread_count():
    one, many = (
        toolkit.run([sys.executable, "-P", "-c", PROGRAM], env={"PYACL_NUM_THREADS": count}).stdout
        for count in (1, 5)
    )
    assert one == many
