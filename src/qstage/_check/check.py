"""Holds each operator of a model to an installed runtime, from that runtime's own input to it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .._graph.tensor import Tensor
from .._models.compiled import CompiledModel, recompute
from .._models.operator import Operator
from .child import in_child
from .names import Names

# Fractions of a type's range. Full noise saturates many layers, and a saturated output shows no rounding.
AMPLITUDES = (1, 1 / 2, 1 / 8, 1 / 32)


@dataclass
class Tally:
    outputs: int = 0
    mismatches: int = 0
    max_error: float = 0

    def add(self, ours: Array, theirs: Array) -> None:
        wrong = ours != theirs
        self.outputs += wrong.size
        self.mismatches += int(wrong.sum())
        self.max_error = float(abs(ours[wrong].astype(np.float64) - theirs[wrong]).max(initial=self.max_error))


class Verdict(NamedTuple):
    version: str  # of the runtime's package
    runs: int
    tallies: dict[Operator, Tally]
    unchecked: dict[Operator, str]  # with the reason
    matching: list[str]  # the names that gave every layer's bytes
    others: list[str]  # those of them with other arithmetic than the model's


def draw(rng: np.random.Generator, tensor: Tensor, amplitude: float) -> Array:
    """Noise about the zero point. An input that is not quantized may be an index or a flag, and gets zeros."""
    if tensor.dtype.kind == "f":
        return (4 * amplitude * rng.standard_normal(tensor.shape)).astype(tensor.dtype)
    if tensor.dtype.kind not in "iu" or tensor.dtype.itemsize > 2:
        return np.zeros(tensor.shape, tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    centre = min(max(tensor.zero_point, limits.min), limits.max)
    low, high = (round(centre + amplitude * (end - centre)) for end in (limits.min, limits.max))
    return rng.integers(low, high, tensor.shape, tensor.dtype, endpoint=True)


def _drawn(tensors: Sequence[Tensor]) -> Iterator[list[Array]]:
    rng = np.random.default_rng(0)
    for amplitude in cycle(AMPLITUDES):
        yield [draw(rng, tensor, amplitude) for tensor in tensors]


def _as_tensor(array: Array, tensor: Tensor) -> Array:
    if (array.size, array.dtype) != (tensor.size, tensor.dtype):
        stated = f"{tensor.dtype} {tensor.shape}"
        raise ValidationError(f"the runtime makes tensor {tensor.index} {array.dtype} {array.shape}, the file {stated}")
    return array.reshape(tensor.shape)


def _checked(model: CompiledModel, unchecked: dict[Operator, str]) -> list[Operator]:
    operators = [each for each in model.operators if each not in unchecked]
    if not operators:
        first = "".join(f": {each}: {reason}" for each, reason in islice(unchecked.items(), 1))
        raise ValidationError(f"no operator can be checked{first}")
    return operators


def check(
    model: CompiledModel, runs: int, given: Sequence[Sequence[Array]] | None, started: Callable[[int], None]
) -> Verdict:
    """On at most `runs` inputs: the `given` ones, or drawn ones until more could tell no names apart."""
    unchecked = {each: each.refusal for each in model.operators if each.refusal}
    ends = {tensor: None for each in _checked(model, unchecked) for tensor in (*each.inputs, each.output)}
    watched = [tensor for tensor in ends | dict.fromkeys(model.outputs) if tensor not in model.inputs]
    every = {tensor for each in model.operators for tensor in (*each.node.inputs, *each.outputs) if tensor}
    for tensor in model.inputs:
        if not tensor.size:
            raise ValidationError(f"its input {tensor.index} is empty")
        tensor.check_size()

    indices, elements = [tensor.index for tensor in watched], sum(tensor.size for tensor in every)
    with in_child(model.target.like, model.content, indices, elements) as runner:
        for each in model.operators:
            if each not in unchecked and each.output.index in runner.declined:
                unchecked[each] = "XNNPACK leaves it to other kernels"
        tallies = {each: Tally() for each in _checked(model, unchecked)}
        names, done = Names(list(tallies)), 0
        for done, inputs in enumerate(islice(given or _drawn(model.inputs), runs), 1):
            started(done)
            arrays = zip([*model.inputs, *watched], [*inputs, *runner.invoke(inputs)], strict=True)
            theirs = {tensor: _as_tensor(array, tensor) for tensor, array in arrays if tensor in ends}
            for operator, tally in tallies.items():
                operands, observed = [theirs[tensor] for tensor in operator.inputs], theirs[operator.output]
                tally.add(recompute(operator, operands), observed)
                if operands:
                    names.rule_out(operator, operands[0], observed)
            differs = any(tally.mismatches for tally in tallies.values())
            if not given and done >= len(AMPLITUDES) and (names.agree() if differs else not names.others()):
                break
    return Verdict(runner.version, done, tallies, unchecked, list(names.remaining), names.others())
