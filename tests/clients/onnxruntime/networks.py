"""ResNet and BERT, with the nodes that PyTorch's exporter gives them."""

import itertools

import numpy as np

from clients.onnxruntime.sessions import Graph


def resnet(weights, images, opset):
    """From weights with torchvision's names, in the images' type."""
    g = Graph(opset, images=images)
    weights = {name: w.astype(images.dtype) for name, w in weights.items()}

    def layer(x, conv, norm, stride=1):
        w = weights[f"{conv}.weight"]
        x = g.Conv(x, w, strides=[stride] * 2, pads=[w.shape[2] // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return g.BatchNormalization(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = g.Relu(layer("images", "conv1", "bn1", 2))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, index in itertools.product(range(1, 5), range(6)):
        block = f"layer{stage}.{index}"
        depth = sum(f"{block}.conv{i}.weight" in weights for i in (1, 2, 3))
        if depth == 0:
            continue
        y, stride = x, 2 if stage > 1 and index == 0 else 1
        for i in range(1, depth + 1):
            y = layer(y, f"{block}.conv{i}", f"{block}.bn{i}", stride if i == depth - 1 else 1)
            y = g.Relu(y) if i < depth else y
        if f"{block}.downsample.0.weight" in weights:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = g.Relu(g.Add(x, y))
    x = g.Flatten(g.GlobalAveragePool(x))
    return g.model(g.Gemm(x, weights["fc.weight"], weights["fc.bias"], transB=1))


def small_resnet(opset=13, dtype=np.float32):
    """The model, and its inputs."""
    random, weights = np.random.default_rng(0), {}

    def layer(conv, norm, given, made, size):
        scale = (given * size * size) ** -0.5
        weights[f"{conv}.weight"] = random.normal(0, scale, (made, given, size, size))
        for part in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{part}"] = random.uniform(0.5, 1.5, made) - (part == "running_mean")

    layer("conv1", "bn1", 3, 16, 7)
    for block, given, made in (("layer1.0", 16, 16), ("layer2.0", 16, 32), ("layer2.1", 32, 32)):
        for i, shape in enumerate(((given, 8, 1), (8, 8, 3), (8, made, 1)), 1):
            layer(f"{block}.conv{i}", f"{block}.bn{i}", *shape)
    layer("layer2.0.downsample.0", "layer2.0.downsample.1", 16, 32, 1)
    weights |= {"fc.weight": random.normal(0, 0.2, (10, 32)), "fc.bias": random.normal(0, 1, 10)}
    images = random.normal(0, 1, (2, 3, 64, 64)).astype(dtype)
    return resnet(weights, images, opset), {"images": images}


def small_bert(opset=11):
    """Two layers as MiniLM has them, and inputs of which one is padded."""
    random, width, heads, f = np.random.default_rng(0), 32, 4, np.float32
    ids = random.integers(0, 50, (2, 9))
    inputs = {"ids": ids, "mask": (np.arange(9) < [[9], [5]]).astype(np.int64)}
    g = Graph(opset, **inputs)

    def weight(*shape):
        return random.normal(0, shape[0] ** -0.5, shape).astype(f)

    def linear(x, given=width, made=width):
        return g.Add(weight(made), g.MatMul(x, weight(given, made)))

    def norm(x):
        x = g.Sub(x, g.ReduceMean(x, axes=[-1]))
        x = g.Div(x, g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, f(2)), axes=[-1]), f(1e-12))))
        return g.Add(g.Mul(x, 1 + weight(width)), weight(width))

    def split(x, *order):
        return g.Transpose(g.Reshape(linear(x), [0, 0, heads, -1]), perm=order)

    mask = g.Cast(g.Reshape("mask", [0, 1, 1, -1]), to=1)
    mask = g.Mul(g.Sub(f(1), mask), np.finfo(f).min)
    x = norm(g.Add(g.Gather(weight(50, width), "ids"), weight(9, width)))
    for _ in range(2):
        scores = g.MatMul(split(x, 0, 2, 1, 3), split(x, 0, 2, 3, 1))
        scores = g.Softmax(g.Add(g.Div(scores, f(8**0.5)), mask), axis=3)
        y = g.Transpose(g.MatMul(scores, split(x, 0, 2, 1, 3)), perm=[0, 2, 1, 3])
        x = norm(g.Add(x, linear(g.Reshape(y, [0, 0, width]))))
        y = linear(x, made=4 * width)
        y = g.Mul(g.Mul(y, g.Add(g.Erf(g.Div(y, f(2**0.5))), f(1))), f(0.5))
        x = norm(g.Add(x, linear(y, given=4 * width)))
    return g.model(x), inputs
