"""Whole models against the CPU provider, and the ways to run them."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import onnxruntime as ort
import pytest

from clients.onnxruntime.networks import resnet, small_bert, small_resnet
from clients.onnxruntime.sessions import CANN, CPU, on_cpu, placement, session

IN_RESNET = {"Conv", "Relu", "Add", "GlobalAveragePool", "Flatten"}
IN_BERT = {"MatMul", "Add", "Sub", "Mul", "Div", "Sqrt", "Erf", "Transpose", "Reshape", "Cast"}
LEFT_OF_BERT = {"Gather", "ReduceMean", "Pow", "Softmax"}


def assert_close(found, expected, tolerance=1e-5):
    for a, b in zip(found, expected, strict=True):
        assert a.shape == b.shape
        assert np.isfinite(b).all()
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * abs(b).max())


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("opset", [7, 13, 17])
def test_resnet(opset, optimize):
    model, inputs = small_resnet(opset)
    made = session(model, optimize=optimize)
    left = {"Gemm"} | ({"MaxPool"} if opset > 7 else set())
    assert placement(made)[CPU] == left
    assert placement(made)[CANN] >= IN_RESNET | (set() if optimize else {"BatchNormalization"})
    for images in (inputs["images"], inputs["images"][:1, :, :37, :50].copy()):
        assert_close(made.run(None, {"images": images}), on_cpu(model, {"images": images}))


def test_resnet_in_float16():
    model, inputs = small_resnet(7, np.float16)
    made = session(model, optimize=True)
    assert placement(made) == {CANN: IN_RESNET | {"MaxPool", "Gemm"}}
    assert_close(made.run(None, inputs), on_cpu(*small_resnet(7)), 4e-3)


@pytest.mark.parametrize("optimize", [False, True])
def test_bert(optimize):
    model, inputs = small_bert()
    made = session(model, optimize=optimize)
    assert placement(made)[CANN] == IN_BERT
    assert placement(made)[CPU] == LEFT_OF_BERT
    assert_close(made.run(None, inputs), on_cpu(model, inputs))


def test_io_binding():
    model, inputs = small_resnet()
    made = session(model)
    given = ort.OrtValue.ortvalue_from_numpy(np.zeros((2, 10), np.float32), "cann", 0)
    name = made.get_outputs()[0].name
    for factor, binds_output in ((1, False), (-2, True)):
        scaled = inputs["images"] * factor
        images = ort.OrtValue.ortvalue_from_numpy(scaled, "cann", 0)
        binding = made.io_binding()
        binding.bind_ortvalue_input("images", images)
        if binds_output:
            binding.bind_ortvalue_output(name, given)
        else:
            binding.bind_output(name, "cann")
        made.run_with_iobinding(binding)
        (found,) = [given] if binds_output else binding.get_outputs()
        assert found.device_name() == "cann"
        assert_close([found.numpy()], on_cpu(model, {"images": scaled}))


def test_threads_share_two_sessions():
    jobs = []
    for model, inputs in (small_resnet(), small_bert()):
        made = session(model)
        for shift in range(4):
            given = {name: np.roll(x, shift, -1) for name, x in inputs.items()}
            jobs.append((made, given, on_cpu(model, given)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: assert_close(job[0].run(None, job[1]), job[2]), jobs * 5))


def test_nodes_in_parallel():
    model, inputs = small_bert()
    mode = ort.ExecutionMode.ORT_PARALLEL
    made = session(model, execution_mode=mode, inter_op_num_threads=3)
    for _ in range(3):
        assert_close(made.run(None, inputs), on_cpu(model, inputs))


def test_run_async():
    model, inputs = small_bert()
    made, result = session(model, intra_op_num_threads=2), Future()
    made.run_async(None, inputs, lambda found, _, error: result.set_result((found, error)), None)
    found, error = result.result(120)
    assert not error
    assert_close(found, on_cpu(model, inputs))


@pytest.mark.long
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_pretrained_resnet(name):
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors"))
    images = np.random.default_rng(0).normal(0, 1, (2, 3, 224, 224)).astype(np.float32)
    model = resnet(weights, images, 17)
    made = session(model, optimize=True)
    assert placement(made) == {CANN: IN_RESNET, CPU: {"MaxPool", "Gemm"}}
    assert_close(made.run(None, {"images": images}), on_cpu(model, {"images": images}))


@pytest.mark.long
def test_pretrained_minilm():
    from huggingface_hub import hf_hub_download

    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(1000, 20000, (3, 40))
    mask = (np.arange(40) < [[40], [7], [23]]).astype(np.int64)
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
    made = session(model, optimize=True)
    assert placement(made)[CANN] == IN_BERT
    assert placement(made)[CPU] >= LEFT_OF_BERT
    assert "MatMul" not in placement(made)[CPU]
    assert_close(made.run(None, inputs), on_cpu(model, inputs))
