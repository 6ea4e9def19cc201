"""Reads the tables of a .tflite file. The file is untrusted: every index and length is checked here."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..._base.errors import ValidationError, blaming
from ..._base.values import Array
from ..._graph import limits
from ..._graph.tensor import Tensor

# These parts of LiteRT's schema are newer than the package tflite.
_NEWER_TYPES = {19: "int2", 20: "uint4", 21: "float8_e4m3fn", 22: "float8_e5m2"}
_EXTERNAL_BUFFER_FIELD = 24  # in a Tensor's vtable
_NAME_FIELD = 10  # in a Tensor's vtable
_EMPTY_TABLE = struct.pack("<HHi", 4, 4, 4), 4  # a vtable with no field, so that all have their defaults


@contextmanager
def reading(part: str) -> Iterator[None]:
    """Report a damaged file. flatbuffers checks no offset, so a bad one can raise any of these exceptions."""
    with blaming(part):
        try:
            yield
        except ValidationError:
            raise
        except (struct.error, TypeError, ValueError, IndexError, OverflowError) as error:
            raise ValidationError("the file is truncated or damaged") from error


def is_missing(options: Any) -> bool:
    """Tell whether a table of options only stands in for one that the file lacks."""
    return options._tab.Bytes is _EMPTY_TABLE[0]


def schema() -> Any:
    try:
        import tflite
    except ImportError as error:
        raise ImportError("reading a model needs the package tflite: install qstage's tflite extra") from error
    return tflite


def _vector(array: Array | int, dtype: type) -> Array:
    """Make an empty array of an absent vector, which the accessors give as 0."""
    return np.zeros(0, dtype) if isinstance(array, int) else array


def _integers(name: str, vector: Array | int, most: int) -> list[int]:
    array = _vector(vector, np.int32)
    limits.check(f"the number of its {name}", array.size, most)
    return list(array.tolist())


def _check_index(name: str, index: int, count: int) -> int:
    if not 0 <= index < count:
        raise ValidationError(f"it names {name} {index}, but the file has only {count}")
    return index


class Subgraph:
    def __init__(self, content: bytes, number: int) -> None:
        self.content, self.schema = content, schema()
        self.type_names = {code: name.lower() for name, code in vars(self.schema.TensorType).items() if name.isupper()}
        self.type_names |= _NEWER_TYPES
        self.model = self.schema.Model.GetRootAs(content)
        self.graph = self.model.Subgraphs(_check_index("subgraph", number, self.model.SubgraphsLength()))
        self.tensor_count, self.buffer_count = self.graph.TensorsLength(), self.model.BuffersLength()
        limits.check("the number of its tensors", self.tensor_count, limits.TENSORS)
        limits.check("the number of its operators", self.graph.OperatorsLength(), limits.OPERATORS)
        self.tensors: dict[int, Tensor] = {}
        self.variables: set[int] = set()  # the indices of the variable tensors
        self.kinds: dict[int, str] = {}  # by the index of the operator code

    def data(self, index: int) -> Array | None:
        """Find a buffer's bytes. A large model keeps them after the flatbuffer."""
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
        if table.Sparsity() is not None:
            fields["unreadable"] = "is sparse; it must be dense"
        field = table._tab.Offset(_EXTERNAL_BUFFER_FIELD)
        if field and struct.unpack_from("<I", self.content, table._tab.Pos + field) != (0,):
            fields["unreadable"] = "is in an external buffer; its values must be in the .tflite file"
        if table.IsVariable():
            self.variables.add(index)
        return Tensor(self.text(table, _NAME_FIELD), shape, type_name, index, data=self.data(table.Buffer()), **fields)

    def tensor(self, index: int) -> Tensor:
        if _check_index("tensor", index, self.tensor_count) not in self.tensors:
            with reading(f"tensor {index}"):
                self.tensors[index] = self.read_tensor(index)
        return self.tensors[index]

    def operands(self, name: str, vector: Array | int) -> tuple[Tensor, ...]:
        return tuple(map(self.tensor, _integers(name, vector, limits.OPERANDS)))

    def inputs_of(self, operator: Any) -> tuple[Tensor | None, ...]:
        """List an operator's inputs, with None for an optional one that is left out."""
        listed = _integers("inputs", operator.InputsAsNumpy(), limits.OPERANDS)
        return tuple(None if each == -1 else self.tensor(each) for each in listed)

    def options(self, name: str | None, operator: Any) -> Any:
        """Open an operator's table of options. If it is missing, every field has its default."""
        if name is None:
            return None
        table, given = getattr(self.schema, name)(), operator.BuiltinOptions()
        present = given is not None and operator.BuiltinOptionsType() == getattr(self.schema.BuiltinOptions, name)
        table.Init(*((given.Bytes, given.Pos) if present else _EMPTY_TABLE))
        return table

    def kind(self, entry: int) -> str:
        if entry not in self.kinds:
            _check_index("operator code", entry, self.model.OperatorCodesLength())
            code = _builtin_code(self.model.OperatorCodes(entry))
            self.kinds[entry] = self.schema.BUILTIN_OPCODE2NAME.get(code, f"BUILTIN_{code}")
        return self.kinds[entry]


def _builtin_code(table: Any) -> int:
    """Take the larger of the old field and the new, as the runtimes do. The accessor ignores a small new one."""
    field = table._tab.Offset(10)
    (new,) = struct.unpack_from("<i", table._tab.Bytes, table._tab.Pos + field) if field else (0,)
    return int(max(new, table.DeprecatedBuiltinCode()))
