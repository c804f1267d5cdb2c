"""AddCustom in the typed layer, which starts the runtime and owns every handle and buffer."""

import numpy as np

from pyacl import Tensor, ops

x, y = np.random.default_rng().uniform(1, 100, (2, 8, 2048)).astype(np.float32)
z = ops.add_custom(Tensor(x), Tensor(y))
np.testing.assert_array_equal(z.numpy(), x + y)
print("test pass")
