"""Opens a .onnx model in the installed ONNX Runtime, in this process.

Asking a session for an inner tensor changes what it fuses. So the runtime first optimizes the untouched graph, and
the result is then run with no optimization and with every wanted tensor as an output.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import ValidationError
from .._base.tally import Tally
from .._base.values import Array
from .._formats.onnx.parse import package
from .interpreters import Runner

_FUSES_INT8, _WIDENS_SUMS = "session.qdqisint8allowed", "session.x64quantprecision"
_CURES = (_FUSES_INT8,), (_WIDENS_SUMS,), (_FUSES_INT8, _WIDENS_SUMS)
# The positions of the input's zero point, of the weights, and of their zero point.
_PRODUCTS = dict.fromkeys(["QLinearConv", "QLinearMatMul", "QGemm"], (2, 3, 5)) | {"MatMulIntegerToFloat": (4, 1, 5)}
_LISTED = 8
Options = tuple[str, ...]  # the settings that are 1


class Wanted(NamedTuple):
    number: int  # the tensor's index
    name: str
    kind: str | None  # of the operator that writes it in qstage, if that is computed


def _has_external_data(message: Any) -> bool:
    """Look through all of a protobuf message, so also through subgraphs and functions."""
    if isinstance(message, package().TensorProto):
        return bool(message.data_location or message.external_data)
    inner = (value for field, value in message.ListFields() if field.message_type)
    return any(
        _has_external_data(each) for value in inner for each in ([value] if hasattr(value, "ListFields") else value)
    )


def _session(model: Any, options: Options = (), level: str = "ORT_ENABLE_ALL", save_as: Path | None = None) -> Any:
    runtime = import_module("onnxruntime")
    settings = runtime.SessionOptions()
    settings.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    settings.add_session_config_entry("session.load_model_format", "ONNX")
    for option in options:
        settings.add_session_config_entry(option, "1")
    if save_as:
        settings.optimized_model_filepath = str(save_as)
    return runtime.InferenceSession(model.SerializeToString(), settings, providers=["CPUExecutionProvider"])


def _optimized(model: Any) -> Any:
    """The next level would only change the order of axes."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "optimized.onnx")
        _session(model, (_FUSES_INT8,), "ORT_ENABLE_EXTENDED", path)
        return package().load_from_string(path.read_bytes())


def _raise_into_uint8(graph: Any, name: str, new_name: str) -> None:
    """Add nodes that give an int8 tensor plus 128. One that is left out counts as 0."""
    onnx = package()
    offset, wide, raised = (f"{new_name}/{part}" for part in ("offset", "wide", "raised"))
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(128, np.int32), offset))
    if name:
        graph.node.append(onnx.helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.INT32))
        graph.node.append(onnx.helper.make_node("Add", [wide, offset], [raised]))
    graph.node.append(
        onnx.helper.make_node("Cast", [raised if name else offset], [new_name], to=onnx.TensorProto.UINT8)
    )


def _avoid_saturation(model: Any) -> None:
    """Where uint8 meets int8 weights, add 128 to them and their zero point. No sum changes, and no kernel saturates."""
    graph, int8 = model.graph, package().TensorProto.INT8
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.value_info, *graph.input)}
    types |= {each.name: each.data_type for each in graph.initializer}
    for node in [node for node in graph.node if node.op_type in _PRODUCTS]:
        input_zero_point, *weights = _PRODUCTS[node.op_type]
        node.input.extend([""] * (max(weights) + 1 - len(node.input)))
        has_signed_input = int8 in (types.get(node.input[place]) for place in (0, input_zero_point))
        if not has_signed_input and int8 in (types.get(node.input[place]) for place in weights):
            for place in weights:
                new_name = f"{node.output[0]}/unsigned_{place}"
                _raise_into_uint8(graph, node.input[place], new_name)
                node.input[place] = new_name
    model.ir_version = max(model.ir_version, 4)  # before that, each constant had to be an input too


def _spelled(options: Options) -> str:
    return " and ".join(f"{option}=1" for option in options)


