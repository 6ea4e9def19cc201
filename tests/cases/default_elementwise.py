"""Variants of the elementwise operators for LiteRT's default interpreter: its thresholds, rewrites and scalar tails.

Each maker has the name of its variant.
"""

from dataclasses import replace

import numpy as np
from model_maker import Op, T, integers, pick, random_scale, random_tensor, random_values

from .common import all_bytes, near_a_tie, random_activation


def _beside(rng, threshold):
    """The threshold, or the float32 on one side of it."""
    exact = np.float32(threshold)
    return float(pick(rng, [exact, np.nextafter(exact, np.float32(0)), np.nextafter(exact, 2 * exact)]))


def _activation(rng):
    return {"FusedActivationFunction": random_activation(rng)}


def _on_all_pairs(rng, kind, dtype, a_scale, b_scale, y_scale, may_broadcast=True):
    shapes = pick(rng, [[(256, 1), (256,)], [(256, 256)] * 2]) if may_broadcast else [(256, 256)] * 2
    scales = a_scale, b_scale, y_scale
    a, b, y = (
        replace(random_tensor(rng, shape, dtype), scale=scale)
        for shape, scale in zip([*shapes, (256, 256)], scales, strict=True)
    )
    grid = np.meshgrid(all_bytes(dtype), all_bytes(dtype), indexing="ij", sparse=len(b.shape) == 1)
    inputs = [values.reshape(shape) for values, shape in zip(grid, shapes, strict=True)]
    order = pick(rng, [1, -1])
    return Op(kind, [a, b][::order], y, _activation(rng)), inputs[::order]


def _threshold_of_a_pair(rng, kind, dtype):
    unit = 2.0 ** integers(rng, -9, -4)
    if kind == "MUL":
        combined = pick(rng, [_beside(rng, 2**-16), 2**-16 * rng.uniform(0.6, 2), 256 - 2**-16, rng.uniform(1, 255)])
        return _on_all_pairs(rng, kind, dtype, combined * unit, unit, unit * unit)
    low, high = _beside(rng, 2**-10), _beside(rng, 256) if kind == "SUB" else 256 - 2**-16
    ratio = pick(rng, [low, low, high, 2 ** rng.uniform(-9, 8)])
    other = 2 ** rng.uniform(-9, 1 if ratio < 1 else 7)
    return _on_all_pairs(rng, kind, dtype, ratio * unit, other * unit, unit, kind == "SUB" or ratio >= 2**-10)


def thresholds(rng, kind, dtype, target):
    """Scales at the ends of the range that XNNPACK takes, inside it and outside."""
    if kind in ("ADD", "SUB", "MUL"):
        return _threshold_of_a_pair(rng, kind, dtype)
    y = replace(random_tensor(rng, (256,), target), scale=2.0 ** integers(rng, -9, -4))
    ratio, options = pick(rng, [_beside(rng, 2**-8), _beside(rng, 128)]), {}
    if kind == "LEAKY_RELU":
        slope = _beside(rng, pick(rng, [2**-8, -(2**-8), 128, 2**-8 - 128]))
        ratio, options["Alpha"] = pick(rng, [(ratio, 1.0), (2.0, slope / 2), (2.0, slope / 2)])
    x = replace(random_tensor(rng, (256,), dtype), scale=ratio * y.scale)
    return Op(kind, [x], y, options), [all_bytes(dtype)]


def tiny(rng, kind, dtype, _):
    """One input is too fine for XNNPACK, and the shapes may broadcast. No shift of the built-in kernel is inexact."""
    return _on_all_pairs(rng, kind, dtype, 2.0 ** integers(rng, -18, -16), 2**-5, 2.0 ** integers(rng, -5, -3))


def itself(rng, kind, dtype, _):
    """Both inputs are one tensor."""
    x, y = (random_tensor(rng, (256,), dtype) for _ in "xy")
    y = near_a_tie(rng, y, x.scale**2 * pick(rng, [1, 16, 64, 2**17]) if kind == "MUL" else x.scale)
    return Op(kind, [x, x], y, _activation(rng)), [all_bytes(dtype)]


def neutral(rng, kind, dtype, _):
    """One input is a constant 0 or 1, which an optimizer might remove."""
    x = random_tensor(rng, (256,), dtype)
    constant = T(pick(rng, [(), (1,), (256,)]), dtype, pick(rng, [1.0, 1 / 64]), integers(rng, 0, 9))
    constant.data = np.full(constant.shape, constant.zero_point + pick(rng, [0, 1, round(1 / constant.scale)]), dtype)
    y = pick(rng, [replace(x), near_a_tie(rng, x, x.scale)])
    return Op(kind, pick(rng, [[x, constant], [constant, x]]), y, _activation(rng)), [all_bytes(dtype)]


