"""Seeded ONNX models of one operator between layers, with inputs. Where the domain is small, they cover all of it."""

import zlib
from functools import partial
from pathlib import Path

import numpy as np
from onnx_maker import Maker, Quantized

NAMES = "onnxruntime", "onnxruntime-arm64"
RECORD = Path(__file__).parent / "data/onnx_operators"


class Case(Maker):
    """Draws a graph. A quantization is a list of two names, of a scale and a zero point."""

    def __init__(self, rng, dtype, number):
        super().__init__(dtype, opset=19)
        self.rng, self.number, self.arrays = rng, number, {}

    def fed(self, values):
        """Add an input, which will get these values."""
        name = self.input(*values.shape, dtype=values.dtype)
        self.arrays[name] = np.ascontiguousarray(values)
        return name

    def model(self):
        """Give the file's bytes, and its inputs by name."""
        return self.content(self.nodes[-1].output[0]), self.arrays

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def bytes(self, *shape):
        return self.rng.integers(0, 256, shape, np.uint8).view(self.dtype)

    def all_bytes(self):
        return np.arange(256, dtype=np.uint8).view(self.dtype)

    def quantization(self, size=0.05):
        """Every other model has round scales, which are rich in ties."""
        factor = self.pick(0.5, 0.6, 1, 1.5, 2) if self.number % 2 else self.rng.uniform(0.5, 2)
        return [self.constant(size * factor, "float32"), self.constant(self.bytes(1)[0])]

    def image(self, values):
        """In half of the models, a pool that changes nothing makes qstage hold the tensor with its channels last."""
        x = self.fed(values)
        return self.node("MaxPool", x, kernel_shape=[1] * (values.ndim - 2)) if self.number % 4 > 1 else x

    def real(self, x):
        return self.node("DequantizeLinear", x, *self.quantization())

    def stored(self, x):
        return self.node("QuantizeLinear", x, *self.quantization())

    def floats(self):
        """The last few values are beyond the runtime's whole vectors."""
        values = self.rng.uniform(-1, 1, 2047) * np.resize([1, 4, 25], 2047)
        return self.fed(np.concatenate([[0, -0.0, 1e-40, -1e-40] * 4, values]).astype(np.float32))


# ---- Operators on bytes ----


def quantize(case):
    scale, zero_point = case.quantization()
    ties = np.arange(-300, 300, 0.5, dtype=np.float32) * case.scale_of(Quantized("", scale, zero_point))
    around = (ties[ties != 0].view(np.int32)[:, None] + np.arange(-2, 3, dtype=np.int32)).view(np.float32)
    extremes = np.array([np.nan, np.inf, -np.inf, 3e38, -3e38, 0], np.float32)
    case.node("QuantizeLinear", case.fed(np.concatenate([extremes, around.ravel(), extremes])), scale, zero_point)


def dequantize(case):
    case.real(case.fed(case.all_bytes()))


def pairs(case, kind, broadcasts=False, size=0.05, output_size=0.1):
    a, b = case.all_bytes().reshape(1, 256, 1, 1), case.all_bytes().reshape(1, 1, 16, 16)
    a, b = case.pick((a, b), (b, a)) if broadcasts else np.broadcast_arrays(a, b)
    operands = [case.image(a), *case.quantization(size), case.image(b), *case.quantization()]
    case.node(kind, *operands, *case.quantization(output_size))


def with_a_constant(case, kind):
    operands = [case.image(case.bytes(2, 5, 9, 7)), case.constant(case.bytes(*case.pick((1,), (5, 1, 1), (7,))))]
    a, b = case.pick(operands, operands[::-1])
    case.node(kind, a, *case.quantization(), b, *case.quantization(), *case.quantization(0.2))


def on_bytes(case, kind, values, size=0.05, **attributes):
    case.node(kind, case.fed(values), *case.quantization(), *case.quantization(size), **attributes)