class _Sessions:
    """The session that gives exact sums and inner tensors, and those that users open."""

    def __init__(self, model: Any, wanted: Sequence[Wanted]) -> None:
        self._model, optimized = model, _optimized(model)
        self._kinds = {name: node.op_type for node in optimized.graph.node for name in node.output}
        self.found = [each for each in wanted if each.name in self._kinds]
        self._outputs = [each.name for each in model.graph.output]
        self._saturating, self._saturation = _session(optimized, level="ORT_DISABLE_ALL"), Tally()
        _avoid_saturation(optimized)
        inner = (each.name for each in self.found if each.name not in self._outputs)
        optimized.graph.output.extend(package().ValueInfoProto(name=name) for name in inner)
        self._exact = _session(optimized, level="ORT_DISABLE_ALL")
        self._plain = _session(model)
        self._inputs = [each.name for each in self._plain.get_inputs()]
        self._tallies: dict[Options, Tally] = {}

    @cached_property
    def _usual(self) -> dict[Options, Any]:
        sessions: dict[Options, Any] = {(): self._plain}
        for options in _CURES:
            with suppress(Exception):  # with x64quantprecision, some models fail to open
                sessions[options] = _session(self._model, options)
        return sessions

    def _feeds(self, inputs: Sequence[Array]) -> Mapping[str, Array]:
        return dict(zip(self._inputs, inputs, strict=True))

    def run_plain(self, inputs: Sequence[Array]) -> object:
        return self._plain.run(None, self._feeds(inputs))

    def invoke(self, inputs: Sequence[Array]) -> list[Array]:
        feeds = self._feeds(inputs)
        exact = dict(zip((each.name for each in self._exact.get_outputs()), self._exact.run(None, feeds), strict=True))
        others = [(session, self._tallies.setdefault(options, Tally())) for options, session in self._usual.items()]
        for session, tally in (*others, (self._saturating, self._saturation)):
            for name, array in zip(self._outputs, session.run(self._outputs, feeds), strict=True):
                if isinstance(array, np.ndarray) and array.dtype.kind in "iuf":
                    tally.add(np.nan_to_num(array), np.nan_to_num(exact[name]))
        return [exact[each.name] for each in self.found]

    def _on_fusion(self) -> str:
        computed = [each for each in self.found if each.kind]
        pairs = Counter((each.kind, self._kinds[each.name]) for each in computed if each.kind != self._kinds[each.name])
        if not pairs:
            return f"With {_spelled((_FUSES_INT8,))}, ONNX Runtime fuses the checked operators as qstage does."
        listed = [f"{count} from {theirs}, not {ours}" for (ours, theirs), count in pairs.most_common(_LISTED)]
        return f"ONNX Runtime fuses the graph in another way than qstage. Of its tensors, it gets {'; '.join(listed)}."

    def _on_default_session(self) -> Iterator[str]:
        plain, fused = self._tallies[()], self._tallies[_FUSES_INT8,]
        if not plain.mismatches:
            yield "A session with no options gives the same outputs for these inputs."
            return
        yield (
            f"A session with no options differs in {plain.mismatches} of {plain.outputs} values of the model's "
            f"outputs, by up to {plain.max_error:g}. This does not change the status."
        )
        if fused != plain:
            yield "On x86 it leaves some int8 layers in float, and turns others into uint8, whose sums may saturate."
        if self._saturation.mismatches:
            yield "On this CPU its sums of uint8 x int8 saturate, as on any x86 without VNNI."
        elif fused.mismatches:
            yield "Its highest level of optimization changes the outputs, as it does where a sum is in float."
        cure = next((options for options, tally in self._tallies.items() if not tally.mismatches), None)
        if cure:
            yield f"With {_spelled(cure)} the difference is gone."
        elif (_WIDENS_SUMS,) not in self._tallies:
            yield f"{_FUSES_INT8} does not remove the difference, and with {_WIDENS_SUMS} the model does not open."
        else:
            yield f"Neither {_FUSES_INT8} nor {_WIDENS_SUMS} removes the difference."

    def remarks(self) -> list[str]:
        return [self._on_fusion(), " ".join(self._on_default_session())]


def open_onnx_runtime(content: bytes, wanted: Sequence[Wanted]) -> Runner:
    """The runner leaves out the tensors that it has declined."""
    model = package().load_from_string(content)
    if _has_external_data(model):
        raise ValidationError("it has data in other files; save the model with save_as_external_data=False")
    sessions = _Sessions(model, wanted)
    declined = {each.number for each in set(wanted).difference(sessions.found)}
    version = f"onnxruntime {import_module('onnxruntime').__version__}"
    return Runner(sessions.invoke, declined, version, sessions.run_plain, sessions.remarks)
