"""Compares each operator's output with an installed runtime's. Both compute it from the same input."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from .._base.errors import ValidationError
from .._base.file_format import Format
from .._base.tally import Tally
from .._base.values import Array
from .._formats.tflite.edit import with_first_operators
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute_all
from .._models.noise import AMPLITUDES, noise_inputs
from .._models.operator import Operator
from .candidates import CandidateRuntimes
from .child import in_child, interpreter_of
from .host import differing_on_this_cpu
from .onnx_runtime import Wanted

_FEWEST_FRAMES = 32
_NO_SUCH_OUTPUT = "the runtime has no tensor for its output, so it is checked only through the next operator"


def fewest_runs(model: CompiledModel) -> int:
    """A model with state needs many frames before all of its state comes from inputs."""
    return _FEWEST_FRAMES if model.states else 1


class Verdict(NamedTuple):
    version: str  # of the runtime's package
    runs: int
    tallies: dict[Operator, Tally]
    unchecked: dict[Operator, str]  # with the reason
    matching: list[str]  # the runtimes that match in every layer
    others: list[str]  # the matching runtimes whose arithmetic differs from the chosen runtime's
    remarks: list[str]  # from the runtime's side


def _as_tensor(array: Array, tensor: Tensor) -> Array:
    if (array.size, array.dtype) != (tensor.size, tensor.dtype):
        raise ValidationError(
            f"tensor {tensor.index} is {array.dtype} {array.shape} in the runtime; "
            f"it must be {tensor.dtype} {tensor.in_file_order.shape}, as in the model file"
        )
    return tensor.from_file_order(array).reshape(tensor.shape)


def _checked(model: CompiledModel, unchecked: dict[Operator, str]) -> list[Operator]:
    operators = [each for each in model.operators if each not in unchecked and each.results]
    if not operators:
        first = "".join(f": {each}: {reason}" for each, reason in islice(unchecked.items(), 1))
        raise ValidationError(f"no operator can be checked{first}")
    return operators


def _check_model_inputs(model: CompiledModel) -> None:
    for tensor in model.inputs:
        if not tensor.size:
            raise ValidationError(f"input tensor {tensor.index} has shape {tensor.shape}; it must not be empty")
        tensor.check_size()


def _tensors_to_watch(model: CompiledModel, compared: Sequence[Tensor]) -> list[Tensor]:
    """List the tensors that the runtime must return, each once. The model's inputs are already known."""
    return [
        tensor
        for tensor in dict.fromkeys([*compared, *model.outputs])
        if tensor not in model.inputs and not tensor.is_state
    ]


def total_elements(model: CompiledModel) -> int:
    tensors = {tensor for each in model.operators for tensor in (*each.node.inputs, *each.outputs) if tensor}
    return sum(tensor.size for tensor in tensors)


def _without_known_state(model: CompiledModel) -> list[Operator]:
    """List all operators that use state, if one that qstage does not compute may change it."""

    def may_use_state(operator: Operator) -> bool:
        tensors = *operator.inputs, *operator.results
        return not operator.results or any(tensor.is_state or tensor.dtype == object for tensor in tensors)

    users = list(filter(may_use_state, model.operators))
    return users if any(each.refusal for each in users) else []


def _compare_frame(theirs: dict[Tensor, Array], tallies: dict[Operator, Tally], candidates: CandidateRuntimes) -> None:
    """Compute each operator from the runtime's inputs to it. Where it hides a tensor, add ours to `theirs`."""
    for operator, tally in tallies.items():
        operands = [theirs[tensor] for tensor in operator.inputs]
        for tensor, ours in zip(operator.results, recompute_all(operator, operands), strict=True):
            if tensor.is_state or tensor not in theirs:
                theirs[tensor] = ours
            else:
                tally.add(ours, theirs[tensor])
        if operands and tally.outputs:
            candidates.rule_out(operator, operands[0], theirs[operator.output])


