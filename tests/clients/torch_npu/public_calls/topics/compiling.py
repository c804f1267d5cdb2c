"""`npugraph_ex`'s own calls. test_compile.py has the backend."""

from pathlib import Path

import torch
from torch_npu import npu

from public_calls import cases

covers = cases.of("npu")


@covers("npugraph_ex.scope.limit_core_num npugraph_ex.scope.deterministic")
def scopes():
    x = torch.ones(3).npu()
    with npu.npugraph_ex.scope.limit_core_num(1, 2):
        limits = npu.get_stream_limit(npu.current_stream())
        assert (x + 1).tolist() == [2] * 3
    assert limits == {"cube_core_num": 1, "vector_core_num": 2}
    if hasattr(npu.npugraph_ex.scope, "deterministic"):
        with npu.npugraph_ex.scope.deterministic(1):
            assert torch.are_deterministic_algorithms_enabled()


def doubled(x):
    return x + x


class Model(torch.nn.Module):
    def forward(self, x):
        return doubled(x).relu()


@covers(
    """npugraph_ex.compile_fx npugraph_ex.register_replacement npugraph_ex.inference.cache_compile
    npugraph_ex.inference.readable_cache"""
)
def compiling():
    from torch._dynamo.backends.common import aot_autograd

    x = torch.tensor([-1.0, 2.0]).npu()
    cached = npu.npugraph_ex.inference.cache_compile(
        Model().forward, dynamic=False, cache_dir="cache"
    )
    assert cached(x).tolist() == [0, 4]
    [path] = [p for p in Path("cache").rglob("*") if p.is_file() and "compiled_module" in p.name]
    assert "relu" in npu.npugraph_ex.inference.readable_cache(str(path), print_output=False)
    npu.npugraph_ex.register_replacement(doubled, lambda x: x * 3, [torch.empty(2, device="meta")])
    compiled = torch.compile(Model(), backend=aot_autograd(fw_compiler=npu.npugraph_ex.compile_fx))
    assert compiled(x).tolist() == [0, 6]
