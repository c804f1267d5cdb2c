"""Builds ONNX models, and runs them on either provider."""

from collections import defaultdict

import numpy as np
import onnxruntime as ort
from onnx import helper, numpy_helper

CANN, CPU = "CANNExecutionProvider", "CPUExecutionProvider"
NODE_BY_NODE = (CANN, {"enable_cann_graph": False})


class Graph:
    """`graph.Add(x, y)` adds a node and gives its output's name. An array is a constant."""

    def __init__(self, opset, **inputs):
        self.opset, self.inputs, self.nodes, self.constants = opset, inputs, [], []

    def name(self, value):
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{op}{len(self.nodes)}.{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, map(self.name, inputs), names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def model(self, *outputs):
        """Every dimension is left open, so no node is computed beforehand."""
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim
            )
            for name, x in self.inputs.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", inputs, results, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def session(model, provider=NODE_BY_NODE, optimize=False, **settings):
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    for name, value in settings.items():
        setattr(options, name, value)
    return ort.InferenceSession(model, options, providers=[provider], enable_fallback=0)


def placement(made):
    """For each provider, the types of its nodes."""
    found = defaultdict(set)
    for part in made.get_provider_graph_assignment_info():
        found[part.ep_name] |= {node.op_type for node in part.get_nodes()}
    return found


def on_cann(model, inputs):
    made = session(model)
    assert set(placement(made)) == {CANN}
    return made.run(None, inputs)


def on_cpu(model, inputs):
    return session(model, CPU).run(None, inputs)


def whole(dtype, *shape, seed=0):
    """Small whole numbers, whose sums and products are exact. None is 0."""
    random = np.random.default_rng([seed, *shape])
    signs = 1 if np.dtype(dtype).kind in "ub" else random.choice([-1, 1], shape)
    return np.asarray(random.integers(1, 5, shape) * signs).astype(dtype)


def assert_same(found, expected):
    """To the last places of the type that was found."""
    assert found.shape == expected.shape
    if found.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected.astype(found.dtype))
        return
    tolerance = 4 * np.finfo(found.dtype).eps
    np.testing.assert_allclose(found, expected.astype(found.dtype), tolerance, tolerance)
