"""Writes a .tflite file. It checks nothing, so it can also write the wrong files that the reader must refuse."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._graph.tensor import Shape
from .tables import schema

# The table of options is named after the kind, except for these.
_OPTIONS = {"AVERAGE_POOL_2D": "Pool2DOptions", "MAX_POOL_2D": "Pool2DOptions", "MEAN": "ReducerOptions"}
_DATA_ALIGNMENT = 16
_LAST_OLD_CODE = 127  # the old field for an operator's code is one signed byte

Offset = int  # of a table, a vector or a string in the flatbuffer


@dataclass(eq=False)
class TensorSpec:
    """A tensor to write. `scale` and `zero_point` may be one for each channel along `axis`."""

    shape: Shape
    dtype: str = "int8"  # the schema's name, so "int4" too
    scale: Any = None
    zero_point: Any = 0
    data: Any = None  # a constant's values, or its bytes
    axis: int = 0
    name: str = ""
    sparse: bool = False
    variable: bool = False


@dataclass(eq=False)
class OperatorSpec:
    """An operator to write. `options` has the schema's names. None among `inputs` is an optional one left out."""

    kind: str
    inputs: Sequence[TensorSpec | None]
    output: TensorSpec | None
    options: dict[str, Any] = field(default_factory=dict)
    more_outputs: Sequence[TensorSpec] = ()
    intermediates: Sequence[TensorSpec] = ()
    options_name: str = ""  # the schema's name for the table of options, where it does not follow from the kind

    @property
    def outputs(self) -> list[TensorSpec]:
        return [] if self.output is None else [self.output, *self.more_outputs]


def _bytes_of(tensor: TensorSpec) -> bytes:
    if isinstance(tensor.data, bytes):
        return tensor.data
    if tensor.dtype != "int4":
        return np.asarray(tensor.data, tensor.dtype).tobytes()
    nibbles = np.append(np.ravel(tensor.data), [0] * (np.size(tensor.data) % 2)).astype(np.int64) & 15
    return bytes((nibbles[::2] | nibbles[1::2] << 4).astype(np.uint8))