def window(case, sides):
    kernel = case.rng.integers(1, 5, sides).tolist()
    ceil_mode = case.pick(0, 1)
    if mode := case.pick("SAME_UPPER", "SAME_LOWER", "VALID", *[None] * 5):
        return {
            "kernel_shape": kernel,
            "strides": case.rng.integers(1, np.add(kernel, 1)).tolist(),
            "auto_pad": mode,
            "ceil_mode": ceil_mode,
        }
    strides, pads = case.rng.integers(1, 4, sides).tolist(), case.rng.integers(0, kernel * 2).tolist()
    return {"kernel_shape": kernel, "strides": strides, "pads": pads, "ceil_mode": ceil_mode}


def max_pool(case, sides):
    case.node("MaxPool", case.fed(case.bytes(2, 43, *case.rng.integers(4, 10, sides))), **window(case, sides))


def average_pool(case, sides):
    values = case.bytes(2, 43, *case.rng.integers(4, 10, sides))
    on_bytes(case, "QLinearAveragePool", values, count_include_pad=case.pick(0, 1), **window(case, sides))


def whole_average_pool(case):
    on_bytes(case, "QLinearAveragePool", case.bytes(2, 900, 2, 3), kernel_shape=[2, 3])


def global_pool(case):
    values = case.bytes(2, 300, *case.pick((2, 3), (7, 7), (10,)))
    on_bytes(case, "QLinearGlobalAveragePool", values, 0.02)


def concat(case):
    axis, output = case.pick(0, 1, 2, -1), case.quantization()
    parts = [
        [case.image(case.all_bytes().reshape(2, 4, 2, 16)), *each]
        for each in (case.quantization(), output, case.quantization())
    ]
    case.node("QLinearConcat", *output, *(name for part in parts for name in part), axis=axis)


def softmax(case, opset):
    x = case.image(case.bytes(*case.pick((2, 5, 3, 7), (3, 300, 2))))
    output = [
        case.constant(case.pick(1 / 256, 1 / 255, 0.001), "float32"),
        case.constant(np.iinfo(case.dtype).min + case.pick(0, 9), case.dtype),
    ]
    case.node("QLinearSoftmax", x, *case.quantization(), *output, axis=case.pick(1, 2, -1), opset=opset)


def pad(case, mode, x=None):
    value = [] if case.number % 2 else [case.constant(0.3, "float32") if x else case.constant(case.bytes(1)[0])]
    pads = case.constant(case.rng.integers(0, [2, 3, 3, 3] * 2))
    return case.node("Pad", x or case.image(case.bytes(3, 4, 5, 6)), pads, *value, mode=mode)


def resize(case, mode, x=None):
    places = case.pick("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners")
    rounding = case.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    ratios = [1, 1, *(case.pick(0.5, 1, 1.1, 1.5, 2, 2.6) for _ in range(2))]
    sizes = [2, 3, *case.rng.integers(1, 20, 2)]
    operands = case.pick([case.constant(ratios, "float32")], ["", case.constant(sizes, "int64")])
    x = x or case.image(case.bytes(2, 3, 6, 7))
    return case.node(
        "Resize", x, "", *operands, mode=mode, coordinate_transformation_mode=places, nearest_mode=rounding
    )


# ---- Float operators ----


def function(case, kind, x):
    if kind == "Clip":
        return case.node(kind, x, case.pick("", case.constant(-0.7, "float32")), case.constant(2.1, "float32"))
    attributes = {"LeakyRelu": {"alpha": 0.13}, "HardSigmoid": {"alpha": 0.17, "beta": 0.45}}.get(kind, {})
    return case.node(kind, x, **case.pick(attributes, {}))


def real_image(case):
    return case.real(case.image(case.bytes(2, 3, 6, 7)))


def prelu(case):
    slopes = case.constant(case.rng.uniform(-1, 1, case.pick((3, 1, 1), (1,), (7,))), "float32")
    return case.node("PRelu", real_image(case), slopes)


