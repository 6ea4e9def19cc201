"""Random convolutions, with separate draws for the two axes."""

import numpy as np


def random_geometry(rng):
    """NCHW shapes of the input and the weights, and conv2d's keywords. They suit every padding mode."""
    kernel, stride, dilation = rng.integers(1, [[5], [4], [3]], (3, 2))
    padding = rng.integers(0, 4, (2, 2))
    smallest = np.maximum(dilation * (kernel - 1) + 1 - padding.sum(axis=1), padding.max(axis=1) + 1)
    size = smallest + rng.integers(0, 9, 2)
    plain, grouped, depthwise = [1, 20, 40], [4, 6, 6], [40, 1, 2]
    groups, inputs, outputs = rng.integers(1, rng.choice([plain, grouped, depthwise]), endpoint=True).tolist()
    keywords = {"stride": stride.tolist(), "dilation": dilation.tolist(), "padding": padding.tolist()}
    x_shape, w_shape = (rng.integers(1, 3), groups * inputs, *size), (groups * outputs, inputs, *kernel)
    return x_shape, w_shape, {**keywords, "groups": groups}