class _Writer:
    """Adds the parts of one file. A flatbuffer is built from its end, so a table's contents come before the table."""

    def __init__(self, kinds: Iterable[str], data_at: int | None) -> None:
        self.schema = schema()
        import flatbuffers  # the package tflite depends on it

        self.builder = flatbuffers.Builder()
        self.kinds = list(dict.fromkeys(kinds))
        self.buffers = [self.table("Buffer")]  # the first is empty, by convention
        self.data_at, self.tail = data_at, bytearray()

    def table(self, name: str, **fields: Any) -> Offset:
        getattr(self.schema, f"{name}Start")(self.builder)
        for key, value in fields.items():
            getattr(self.schema, f"{name}Add{key}")(self.builder, value)
        return Offset(getattr(self.schema, f"{name}End")(self.builder))

    def numbers(self, values: Any, dtype: str) -> Offset:
        return Offset(self.builder.CreateNumpyVector(np.array(values, dtype).ravel()))

    def tables(self, offsets: Sequence[Offset]) -> Offset:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return Offset(self.builder.EndVector())

    def buffer(self, data: bytes) -> Offset:
        if self.data_at:
            start = self.data_at + len(self.tail)
            self.tail += data
            return self.table("Buffer", Offset=start, Size=len(data))
        self.builder.Prep(_DATA_ALIGNMENT, len(data))
        return self.table("Buffer", Data=self.builder.CreateByteVector(data))

    def quantization(self, tensor: TensorSpec) -> Offset:
        zero_points = tensor.zero_point if np.ndim(tensor.zero_point) else [tensor.zero_point] * np.size(tensor.scale)
        vectors = {"Scale": self.numbers(tensor.scale, "f4"), "ZeroPoint": self.numbers(zero_points, "i8")}
        return self.table("QuantizationParameters", **vectors, QuantizedDimension=tensor.axis)

    def tensor(self, tensor: TensorSpec) -> Offset:
        fields = {"Shape": self.numbers(tensor.shape, "i4"), "Name": self.builder.CreateString(tensor.name)}
        if tensor.scale is not None:
            fields["Quantization"] = self.quantization(tensor)
        if tensor.sparse:
            fields["Sparsity"] = self.table("SparsityParameters")
        code = getattr(self.schema.TensorType, tensor.dtype.upper())
        buffer = 0 if tensor.data is None else len(self.buffers)
        table = self.table("Tensor", **fields, Type=code, Buffer=buffer, IsVariable=tensor.variable)
        if buffer:
            self.buffers.append(self.buffer(_bytes_of(tensor)))
        return table

    def indices(self, tensors: Sequence[TensorSpec | None], index_of: dict[TensorSpec, int]) -> Offset:
        return self.numbers([index_of[tensor] if tensor else -1 for tensor in tensors], "i4")

    def option(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.builder.CreateString(value)
        return self.numbers(value, "i4") if isinstance(value, list) else value

    def operator(self, op: OperatorSpec, index_of: dict[TensorSpec, int]) -> Offset:
        fields = {"Inputs": self.indices(op.inputs, index_of), "Outputs": self.indices(op.outputs, index_of)}
        if op.intermediates:
            fields["Intermediates"] = self.indices(op.intermediates, index_of)
        if op.options:
            name = op.options_name or _OPTIONS.get(op.kind, op.kind.title().replace("_", "") + "Options")
            options = {key: self.option(value) for key, value in op.options.items()}
            fields["BuiltinOptions"] = self.table(name, **options)
            fields["BuiltinOptionsType"] = getattr(self.schema.BuiltinOptions, name)
        return self.table("Operator", **fields, OpcodeIndex=self.kinds.index(op.kind))

    def subgraph(
        self, ops: Sequence[OperatorSpec], inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
    ) -> Offset:
        operands = (tensor for op in ops for tensor in (*op.inputs, *op.outputs, *op.intermediates))
        used = dict.fromkeys(filter(None, [*inputs, *operands, *outputs]))
        index_of = {tensor: index for index, tensor in enumerate(used)}
        tensors = [self.tensor(tensor) for tensor in used]
        operators = self.tables([self.operator(op, index_of) for op in ops])
        ends = {"Inputs": self.indices(inputs, index_of), "Outputs": self.indices(outputs, index_of)}
        return self.table("SubGraph", Tensors=self.tables(tensors), Operators=operators, **ends)

    def operator_code(self, kind: str) -> Offset:
        code = getattr(self.schema.BuiltinOperator, kind)
        return self.table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=min(code, _LAST_OLD_CODE), Version=1)

    def finish(self, graphs: Sequence[Offset]) -> bytes:
        codes = self.tables([self.operator_code(kind) for kind in self.kinds])
        vectors = {"OperatorCodes": codes, "Subgraphs": self.tables(graphs), "Buffers": self.tables(self.buffers)}
        self.builder.Finish(self.table("Model", Version=3, **vectors), b"TFL3")
        content = bytes(self.builder.Output())
        assert not self.data_at or len(content) <= self.data_at
        return content.ljust(self.data_at or 0, b"\0") + self.tail


def inputs_of(ops: Sequence[OperatorSpec]) -> list[TensorSpec]:
    """List the tensors that are read, but that are no constants and that no operator writes."""
    written = {tensor for op in ops for tensor in op.outputs}
    read = dict.fromkeys(tensor for op in ops for tensor in op.inputs if tensor)
    return [tensor for tensor in read if tensor.data is None and tensor not in written and not tensor.variable]


def write_model(
    ops: Sequence[OperatorSpec],
    inputs: Sequence[TensorSpec] | None = None,
    outputs: Sequence[TensorSpec] | None = None,
    data_at: int | None = None,
    initializer: Sequence[OperatorSpec] = (),
) -> bytes:
    """Return the file's bytes. By default its outputs are the last operator's. `initializer` becomes subgraph 1.

    With `data_at`, the constants lie after the flatbuffer, from that offset on, as in very large models.
    """
    writer = _Writer((op.kind for op in (*ops, *initializer)), data_at)
    inputs = inputs_of(ops) if inputs is None else inputs
    outputs = ops[-1].outputs if outputs is None else outputs
    graphs = [writer.subgraph(ops, inputs, outputs)]
    if initializer:
        graphs.append(writer.subgraph(initializer, [], []))
    return writer.finish(graphs)