def gated(case):
    """Several float operators on one tensor of bytes, which become one table."""
    x = case.real(case.fed(case.all_bytes()))
    gate = case.node("Tanh", case.node("Sub", x, case.real(case.constant(case.bytes(1)))))
    case.stored(case.node("Mul", gate, x))


def swish(case):
    """The runtime fuses these nodes into one."""
    x = case.floats()
    scaled = case.node("Mul", x, case.constant(1.702, "float32")) if case.number % 2 else x
    case.node("Mul", x, case.node("Sigmoid", scaled))


FUNCTIONS = "Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish"
ON_BYTES = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "QLinearAdd": partial(pairs, kind="QLinearAdd"),
    "QLinearAdd-broadcast": partial(pairs, kind="QLinearAdd", broadcasts=True),
    "QLinearAdd-constant": partial(with_a_constant, kind="QLinearAdd"),
    "QLinearAdd-small": partial(pairs, kind="QLinearAdd", output_size=0.4),
    "QLinearAdd-tiny": partial(pairs, kind="QLinearAdd", broadcasts=True, size=1e-6),
    "QLinearAdd-huge": partial(pairs, kind="QLinearAdd", broadcasts=True, size=100),
    "QLinearMul": partial(pairs, kind="QLinearMul"),
    "QLinearMul-constant": partial(with_a_constant, kind="QLinearMul"),
    "QLinearLeakyRelu": lambda case: on_bytes(case, "QLinearLeakyRelu", case.all_bytes(), alpha=0.25),
    "QLinearSigmoid": lambda case: on_bytes(case, "QLinearSigmoid", case.all_bytes(), 1 / 256),
    "QLinearConcat": concat,
    "QLinearGlobalAveragePool": global_pool,
    "QLinearAveragePool-whole": whole_average_pool,
    **{f"QLinearAveragePool-{sides}d": partial(average_pool, sides=sides) for sides in (1, 2)},
    **{f"MaxPool-{sides}d": partial(max_pool, sides=sides) for sides in (1, 2)},
    **{f"QLinearSoftmax-{opset}": partial(softmax, opset=opset) for opset in (11, 13)},
    **{f"Pad-{mode}": partial(pad, mode=mode) for mode in ("constant", "reflect", "edge")},
    **{f"Resize-{mode}": partial(resize, mode=mode) for mode in ("nearest", "linear")},
    "PRelu-table": lambda case: case.stored(prelu(case)),
    "gated-table": gated,
    "function-table": lambda case: case.stored(function(case, case.pick(*FUNCTIONS), real_image(case))),
}
ON_FLOATS = {
    **{kind: lambda case, kind=kind: function(case, kind, case.floats()) for kind in FUNCTIONS},
    **{kind: lambda case, kind=kind: case.node(kind, case.floats(), case.floats()) for kind in ("Add", "Sub", "Mul")},
    "PRelu": prelu,
    "swish": swish,
    "Concat": lambda case: case.node("Concat", real_image(case), real_image(case), axis=case.pick(1, -1)),
    "MaxPool": lambda case: case.node("MaxPool", case.fed(case.bytes(2, 3, 6, 7) / np.float32(7)), **window(case, 2)),
    "Pad": lambda case: pad(case, case.pick("constant", "constant", "reflect"), real_image(case)),
    "Resize-nearest": lambda case: resize(case, "nearest", real_image(case)),
    "Resize-linear": lambda case: resize(case, "linear", real_image(case)),
}
CASES = {f"{name}-{dtype}": (draw, dtype) for name, draw in ON_BYTES.items() for dtype in ("int8", "uint8")}
CASES |= {f"{name}-float32": (draw, "uint8") for name, draw in ON_FLOATS.items()}


def models_of(name, rng, count=4):
    draw, dtype = CASES[name]
    for number in range(count):
        case = Case(rng, dtype, number)
        draw(case)
        yield case.model()


def recorded_models(name):
    return models_of(name, np.random.default_rng(zlib.crc32(name.encode())))
