"""A layer in plain NumPy, from which the files in planted/ build faulty devices. See planted_trial.py."""

from dataclasses import replace

import numpy as np
from faulty_device import Kernel


def fault(*causes):
    """Mark a function as a fault. Each of `causes` is a true name for it."""

    def mark(function):
        function.causes = causes
        return function

    return mark


class PlantedLayer:
    """`x` is NHWC, `w` is OHWI and `y` is the right output. A fully connected layer has images of one pixel."""

    def __init__(self, operator, like, x):
        self.kernel, node = Kernel.of(operator.node, like), operator.node
        weights, self.is_dense = node.inputs[1], node.op.op_name == "fc"
        self.w, self.w_zero, self.x_zero = weights.values.astype(np.int64), weights.zero_point, self.kernel.x_zero
        self.is_depthwise = node.op.op_name == "depthwise"
        if self.is_dense:
            self.w, self.stride, self.dilation, self.size = self.w[:, None, None], (1, 1), (1, 1), (1, 1)
            x = x.reshape(-1, 1, 1, self.w.shape[3])
        else:
            self.w = self.w.swapaxes(0, 3) if self.is_depthwise else self.w
            self.stride, self.dilation, self.size = node.op.stride, node.op.dilation, node.outputs[0].shape[1:3]
        self.x, self.bias, self.m, self.shift = x.astype(np.int64), self.kernel.bias, self.kernel.m, self.kernel.shift
        self.channels, self.depth, self.has_taps = len(self.w), self.w.shape[3], self.w[0, ..., 0].size > 1
        axes = zip(self.size, self.stride, self.w.shape[1:3], self.dilation, x.shape[1:3], strict=True)
        self.padding = tuple(max((n - 1) * s + (k - 1) * d + 1 - given, 0) // 2 for n, s, k, d, given in axes)
        self.acc = self.sums() + self.bias
        self.y = self.finish(self.acc)

    def patches(self, x=None, stride=None, dilation=None, padding=None, fill=None, mode=None):
        """The inputs minus their zero point, as (samples, rows, columns, kernel rows, kernel columns, channels)."""
        x, margin = self.x if x is None else x, 3 * max(*self.x.shape[1:3], *self.w.shape[1:3]) * (not self.is_dense)
        how = {"mode": mode} if mode else {"constant_values": self.x_zero if fill is None else fill}
        x = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)], **how) - self.x_zero
        window = stride or self.stride, dilation or self.dilation, padding or self.padding
        axes = zip(self.size, self.w.shape[1:3], *window, strict=True)
        rows, columns = (np.arange(n)[:, None] * s + np.arange(k) * d - p + margin for n, k, s, d, p in axes)
        return x[:, rows[:, None, :, None], columns[None, :, None, :]]

    def _grouped(self, patches, w):
        patches, w = self.patches() if patches is None else patches, (self.w if w is None else w) - self.w_zero
        groups = patches.shape[-1] // self.depth
        return patches.reshape(*patches.shape[:-1], groups, self.depth), w.reshape(groups, -1, *w.shape[1:])

    def sums(self, patches=None, w=None):
        patches, w = self._grouped(patches, w)
        sums = np.einsum("nyxijgd,goijd->nyxgo", patches.astype(float), w.astype(float), optimize=len(w) == 1)
        return sums.reshape(*sums.shape[:3], -1).astype(np.int64)

    def products(self, patches=None, w=None):
        """As (samples, rows, columns, output channels, products)."""
        products = np.einsum("nyxijgd,goijd->nyxgoijd", *self._grouped(patches, w))
        return products.reshape(*products.shape[:3], self.channels, -1)

    def finish(self, acc, **changes):
        """Apply the stage. `changes` are fields of faulty_device.Kernel, such as `m`, `shift` and `scale`."""
        kernel = replace(self.kernel, **changes)
        if {"m", "shift"} & set(changes):
            kernel.real = kernel.m / 2.0 ** (31 + kernel.shift)
        return np.ascontiguousarray(kernel.finish(acc))

    def run(self, patches=None, w=None, bias=None, **changes):
        return self.finish(self.sums(patches, w) + (self.bias if bias is None else bias), **changes)

    def only(self, place, wrong):
        """Take `wrong` at this index of the output, and the right values elsewhere."""
        y = self.y.copy()
        y[place] = wrong[place]
        return y

    def weights_with(self, place, value):
        w = self.w.copy()
        w[place] = value
        return w
