"""Reads a .tflite file into a Graph. The file is untrusted: every index and length is checked here."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from . import limits
from .graph import Graph, Node, Tensor

_WINDOW = "Padding StrideH StrideW FusedActivationFunction"
_POOL = "Pool2DOptions", f"{_WINDOW} FilterHeight FilterWidth"
# The table of each operator's options, and the fields that matter.
_OPTIONS = {
    "CONV_2D": ("Conv2DOptions", f"{_WINDOW} DilationHFactor DilationWFactor QuantizedBiasType"),
    "DEPTHWISE_CONV_2D": ("DepthwiseConv2DOptions", f"{_WINDOW} DilationHFactor DilationWFactor DepthMultiplier"),
    "FULLY_CONNECTED": ("FullyConnectedOptions", "FusedActivationFunction WeightsFormat KeepNumDims QuantizedBiasType"),
    "AVERAGE_POOL_2D": _POOL,
    "MAX_POOL_2D": _POOL,
    "CONCATENATION": ("ConcatenationOptions", "Axis FusedActivationFunction"),
    "RESIZE_NEAREST_NEIGHBOR": ("ResizeNearestNeighborOptions", "AlignCorners HalfPixelCenters"),
    "ADD": ("AddOptions", "FusedActivationFunction"),
    "MUL": ("MulOptions", "FusedActivationFunction"),
    "MEAN": ("ReducerOptions", "KeepDims"),
    "SOFTMAX": ("SoftmaxOptions", "Beta"),
}
# These parts of LiteRT's schema are newer than the package tflite.
_NEWER_TYPES = {19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}
_EXTERNAL_BUFFER_FIELD = 24  # in a Tensor's vtable
_NAME_FIELD, _CUSTOM_CODE_FIELD = 10, 6  # in the vtables of a Tensor and of an OperatorCode
_EMPTY_TABLE = struct.pack("<HHi", 4, 4, 4), 4  # a vtable with no field, so that all have their defaults


@contextmanager
def blaming(part: str) -> Iterator[None]:
    """Says where a refusal arose."""
    try:
        yield
    except ValidationError as error:
        raise ValidationError(f"{part}: {error}") from None


@contextmanager
def _reading(part: str) -> Iterator[None]:
    """flatbuffers checks no offset, so one that leads outside the file raises whatever Python does."""
    with blaming(part):
        try:
            yield
        except ValidationError:
            raise
        except (struct.error, TypeError, ValueError, IndexError, OverflowError) as error:
            raise ValidationError("the file is truncated or damaged") from error


def _schema() -> Any:
    try:
        import tflite
    except ImportError as error:
        raise ImportError("reading a model needs the package tflite: install qstage's tflite extra") from error
    return tflite


def _vector(array: Array | int, dtype: type) -> Array:
    """An absent vector comes as 0."""
    return np.zeros(0, dtype) if isinstance(array, int) else array


def _integers(name: str, vector: Array | int, most: int) -> list[int]:
    array = _vector(vector, np.int32)
    limits.check(f"the number of its {name}", array.size, most)
    return list(array.tolist())


def _check_index(name: str, index: int, count: int) -> int:
    if not 0 <= index < count:
        raise ValidationError(f"it names {name} {index}, of {count}")
    return index


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.schema = content, _schema()
        self.type_names = {code: name.lower() for name, code in vars(self.schema.TensorType).items() if name.isupper()}
        self.type_names |= _NEWER_TYPES
        self.model = self.schema.Model.GetRootAs(content)
        if not self.model.SubgraphsLength():
            raise ValidationError("it has no graph")
        self.graph = self.model.Subgraphs(0)
        self.tensor_count, self.buffer_count = self.graph.TensorsLength(), self.model.BuffersLength()
        limits.check("the number of its tensors", self.tensor_count, limits.TENSORS)
        limits.check("the number of its operators", self.graph.OperatorsLength(), limits.OPERATORS)
        self.tensors: dict[int, Tensor] = {}
        self.kinds: dict[int, str] = {}  # by the index of the operator code

    def data(self, index: int) -> Array | None:
        """Large models keep it after the flatbuffer."""
        if index == 0:  # by convention empty
            return None
        buffer = self.model.Buffers(_check_index("buffer", index, self.buffer_count))
        if buffer.Offset() > 1:
            data = np.frombuffer(self.content, np.uint8, buffer.Size(), buffer.Offset())
        else:
            data = _vector(buffer.DataAsNumpy(), np.uint8)
        return data if data.size else None

    def text(self, table: Any, place: int) -> str:
        """Reads the string at this place of a table's vtable. The accessor would copy one of any length."""
        field = table._tab.Offset(place)
        start, length = (table._tab.Vector(field), table._tab.VectorLen(field)) if field else (0, 0)
        if start + length > len(self.content):
            raise ValidationError("the file is truncated or damaged")
        return self.content[start : start + min(length, limits.NAME_BYTES)].decode("utf-8", "replace")

    def read_tensor(self, index: int) -> Tensor:
        table = self.graph.Tensors(index)
        shape = tuple(_integers("axes", table.ShapeAsNumpy(), limits.RANK))
        if min(shape, default=0) < 0:
            raise ValidationError(f"its shape is {shape}; no size may be negative")
        fields: dict[str, Any] = {}
        if quantization := table.Quantization():
            fields["scales"] = _vector(quantization.ScaleAsNumpy(), np.float32)
            fields["zero_points"] = _vector(quantization.ZeroPointAsNumpy(), np.int64)
            fields["channel_axis"] = quantization.QuantizedDimension()
        type_name = self.type_names.get(table.Type(), f"type {table.Type()}")
        if field := table._tab.Offset(_EXTERNAL_BUFFER_FIELD):
            fields["external"] = struct.unpack_from("<I", self.content, table._tab.Pos + field) != (0,)
        fields |= {"sparse": table.Sparsity() is not None, "variable": table.IsVariable()}
        return Tensor(self.text(table, _NAME_FIELD), shape, type_name, index, data=self.data(table.Buffer()), **fields)

    def tensor(self, index: int) -> Tensor:
        if _check_index("tensor", index, self.tensor_count) not in self.tensors:
            with _reading(f"tensor {index}"):
                self.tensors[index] = self.read_tensor(index)
        return self.tensors[index]

    def operands(self, name: str, vector: Array | int) -> tuple[Tensor, ...]:
        return tuple(map(self.tensor, _integers(name, vector, limits.OPERANDS)))

    def options(self, kind: str, operator: Any) -> dict[str, Any]:
        if kind == "CUSTOM":
            return {"CustomCode": self.text(self.model.OperatorCodes(operator.OpcodeIndex()), _CUSTOM_CODE_FIELD)}
        if kind not in _OPTIONS:
            return {}
        name, fields = _OPTIONS[kind]
        table, given = getattr(self.schema, name)(), operator.BuiltinOptions()
        present = given is not None and operator.BuiltinOptionsType() == getattr(self.schema.BuiltinOptions, name)
        table.Init(*((given.Bytes, given.Pos) if present else _EMPTY_TABLE))
        return {field: getattr(table, field)() for field in fields.split()}

    def kind(self, entry: int) -> str:
        if entry not in self.kinds:
            _check_index("operator code", entry, self.model.OperatorCodesLength())
            code = _builtin_code(self.model.OperatorCodes(entry))
            self.kinds[entry] = self.schema.BUILTIN_OPCODE2NAME.get(code, f"BUILTIN_{code}")
        return self.kinds[entry]

    def node(self, index: int) -> Node:
        with _reading(f"operator {index}"):
            operator = self.graph.Operators(index)
            kind = self.kind(operator.OpcodeIndex())
        with _reading(f"operator {index} ({kind})"):
            listed = _integers("inputs", operator.InputsAsNumpy(), limits.OPERANDS)
            inputs = tuple(None if each == -1 else self.tensor(each) for each in listed)
            return Node(kind, inputs, self.operands("outputs", operator.OutputsAsNumpy()), self.options(kind, operator))


def _builtin_code(table: Any) -> int:
    """The larger of the old field and the new, as the runtimes take it. The accessor ignores a small new one."""
    field = table._tab.Offset(10)
    (new,) = struct.unpack_from("<i", table._tab.Bytes, table._tab.Pos + field) if field else (0,)
    return int(max(new, table.DeprecatedBuiltinCode()))


def read_graph(content: bytes) -> Graph:
    if content[4:8] != b"TFL3":
        raise ValidationError("not a TFLite model: it lacks the identifier TFL3")
    with _reading("the model"):
        reader = _Reader(content)
        inputs = reader.operands("inputs", reader.graph.InputsAsNumpy())
        outputs = reader.operands("outputs", reader.graph.OutputsAsNumpy())
        count = reader.graph.OperatorsLength()
    return Graph(tuple(map(reader.node, range(count))), inputs, outputs)
