"""The operators that keep state in variable tensors."""

from typing import Any

from ...._base.errors import NotComputedError
from ...._operators.lstm import Lstm
from ...._operators.svdf import Svdf
from ..operands import FileNode, Kind

_RELU_CODE, _TANH_CODE = 1, 4  # in the schema's ActivationFunctionType
_LSTM_INTERMEDIATES = 5
_GATES = "input", "forget", "cell", "output"


def _for_each_gate(operand: str) -> str:
    """Name an operand of each gate. The input gate's is missing in the variant CIFG."""
    return " ".join(f"{gate}_{operand}{'?' if gate == 'input' else ''}" for gate in _GATES)


_LSTM_OPERANDS = (
    f"x {_for_each_gate('weights')} {_for_each_gate('recurrent_weights')} "
    f"input_peephole? forget_peephole? output_peephole? {_for_each_gate('bias')} projection_weights? projection_bias? "
    "$hidden $cell input_norm? forget_norm? cell_norm? output_norm?"
)
# A word in the names of the operands that only a variant has, and the name of the variant.
_LSTM_VARIANTS = {"peephole": "peepholes", "projection": "a projection", "norm": "layer normalization"}


def _svdf(node: FileNode) -> tuple[Any, ...]:
    return node.options.Rank(), node.options.FusedActivationFunction() == _RELU_CODE


def _lstm(node: FileNode) -> tuple[Any, ...]:
    variants = [name for word, name in _LSTM_VARIANTS.items() if any(word in operand for operand in node.operands)]
    if not {"input_weights", "input_recurrent_weights", "input_bias"}.issubset(node.operands):
        variants.append("no input gate (CIFG)")
    if node.options.DiagonalRecurrentTensors():
        variants.append("diagonal recurrent weights")
    if variants:
        raise NotComputedError(f"it has {' and '.join(variants)}; qstage computes only the plain LSTM with four gates")
    hidden = node.intermediates[-1] if len(node.intermediates) == _LSTM_INTERMEDIATES else None
    has_tanh = node.options.FusedActivationFunction() == _TANH_CODE
    return node.options.TimeMajor(), node.options.CellClip(), has_tanh, hidden, node.listed_inputs


KINDS = {
    "SVDF": Kind(Svdf, "x feature_weights time_weights bias? $state", "SVDFOptions", _svdf),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Kind(Lstm, _LSTM_OPERANDS, "UnidirectionalSequenceLSTMOptions", _lstm),
}