def _request(model: CompiledModel, watched: Sequence[Tensor]) -> tuple[bytes, list[int] | list[Wanted]]:
    """Give the file that the runtime runs, and what it knows these tensors by."""
    if model.graph.format is Format.ONNX:  # it is not cut, since that would change what is fused
        kinds = {tensor: each.kind for each in model.operators if not each.refusal for tensor in each.outputs}
        return model.content, [Wanted(each.index, each.name, kinds.get(each)) for each in watched]
    content = with_first_operators(model.content, model.until) if model.until else model.content
    return content, [tensor.index for tensor in watched]


def _left_by_xnnpack(model: CompiledModel, declined: set[int]) -> dict[Operator, str]:
    has_only_layers = not model.target.runtime.families
    return {
        each: "XNNPACK does not run it, so LiteRT uses its built-in kernels"
        for each in model.operators
        if has_only_layers and any(tensor.index in declined for tensor in each.outputs)
    }


def _without_known_input(
    model: CompiledModel, lacking: set[int], unchecked: dict[Operator, str]
) -> dict[Operator, str]:
    """List the operators that read a tensor which the runtime lacks, and which qstage cannot supply either."""
    unknown: set[Tensor] = set()
    found = {}
    for operator in model.operators:
        if unknown.intersection(operator.inputs):
            found[operator] = "ONNX Runtime's optimizer removes its input"
        if operator in found or operator in unchecked:
            unknown.update(tensor for tensor in operator.outputs if tensor.index in lacking)
    return found


def _enough_runs(done: int, tallies: Iterable[Tally], candidates: CandidateRuntimes) -> bool:
    """Tell whether more random inputs would add nothing to the report."""
    if done < len(AMPLITUDES):  # each amplitude runs at least once
        return False
    if any(tally.mismatches for tally in tallies):  # the chosen runtime is wrong: find the arithmetic that is right
        return candidates.agree()
    return not candidates.others()  # the chosen runtime matches: rule out every other arithmetic


def check(
    model: CompiledModel, runs: int, given: Sequence[Sequence[Array]] | None, started: Callable[[int], None]
) -> Verdict:
    """Compare the operators on at most `runs` inputs: the `given` ones, or random ones until there are enough.

    The inputs are consecutive frames of one session.
    """
    interpreter_of(model.target.like, model.graph.format)  # refuses such a runtime before any operator is blamed
    unchecked = dict.fromkeys(_without_known_state(model), "qstage does not compute all that changes the model's state")
    unchecked |= {each: each.refusal for each in model.operators if each.refusal}
    unchecked |= differing_on_this_cpu(model.operators, model.target)
    compared = dict.fromkeys(tensor for each in _checked(model, unchecked) for tensor in (*each.inputs, *each.outputs))
    watched = _tensors_to_watch(model, list(compared))
    _check_model_inputs(model)

    with in_child(model.target.like, *_request(model, watched), total_elements(model)) as runner:
        if model.graph.format is Format.ONNX:
            left = _without_known_input(model, runner.declined, unchecked)
            watched = [tensor for tensor in watched if tensor.index not in runner.declined]
        else:
            left = _left_by_xnnpack(model, runner.declined)
        unchecked |= {each: reason for each, reason in left.items() if each not in unchecked}
        tallies = {each: Tally() for each in _checked(model, unchecked)}
        candidates, done = CandidateRuntimes(list(tallies)), 0
        held = {state.before: state.first for state in model.states}
        for done, inputs in enumerate(islice(given or noise_inputs(model.file_inputs), runs), 1):
            started(done)
            arrays = zip([*model.inputs, *watched], [*inputs, *runner.invoke(inputs)], strict=True)
            theirs = held | {tensor: _as_tensor(array, tensor) for tensor, array in arrays if tensor in compared}
            _compare_frame(theirs, tallies, candidates)
            held = {state.before: theirs.get(state.after, state.first) for state in model.states}
            if not given and done >= fewest_runs(model) and _enough_runs(done, tallies.values(), candidates):
                break
        remarks = runner.remarks()
    unchecked |= {each: _NO_SUCH_OUTPUT for each, tally in tallies.items() if each.outputs and not tally.outputs}
    _checked(model, unchecked)
    with_outputs = {operator: tally for operator, tally in tallies.items() if tally.outputs}
    matching = list(candidates.remaining)
    return Verdict(runner.version, done, with_outputs, unchecked, matching, candidates.others(), remarks)
