"""One entry for each kind of operator: from its fields in the file to an operation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._base import values
from ..._base.errors import NotComputedError, ValidationError
from ..._graph import limits
from ..._graph.node import Operation
from ..._graph.tensor import Tensor
from ..._operators import add, convert, layers, mean, moves, mul, pools, resize, softmax, unary

_ACTIVATIONS = None, "relu", "relu_n1_to_1", "relu6"
_INT32_CODE = 2  # in the schema's TensorType


@dataclass
class FileNode:
    """An operator as the file has it."""

    operands: dict[str, Tensor]  # by the names in its Kind
    outputs: tuple[Tensor, ...]
    options: Any  # the flatbuffer's table

    @property
    def x(self) -> Tensor:
        return self.operands["x"]

    @property
    def activation(self) -> str | None:
        code = self.options.FusedActivationFunction()
        if not 0 <= code < len(_ACTIVATIONS):
            raise NotComputedError(f"its fused activation is number {code}; it must be none, or a kind of ReLU")
        return _ACTIVATIONS[int(code)]

    @property
    def padding(self) -> str:
        return ("same", "valid")[values.integer("its padding", self.options.Padding(), 0, 1)]

    @property
    def stride(self) -> tuple[int, int]:
        return self.options.StrideH(), self.options.StrideW()

    def integers(self, name: str, most: int = 2 * limits.RANK) -> tuple[int, ...]:
        """Read a constant operand, such as axes or sizes."""
        tensor = self.operands[name]
        if tensor.type_name not in ("int32", "int64") or tensor.size > most:
            given = f"{tensor.type_name} {tensor.shape}"
            raise ValidationError(f"its operand `{name}` is {given}; it must be at most {most} integers")
        return tuple(tensor.values.ravel().tolist()) if tensor.size else ()


class Kind(NamedTuple):
    """How to read one kind of operator.

    `operands` names its inputs in the file. "@" marks one that becomes an attribute, "?" one that may be missing,
    and "*" any number.
    """

    operation: type[Operation]
    operands: str = "x"
    options: str | None = None  # the schema's name for its table of options
    attributes: Callable[[FileNode], tuple[Any, ...]] = lambda _: ()


def _check_not_float(node: FileNode) -> None:
    if node.x.type_name.startswith("float"):
        kind = "float" if node.operands["weights"].type_name.startswith("float") else "hybrid"
        raise NotComputedError(f"its input is {node.x.type_name}; it must be quantized, and this is a {kind} layer")


def _convolution(node: FileNode) -> tuple[Any, ...]:
    _check_not_float(node)
    dilation = node.options.DilationHFactor(), node.options.DilationWFactor()
    sums_in_int32 = node.options.QuantizedBiasType() == _INT32_CODE
    return node.activation, (0, 1, 2, 3), sums_in_int32, node.stride, dilation, node.padding


def _depthwise(node: FileNode) -> tuple[Any, ...]:
    _check_not_float(node)
    if (shape := node.operands["weights"].shape)[:1] != (1,):
        raise ValidationError(f"its weights have shape {shape}; their first axis must be 1")
    dilation = node.options.DilationHFactor(), node.options.DilationWFactor()
    return node.activation, (3, 1, 2, 0), False, node.stride, dilation, node.padding, node.options.DepthMultiplier()


def _fully_connected(node: FileNode) -> tuple[Any, ...]:
    if node.options.WeightsFormat():
        raise NotComputedError("its weights are shuffled; they must be in the default format")
    _check_not_float(node)
    return node.activation, (0, 1), node.options.QuantizedBiasType() == _INT32_CODE, node.outputs[0].shape[:-1]


def _pool(node: FileNode) -> tuple[Any, ...]:
    return node.activation, (node.options.FilterHeight(), node.options.FilterWidth()), node.stride, node.padding


def _mean(node: FileNode) -> tuple[Any, ...]:
    return tuple(sorted(set(map(node.x.axis, node.integers("axes"))))), bool(node.options.KeepDims())


def _transpose(node: FileNode) -> tuple[Any, ...]:
    if node.operands["permutation"].type_name == "int64":
        raise NotComputedError("its permutation is int64, which the runtimes misread; it must be int32")
    return (tuple(map(node.x.axis, node.integers("permutation"))),)


def _pad(node: FileNode) -> tuple[Any, ...]:
    sizes = node.integers("paddings")
    if len(sizes) % 2:
        raise ValidationError(f"its paddings are {sizes}; they must be two sizes for each axis")
    return (tuple(zip(sizes[::2], sizes[1::2], strict=True)),)


def _concatenate(node: FileNode) -> tuple[Any, ...]:
    if node.activation is not None:
        raise NotComputedError(f"it has the fused activation {node.activation}; it must have none")
    return (node.options.Axis(),)


def _resize(node: FileNode) -> tuple[Any, ...]:
    size = node.integers("size", 2)
    if len(size) != 2:
        raise ValidationError(f"its size is {size}; it must be a height and a width")
    return size, bool(node.options.AlignCorners()), bool(node.options.HalfPixelCenters())


def _activation(node: FileNode) -> tuple[Any, ...]:
    return (node.activation,)


def _output_shape(node: FileNode) -> tuple[Any, ...]:
    return (node.outputs[0].shape,)


_LAYER = "x weights bias?"
KINDS = {
    "CONV_2D": Kind(layers.Convolution, _LAYER, "Conv2DOptions", _convolution),
    "DEPTHWISE_CONV_2D": Kind(layers.Convolution, _LAYER, "DepthwiseConv2DOptions", _depthwise),
    "FULLY_CONNECTED": Kind(layers.FullyConnected, _LAYER, "FullyConnectedOptions", _fully_connected),
    "ADD": Kind(add.Add, "x y", "AddOptions", _activation),
    "MUL": Kind(mul.Mul, "x y", "MulOptions", _activation),
    "MEAN": Kind(mean.Mean, "x @axes", "ReducerOptions", _mean),
    "AVERAGE_POOL_2D": Kind(pools.AveragePool, "x", "Pool2DOptions", _pool),
    "MAX_POOL_2D": Kind(pools.MaxPool, "x", "Pool2DOptions", _pool),
    "SOFTMAX": Kind(softmax.Softmax, "x", "SoftmaxOptions", lambda node: (node.options.Beta(),)),
    "LOGISTIC": Kind(unary.Logistic),
    "TANH": Kind(unary.Tanh),
    "QUANTIZE": Kind(convert.Quantize),
    "DEQUANTIZE": Kind(convert.Dequantize),
    "RESHAPE": Kind(moves.Reshape, "x @shape?", None, _output_shape),
    "SQUEEZE": Kind(moves.Reshape, "x @shape?", None, _output_shape),
    "TRANSPOSE": Kind(moves.Transpose, "x @permutation", None, _transpose),
    "PAD": Kind(moves.Pad, "x @paddings", None, _pad),
    "CONCATENATION": Kind(moves.Concatenate, "x*", "ConcatenationOptions", _concatenate),
    "RESIZE_NEAREST_NEIGHBOR": Kind(resize.ResizeNearest, "x @size", "ResizeNearestNeighborOptions", _resize),
}


def translate(
    kind: Kind, inputs: tuple[Tensor | None, ...], outputs: tuple[Tensor, ...], options: Any
) -> tuple[Operation, tuple[Tensor, ...]]:
    """Give the operation of a file's node, and those of its inputs that are data."""
    names = (
        [f"x{place or ''}" for place in range(max(len(inputs), 1))] if kind.operands == "x*" else kind.operands.split()
    )
    given = {name: tensor for name, tensor in zip(names, inputs, strict=False) if tensor}
    required = [name for name in names if not name.endswith("?")]
    if len(inputs) > len(names) or any(name not in given for name in required):
        counts = " or ".join(map(str, range(len(required), len(names) + 1)))
        raise ValidationError(f"it has {len(list(filter(None, inputs)))} inputs; it must have {counts}")
    if not outputs:
        raise ValidationError("it has no output")
    node = FileNode({name.strip("@?"): tensor for name, tensor in given.items()}, outputs, options)
    data = tuple(tensor for name, tensor in given.items() if not name.startswith("@"))
    return kind.operation(*kind.attributes(node)), data
