"""torch.compile with each backend, against the same calls on `cpu` without it."""

import copy
from pathlib import Path

import pytest
import small_models
import torch
from programs import python
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

WAYS = {
    "default": {},
    "reduce-overhead": {"mode": "reduce-overhead"},
    "npu": {"backend": "npu"},
    "aot_eager": {"backend": "aot_eager"},
    "npugraphs": {"backend": "npugraphs"},
}
NOTICE = "pyacl: torch.compile: "
STEPS = 3  # a graph is warmed up, captured, and then replayed


def ways(*names):
    chosen = names or list(WAYS)
    return pytest.mark.parametrize("options", [WAYS[name] for name in chosen], ids=chosen)


@pytest.fixture(autouse=True)
def _afresh():
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


def assert_compiled_matches_cpu(function, shapes=((8, 8),) * STEPS, **options):
    compiled = torch.compile(function, **options)
    for x in map(torch.randn, shapes):
        on_cpu, on_npu = x.clone().requires_grad_(), x.npu().requires_grad_()
        expected, found = function(on_cpu), compiled(on_npu)
        expected.sum().backward()
        found.sum().backward()
        assert_close((found.cpu(), on_npu.grad.cpu()), (expected, on_cpu.grad))


def loss(x):
    return functional.gelu(x @ x.T).softmax(-1).square().sum() / x.shape[0]


@pytest.mark.parametrize(
    ("options", "is_replaced"),
    [
        *((WAYS[name], name not in ("aot_eager", "npugraphs")) for name in WAYS),
        ({"mode": "max-autotune"}, True),
        ({"options": {"epilogue_fusion": False}}, True),
    ],
    ids=[*WAYS, "max-autotune", "options"],
)
def test_a_graph_break_and_one_notice(options, is_replaced, capsys):
    def branch(x):
        y = loss(x)
        return y.sin() if y > 0 else y

    assert_compiled_matches_cpu(branch, **options)
    assert capsys.readouterr().err.count(NOTICE) == is_replaced


@ways()
@pytest.mark.cure("gelu-tanh", "max-pool-indices", "float64-cast")
def test_cures_act_inside_a_graph(options):
    def cured(x):
        y, where = functional.max_pool2d(
            functional.gelu(x[None], approximate="tanh"), 2, return_indices=True
        )
        return y * where + (y.double() + 1e6 - 1e6).float()

    assert_compiled_matches_cpu(cured, fullgraph=True, **options)


def assert_dropout_draws_anew(options):
    compiled, masks = torch.compile(lambda x: functional.dropout(x, 0.25), **options), set()
    for _ in range(STEPS + 1):
        x = torch.ones(40, 50, device="npu", requires_grad=True)
        y = compiled(x)
        y.sum().backward()
        kept = y.cpu() != 0
        assert 0.7 < kept.float().mean() < 0.8
        assert_close((y.cpu(), x.grad.cpu()), (kept / 0.75,) * 2)
        masks.add(kept.numpy().tobytes())
    assert len(masks) == STEPS + 1


@ways("default", "reduce-overhead")
def test_dropout(options):
    assert_dropout_draws_anew(options)


@ways("aot_eager", "npugraphs")
@pytest.mark.cure("dropout-mask")
def test_dropout_whose_mask_is_traced(options):
    assert_dropout_draws_anew(options)


def test_an_operator_that_two_cures_override():
    def entropy(x):
        return functional.binary_cross_entropy_with_logits(x, torch.ones_like(x))

    assert_compiled_matches_cpu(entropy, backend="aot_eager")


@ways("default", "reduce-overhead")
def test_dynamic_shapes(options):
    assert_compiled_matches_cpu(loss, [(3, 5), (4, 5)] * STEPS, dynamic=True, **options)


@ways("default", "reduce-overhead")
def test_results_have_the_strides_of_the_trace_where_they_matter(options):
    def by_strides(x):
        y = x.T * 2
        return y.as_strided((2, 3), y.stride()).square()

    assert_compiled_matches_cpu(by_strides, **options)
    assert_compiled_matches_cpu(lambda x: (x.T * 2).T.reshape(-1).square(), **options)


@pytest.mark.cure("npugraphs-sizes")
def test_npugraphs_records_a_graph_for_each_integer():
    compiled = torch.compile(lambda x, n: x * n, backend="npugraphs", dynamic=True)
    for n in [2, 3] * STEPS:
        assert compiled(torch.ones(2, device="npu"), n).tolist() == [n, n]


