"""`npugraph_ex`'s own calls. test_compile.py has the backend."""

from pathlib import Path

import pytest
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
    if not hasattr(npu.npugraph_ex, "ops"):  # or else it is torchair's hint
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


@covers(
    """npugraph_ex.ops.wait npugraph_ex.ops.npu_print npugraph_ex.ops.npu_create_tagged_event
    npugraph_ex.ops.npu_tagged_event_record npugraph_ex.ops.npu_tagged_event_wait
    npugraph_ex.ops.npu_record_tagged_stream npugraph_ex.scope.npu_stream_switch
    npugraph_ex.scope.npu_wait_tensor npugraph_ex.inference.cache_compile
    npugraph_ex.inference.readable_cache
    npugraph_ex.experimental.inference.use_internal_format_weight"""
)
def an_older_release_passes_its_calls_to_torchair():
    calls, x = npu.npugraph_ex, torch.tensor([-1.0, 2.0]).npu()
    with calls.scope.npu_stream_switch("other"):
        assert calls.scope.npu_wait_tensor(x + 1, x).tolist() == [0, 3]
    model = Model()
    calls.ops.wait([x])
    calls.experimental.inference.use_internal_format_weight(model)
    assert calls.inference.cache_compile(model.forward, dynamic=False)(x).tolist() == [0, 4]
    with cases.refused("readable_cache"):
        calls.inference.readable_cache("cache")
    for call in (
        lambda: calls.ops.npu_print(x),
        lambda: calls.ops.npu_create_tagged_event("tag"),
        lambda: calls.ops.npu_tagged_event_record(x),
        lambda: calls.ops.npu_tagged_event_wait(x),
        lambda: calls.ops.npu_record_tagged_stream(x, "other"),
    ):
        with pytest.raises(ImportError, match=r"pyacl: .* needs the graph engine"):
            call()
