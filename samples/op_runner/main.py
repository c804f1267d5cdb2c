"""Single operators through OpRunner: the transpose of (x + y) / 2."""

import numpy as np

from pyacl import OpRunner, Tensor

x, y = np.random.default_rng(1).uniform(1, 100, (2, 8, 2048)).astype(np.float32)
mean, turned = Tensor.empty((8, 2048)), Tensor.empty((2048, 8))

OpRunner("Add").add_input(Tensor(x)).add_input(Tensor(y)).add_output(mean).run()
OpRunner("Muls", [mean], [mean], {"value": 0.5}).run()
# A list among the inputs becomes a host constant.
OpRunner("Transpose").add_inputs([mean, [1, 0]]).add_output(turned).run()

np.testing.assert_array_equal(turned.numpy(), ((x + y) / 2).T)
print("test pass")
