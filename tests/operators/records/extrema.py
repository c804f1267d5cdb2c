import torch

from operators.record import FLOATS, INTS, record, scalar_samples, unary_samples

record("Relu", torch.relu, unary_samples, dtypes=FLOATS + INTS, exact=True)
record("LeakyRelu", torch.nn.functional.leaky_relu, scalar_samples, dtypes=FLOATS)
