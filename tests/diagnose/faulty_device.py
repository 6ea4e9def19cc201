"""A device in plain NumPy, which shares no arithmetic with qstage, and the faults that people build into one."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from qstage._models.compiled import recompute

# ---- Ways to scale: each takes the kernel and its accumulators ----


def rounding_shift(v, n):
    """gemmlowp's RoundingDivideByPOT."""
    mask = (1 << n) - 1
    return (v >> n) + ((v & mask) > (mask >> 1) + (v < 0))


def divide(v, n):
    """C's v / (1 << n)."""
    return (v + np.where(v < 0, (1 << n) - 1, 0)) >> n


def high_word(k, acc, nudge=1 << 30):
    return ((acc << k.left) * k.m + nudge) >> 31


def short(k):
    return np.where(k.m < 0x7FFF0000, (k.m + 0x8000) >> 16, 0x7FFF)


def double(k, acc):
    return rounding_shift(high_word(k, acc), k.right)


def single(k, acc):
    return (((acc * k.m) >> (30 + k.shift)) + 1) >> 1


def wide(k, acc):
    return (((acc * short(k)) >> (14 + k.shift)) + 1) >> 1


def in_double(k, acc):
    return np.copysign(np.floor(abs(acc * k.real) + 0.5), acc)


@dataclass
class Kernel:
    """One layer, with everything that a fault may change."""

    node: object
    bias: np.ndarray
    real: np.ndarray
    m: np.ndarray
    shift: np.ndarray
    scale: object
    x_zero: int
    y_zero: int
    pad_with: int
    relu: tuple  # its bounds about the zero point
    odd_first: bool = False
    narrow: object = lambda k, v: np.clip(v, *k.bounds)
    store: object = lambda k, acc, y: y

    left = property(lambda k: np.maximum(-k.shift, 0))
    right = property(lambda k: np.maximum(k.shift, 0))
    bias_is_wide = property(lambda k: any(each and each.dtype == np.int64 for each in k.node.inputs))
    limits = property(lambda k: np.iinfo(k.node.outputs[0].dtype))
    bounds = property(lambda k: np.clip(np.add(k.y_zero, k.relu), k.limits.min, k.limits.max))

    @classmethod
    def of(cls, node, like):
        (x, w, b, *_), y = (*node.inputs, None), node.output
        real = np.broadcast_to(x.scale * w.scales.astype(float) / y.scale, y.shape[-1])
        fraction, exponent = np.frexp(real)
        m = np.minimum(np.floor(fraction * 2**31 + 0.5), 2**31 - 1).astype(np.int64) * (exponent > -32)
        scale = wide if b is not None and b.dtype == np.int64 else double
        scale = in_double if (like, node.op.op_name) == ("litert-ref", "fc") else scale
        relu = {None: (-99999, 99999), "relu": (0, 99999), "relu6": (0, int(6 / y.scale + 0.5))}[node.op.activation]
        bias = np.zeros(y.shape[-1], np.int64) if b is None else b.values.astype(np.int64)
        shift = np.minimum(-exponent, 31).astype(np.int64)
        return cls(node, bias, real, m, shift, scale, x.zero_point, y.zero_point, x.zero_point, relu)

    def products(self, x):
        node, (_, weights, *_) = self.node, self.node.inputs
        w = weights.values.astype(float) - weights.zero_point
        if node.op.op_name == "fc":
            return (x.reshape(-1, w.shape[1]).astype(float) - self.x_zero) @ w.T
        sizes, pads, taps = node.outputs[0].shape[1:3], [], []
        axes = zip(node.op.stride, node.op.dilation, sizes, w.shape[1:3], x.shape[1:3], strict=True)
        for stride, gap, size, kernel, given in axes:
            total = max((size - 1) * stride + (kernel - 1) * gap + 1 - given, 0)
            before = (total + self.odd_first) // 2
            pads.append((before, total - before))
            taps.append([(i, slice(i * gap, i * gap + (size - 1) * stride + 1, stride)) for i in range(kernel)])
        x = np.pad(x.astype(float), [(0, 0), *pads, (0, 0)], constant_values=self.pad_with) - self.x_zero
        windows = ((x[:, rows, columns], w[:, i, j]) for (i, rows), (j, columns) in product(*taps))
        if node.op.op_name == "conv":
            return sum(window @ tap.T for window, tap in windows)
        return sum(window.repeat(w.shape[3] // x.shape[3], 3) * tap for window, tap in windows)

    def finish(self, acc):
        scaled = self.scale(self, acc).astype(np.int64)
        return self.narrow(self, scaled + self.y_zero).astype(self.limits.dtype)

    def __call__(self, x):
        acc = self.products(x).astype(np.int64) + self.bias
        return self.store(self, acc, self.finish(acc))


# ---- Faults: each takes a right kernel and a generator, and returns a wrong kernel ----


def setting(**changes):
    return lambda k, rng: replace(k, **changes)


def scaling(narrow, if_wide=None):
    """With 64-bit accumulators the product needs the short multiplier."""
    return lambda k, rng: replace(k, scale=(if_wide or narrow) if k.bias_is_wide else narrow)


def keeping_bits(rounded):
    def fault(k, rng):
        unit = 2 ** (31 - int(rng.integers(4, 13)))
        m = (k.m + rounded * unit // 2) // unit * unit
        real = m / 2.0 ** (31 + k.shift)
        return replace(k, m=np.where(m == 2**31, 2**30, m), shift=k.shift - (m == 2**31), real=real)

    return fault


def bias_off(least, most):
    """By so many output steps, in one to three channels."""

    def fault(k, rng):
        channels = rng.choice(len(k.bias), rng.integers(1, 4), replace=False)
        steps = rng.uniform(least, most, len(channels)) * rng.choice([-1, 1], len(channels))
        bias = k.bias.copy()
        bias[channels] += np.clip(steps / k.real[channels], -(2**29), 2**29).astype(np.int64)
        return replace(k, bias=bias)

    return fault


def output_zero(factor, bounds_move):
    def fault(k, rng):
        moved = replace(k, y_zero=factor * k.y_zero)
        return moved if bounds_move else replace(moved, narrow=lambda _, v: np.clip(v, *k.bounds))

    return fault


def in_the_tail(wrongly):
    def fault(k, rng):
        width = len(k.bias)
        start = width - width % rng.choice([lanes for lanes in (4, 8, 16) if lanes < width] or [1])

        def store(k, acc, y):
            y[..., start:] = wrongly(k, acc, y)[..., start:]
            return y

        return replace(k, store=store)

    return fault


def low_bits(k, v):
    return (v - k.limits.min) % 2**k.limits.bits + k.limits.min


FAULTS = {
    ("rounding", "one rounding"): scaling(single, in_double),
    ("rounding", "ties up"): scaling(lambda k, acc: (high_word(k, acc) + (1 << k.right >> 1)) >> k.right, in_double),
    ("rounding", "ties to even"): scaling(lambda k, acc: np.rint(acc * k.real)),
    ("rounding", "float32"): scaling(lambda k, acc: np.rint(acc.astype("f4") * k.real.astype("f4")), in_double),
    ("truncation", "one shift"): scaling(
        lambda k, acc: acc * k.m >> 31 + k.shift, lambda k, acc: acc * short(k) >> 15 + k.shift
    ),
    ("truncation", "one division"): scaling(
        lambda k, acc: divide(acc * k.m, 31 + k.shift), lambda k, acc: divide(acc * short(k), 15 + k.shift)
    ),
    ("truncation", "plain last shift"): scaling(lambda k, acc: high_word(k, acc) >> k.right),
    ("truncation", "last division"): scaling(lambda k, acc: divide(high_word(k, acc), k.right)),
    ("truncation", "no nudge"): scaling(lambda k, acc: rounding_shift(high_word(k, acc, 0), k.right)),
    ("truncation", "cast"): scaling(lambda k, acc: (acc.astype("f4") * k.real.astype("f4")).astype(int)),
    ("truncation", "floor"): scaling(lambda k, acc: acc * k.real // 1),
    ("multiplier-bits", "cut"): keeping_bits(False),
    ("multiplier-bits", "rounded"): keeping_bits(True),
    ("per-tensor", "channel 0"): lambda k, rng: replace(k, m=k.m[:1], shift=k.shift[:1], real=k.real[:1]),
    ("bias", "omitted"): lambda k, rng: replace(k, bias=0 * k.bias),
    ("bias", "slightly off"): bias_off(0.2, 1),
    ("bias", "off"): bias_off(1, 30),
    ("bias", "far off"): bias_off(100, 5000),
    ("zero-point", "input's omitted"): setting(x_zero=0),
    ("zero-point", "input's omitted, padding skipped"): setting(x_zero=0, pad_with=0),
    ("zero-point", "input's negated"): lambda k, rng: replace(k, x_zero=-k.x_zero),
    ("zero-point", "input's negated, padding skipped"): lambda k, rng: replace(k, x_zero=-k.x_zero, pad_with=-k.x_zero),
    ("zero-point", "output's omitted"): output_zero(0, False),
    ("zero-point", "output's omitted, in the bounds too"): output_zero(0, True),
    ("zero-point", "output's negated"): output_zero(-1, False),
    ("zero-point", "output's negated, in the bounds too"): output_zero(-1, True),
    ("activation", "omitted"): setting(relu=(-99999, 99999)),
    ("activation", "relu for relu6"): lambda k, rng: replace(k, relu=(k.relu[0], 99999)),
    ("wrap", "no clamp"): setting(narrow=low_bits),
    ("wrap", "relu alone"): setting(narrow=lambda k, v: low_bits(k, np.maximum(v, k.y_zero + k.relu[0]))),
    ("wrap", "cast, then clamp"): setting(narrow=lambda k, v: np.clip(low_bits(k, v), *k.bounds)),
    ("padding", "raw 0"): setting(pad_with=0),
    ("padding", "odd cell first"): setting(odd_first=True),
    ("layout", "channels first"): setting(store=lambda k, acc, y: channels_first(y)),
    ("tail", "floors"): in_the_tail(lambda k, acc, y: replace(k, scale=lambda k, acc: acc * k.real // 1).finish(acc)),
    ("tail", "no bias"): in_the_tail(lambda k, acc, y: k.finish(acc - k.bias)),
    ("tail", "unwritten"): in_the_tail(lambda k, acc, y: 0 * y),
    ("tail", "reads the channel before"): in_the_tail(lambda k, acc, y: k.finish(np.roll(acc, 1, -1))),
}


def channels_first(y):
    return y.transpose(0, 3, 1, 2).reshape(y.shape) if y.ndim == 4 else y


# ---- Damage at random ----


def damaged(y, rng, way):
    flat, limits = y.flatten(), np.iinfo(y.dtype)
    noise = rng.integers(limits.min, limits.max + 1, y.size).astype(y.dtype)
    some = rng.choice(y.size, min(rng.choice([1, 2, 3, 10, 100]), y.size), replace=False)
    burst = slice(some[0], some[0] + rng.integers(2, 40))
    if way == "bytes":
        flat[some] = noise[some]
    elif way == "by one":
        flat[some] = np.clip(flat[some] + rng.choice([-1, 1], len(some)), limits.min, limits.max)
    elif way == "bit flips":
        flat[some] ^= (1 << rng.integers(0, limits.bits, len(some))).astype(y.dtype)
    elif way == "burst":
        flat[burst] = noise[burst]
    else:
        flat[:] = np.clip(np.rint(rng.normal(flat, rng.choice([0.2, 1, 30]))), limits.min, limits.max)
    return flat.reshape(y.shape)


DAMAGES = "bytes", "by one", "bit flips", "burst", "noise"


# ---- Whole models ----


def run(model, like, x, faults):
    """Each operator's output. `faults` has a function from kernel to kernel for the index of each wrong layer.

    qstage computes only the operators between the layers.
    """
    tensors, samples = {model.inputs[0]: x}, x.size // model.inputs[0].size
    for operator in model.operators:
        inputs = [tensors[tensor].reshape(-1, *tensor.shape[1:]) for tensor in operator.inputs]
        if operator.layer:
            y = faults.get(operator.index, lambda k: k)(Kernel.of(operator.node, like))(*inputs)
        else:
            y = recompute(operator, [np.ascontiguousarray(each) for each in inputs], samples)
        tensors[operator.output] = y
    return [tensors[operator.output] for operator in model.operators]
