"""For each of the provider's faults, a model that meets it. Prints those that go wrong."""

import numpy as np

from clients.onnxruntime.sessions import Graph, on_cann, on_cpu, whole

F16, F32 = np.float16, np.float32


def pads():
    g = Graph(13, x=whole(F32, 1, 1, 8, 8))
    return g, g.Conv("x", whole(F32, 1, 1, 3, 3), pads=[0, 1, 2, 0], strides=[3, 3])


def same_lower():
    g = Graph(7, x=whole(F32, 1, 1, 8, 8))
    return g, g.MaxPool("x", kernel_shape=[2, 2], auto_pad="SAME_LOWER")


def count_include_pad():
    g = Graph(13, x=whole(F32, 1, 1, 8, 8))
    return g, g.AveragePool("x", kernel_shape=[3, 3], pads=[1] * 4)


def broadcast():
    g = Graph(13, x=whole(F32, 3, 1))
    return g, g.Sub("x", whole(F32, 1, 4))


def gemm():
    g = Graph(13, x=whole(F16, 4, 4))
    x = g.Neg(g.Abs(g.Neg("x")))
    return g, g.Neg(g.Gemm(x, x))


def copy():
    g = Graph(13, x=whole(F32, 300, 300))
    return g, g.Reshape(g.MatMul("x", "x"), [-1])


FAULTS = {
    f"ort-{f.__name__}".replace("_", "-"): f
    for f in (pads, same_lower, count_include_pad, broadcast, gemm, copy)
}

if __name__ == "__main__":
    for name, make in FAULTS.items():
        graph, output = make()
        given = graph.model(output), graph.inputs
        try:
            if not all(np.allclose(on_cann(*given), on_cpu(*given), atol=1e-5) for _ in range(2)):
                print(name, "wrong")
        except Exception as error:
            print(name, "refused" if "pyacl cannot tell" in str(error) else error)