@ways()
def test_an_input_that_is_changed_in_place(options):
    def step(x, y):
        x[0].add_(y)
        return x * 2

    compiled = torch.compile(step, **options)
    for x in torch.randn(STEPS, 3, 4):
        y, on_npu = torch.randn(4), x.npu()
        assert_close((compiled(on_npu, y.npu()).cpu(), on_npu.cpu()), (step(x, y), x))


@ways("default", "reduce-overhead")
def test_autocast(options):
    compiled = torch.compile(lambda x: x @ x, **options)
    for x in torch.randn(STEPS, 8, 8):
        with torch.autocast("npu", torch.bfloat16), torch.autocast("cpu", torch.bfloat16):
            assert_close(compiled(x.npu()).cpu(), x @ x)


@ways("default", "reduce-overhead")
def test_a_module_trains_and_keeps_its_statistics(options):
    model = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, 1))
    compiled, batches = copy.deepcopy(model).npu(), torch.randn(STEPS + 1, 5, 4)
    compiled.compile(**options)
    for each, device in ((model, "cpu"), (compiled, "npu")):
        optimizer = torch.optim.SGD(each.parameters(), 0.1)
        for x in batches:
            optimizer.zero_grad()
            each(x.to(device)).square().mean().backward()
            optimizer.step()
    assert_close(compiled.state_dict(), model.state_dict(), check_device=False)


def test_a_model_of_transformers():
    model, on_npu = small_models.on_both(small_models.llama)
    batch = small_models.batch_for(small_models.llama)
    expected = model(**batch).loss
    found = torch.compile(on_npu)(**small_models.beside(on_npu, batch)).loss
    (expected + found.cpu()).backward()
    assert_close(
        [found, *(p.grad for p in on_npu.parameters())],
        [expected, *(p.grad for p in model.parameters())],
        rtol=1e-3,
        atol=1e-4,
        check_device=False,
    )


def test_reduce_overhead_replays_and_writes_over_its_last_output(monkeypatch):
    replay, replays = torch.npu.NPUGraph.replay, []
    monkeypatch.setattr(torch.npu.NPUGraph, "replay", lambda g: replays.append(replay(g)))
    compiled = torch.compile(lambda x: x + 1, mode="reduce-overhead")
    outputs = [compiled(torch.full((2,), step, device="npu")) for step in range(STEPS)]
    assert replays
    assert outputs[-1].tolist() == [STEPS] * 2
    with pytest.raises(RuntimeError, match="overwritten"):
        outputs[0].tolist()


@pytest.mark.cpu_fallback("aten::_native_batch_norm_legit.no_stats")
def test_reduce_overhead_does_not_capture_an_operator_that_waits():
    def normalised(x):
        return functional.batch_norm(x, None, None, training=True).sin()

    assert_compiled_matches_cpu(normalised, mode="reduce-overhead")


def test_only_a_graph_that_is_wholly_on_the_cpu_gets_inductor(capsys):
    seen, x = [], torch.randn(3, 3)
    options = {"post_grad_custom_pre_pass": seen.append}
    with torch._inductor.config.patch(options):
        # A product needs no C++ compiler.
        assert_close(torch.compile(lambda y: y @ y)(x), x @ x)
        assert len(seen) == 1
        assert NOTICE not in capsys.readouterr().err
        assert_close(torch.compile(lambda y: (y.npu() + 1).cpu())(x), x + 1)
        assert len(seen) == 1


def test_torchair():
    import torchair
    from torchair.configs.compiler_config import CompilerConfig

    def hinted(x):
        with torchair.scope.npu_stream_switch("side"):
            return loss(torchair.scope.npu_wait_tensor(x, x))

    config = CompilerConfig()
    config.experimental_config.frozen_parameter = True
    backend = torchair.get_npu_backend(compiler_config=config)
    assert_compiled_matches_cpu(hinted, backend=backend, fullgraph=True)
    model, x = nn.Linear(3, 2), torch.randn(4, 3)
    expected = model(x)
    cached = torchair.inference.cache_compile(model.npu().forward, config=config)
    assert_close(cached(x.npu()).cpu(), expected)
    with pytest.raises(AttributeError, match=r"pyacl.*dynamo_export"):
        torchair.dynamo_export()
    with pytest.raises(ImportError, match=r"pyacl.*graph engine"):
        import torchair.ge


@pytest.mark.cure("gelu-tanh", "dropout-mask")
def test_npugraph_ex():
    if "npugraph_ex" not in torch.compiler.list_backends():
        pytest.skip("this release has no such backend")
    result = python(Path(__file__).with_name("npugraph_ex_cases.py"))
    assert result.returncode == 0
    assert NOTICE not in result.stderr