def rescaled(rng, kind, dtype, _):
    """A function whose output has another scale than the converter's."""
    x, y = (random_tensor(rng, (256,), dtype) for _ in "xy")
    y.scale = pick(rng, [1 / 64, 1 / integers(rng, 50, 300), 1 / integers(rng, 50, 300)])
    return Op(kind, [x], y), [all_bytes(dtype)]


def inexact(rng, kind, dtype, _):
    """A function of int16 whose input's scale is not one of the powers of two that get another kernel."""
    scale = pick(rng, [2**-13, 2**-10, 2**-12 * 1.001, 2**-12 * rng.uniform(1.1, 1.9), random_scale(rng, -38, 1)])
    values = np.arange(-(2**15), 2**15).astype(dtype)
    return Op(kind, [T(values.shape, dtype, scale)], T(values.shape, dtype, 2**-15)), [values]


def nonfinite(rng, kind, source, target):
    values = rng.choice(np.array([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e9, -1e9, 0.5], np.float32), 77)
    return Op(kind, [T(values.shape, source)], random_tensor(rng, values.shape, target)), [values]


def _ties_of_a_sum(rng, dtype, shape):
    """The coarse input lies on ties, and the last bit of the fine one's term decides them."""
    a, b, y = (replace(random_tensor(rng, shape, dtype), zero_point=128 * (dtype == "uint8")) for _ in "aby")
    y.scale, a.scale = (
        2 * b.scale,
        b.scale / 2 ** (integers(rng, 15, 18) if dtype == "int16" else integers(rng, 19, 22)),
    )
    fine = (integers(rng, -7, 7, shape) + a.zero_point).astype(dtype)
    return Op("ADD", [a, b], y, _activation(rng)), [fine, random_values(rng, b)]


def tails(rng, kind, source, target):
    """Any number of values, on many of which a kernel's vector loop and its scalar loop differ."""
    shape = (pick(rng, [1, 3]), integers(rng, 1, 47))
    if kind == "ADD":
        return _ties_of_a_sum(rng, source, shape)
    x, y = random_tensor(rng, shape, source), random_tensor(rng, shape, target)
    if source == "float32":
        return Op(kind, [x], y), [((integers(rng, -300, 300, shape) + 0.5) * y.scale).astype(source)]
    x.zero_point, y.zero_point = np.iinfo(source).max, np.iinfo(target).max - 9
    if kind == "HARD_SWISH":
        x.scale = rng.uniform(0.15, 0.3)
        y.scale, below_zero = x.scale / 100, integers(rng, 0, 15, shape)
    else:
        y.scale, below_zero = 4 * x.scale, 2 * integers(rng, 0, 127, shape)
    return Op(kind, [x], y), [(x.zero_point - below_zero).astype(source)]


def deep(rng, kind, source, target):
    """Seven axes, which is one more than XNNPACK takes."""
    op, inputs = tails(rng, kind, source, target)
    for tensor in *op.inputs, op.output:
        tensor.shape = (1, 1, 1, 1, 1, *tensor.shape)
    if kind == "LEAKY_RELU":
        op.options["Alpha"] = 0.5
    return op, [values.reshape(op.output.shape) for values in inputs]


_KINDS_IN_BYTES = {
    thresholds: "ADD SUB MUL LEAKY_RELU QUANTIZE",
    tiny: "ADD",
    itself: "ADD SUB MUL",
    neutral: "ADD SUB MUL",
    rescaled: "LOGISTIC TANH",
    tails: "ADD HARD_SWISH",
    deep: "LEAKY_RELU QUANTIZE",
}
VARIANTS = {maker.__name__: maker for maker in (*_KINDS_IN_BYTES, nonfinite, inexact)}
CASES = [
    f"{kind}-{dtype}-{dtype}-{maker.__name__}"
    for maker, kinds in _KINDS_IN_BYTES.items()
    for kind in kinds.split()
    for dtype in ("int8", "uint8")
]
CASES += [f"QUANTIZE-{types}-tails" for types in ("int8-uint8", "uint8-int8", "float32-int16")]
CASES += [f"QUANTIZE-float32-{dtype}-nonfinite" for dtype in ("int8", "uint8", "int16")]
CASES += ["ADD-int16-int16-tails", "LOGISTIC-int16-int16-inexact", "TANH-int16-int16-inexact"]
