"""Checks an installed qstage. An argument names the folder that it must be installed under."""

import sys
from pathlib import Path

import numpy as np

import qstage

package = Path(qstage.__file__).parent
assert all(package.is_relative_to(folder) for folder in sys.argv[1:]), package
assert (package / "py.typed").exists()

rng = np.random.default_rng(0)
x, weight = rng.integers(-128, 128, (2, 121, 67), np.int8)
acc = x.astype(np.int32) @ weight.T.astype(np.int32)
stage = qstage.from_scales(0.02, 0.01, 0.3, like="tflite-micro", zero_point=-3)
expected = qstage.reference.requantize(acc, stage)
np.testing.assert_array_equal(qstage.requantize(acc, stage), expected)
np.testing.assert_array_equal(qstage.Linear(weight, stage)(x), expected)
print(f"ran on {qstage.backends()[0]}")
