"""ADD."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import ceil, floor

import numpy as np

from .._base.values import INT32_MAX, Array
from .._graph.tensor import Tensor
from .._native import lib
from .._program.program import Program
from .._program.steps import Step, all_values, weighted_sum_step
from .._runtimes.runtime import CMSIS_NN_SINGLE, LITERT_REF, MICRO, ORT, XNNPACK
from .._stage.stages import FixedPointScale
from ..reference import requantize
from .bound import BoundNode
from .broadcast import Binary, broadcast_steps, combine_steps
from .fixed_point import centered, fixed_point_stage, multiplier_of, rescale, rescale_once
from .kernels import Kernel, describes, factor_parameters, pair_parameters, stage_parameters
from .registry import arithmetic, steps_of

_HEADROOM = 20  # bits


@dataclass(frozen=True)
class Add(Binary):
    ON_INTEGERS = np.add
    may_shift: bool = False  # the file's pot_scale_int16. The int16 arithmetic is in sub.py
    swaps: bool = False  # ONNX Runtime takes the second input first, because of how the two broadcast


def _common_scale(node: BoundNode[Add]) -> float:
    return 2 * max(tensor.scale for tensor in node.inputs)


def _input_factor(node: BoundNode[Add], x: Tensor) -> tuple[int, int]:
    return multiplier_of(x.scale / _common_scale(node))


def _output_stage(node: BoundNode[Add], rule: str) -> FixedPointScale:
    return fixed_point_stage(rule, _common_scale(node) / (2**_HEADROOM * node.output.scale), node.output, node.clamp)


def _terms(node: BoundNode[Add], arrays: Sequence[Array], rescaler: Callable[[Array, int, int], Array]) -> list[Array]:
    return [
        rescaler(centered(x, tensor) << _HEADROOM, *_input_factor(node, tensor))
        for x, tensor in zip(arrays, node.inputs, strict=True)
    ]


def _rescaled_sum_steps(node: BoundNode[Add]) -> list[Step]:
    a, b = sorted(node.inputs, key=lambda tensor: tensor.scale)  # so that b only has to be halved
    multiplier, shift = _input_factor(node, a)
    stage = _output_stage(node, "double")
    return combine_steps([a, b], node.output, lib.QS_RESCALED_SUM, stage, multiplier=multiplier, shift=shift)


@arithmetic(Add, {MICRO: "int8", LITERT_REF: "int8 uint8"}, _rescaled_sum_steps)
def rescaled_sum(node: BoundNode[Add], *arrays: Array) -> Array:
    """Rescale both inputs to twice the larger input scale, with 20 more bits. Add them, and requantize the sum."""
    a, b = _terms(node, arrays, rescale)
    return requantize(a + b, _output_stage(node, "double"))


@arithmetic(Add, {CMSIS_NN_SINGLE: "int8"})
def rescaled_sum_with_single_rounding(node: BoundNode[Add], *arrays: Array) -> Array:
    a, b = _terms(node, arrays, rescale_once)
    return requantize(a + b, _output_stage(node, "single"))


@arithmetic(Add, {ORT: "float32"})
def float_sum(_node: BoundNode[Add], a: Array, b: Array) -> Array:
    return np.asarray(a + b)


def _kernel(rule: str, node: BoundNode[Add]) -> Kernel:
    a, b = (_input_factor(node, x) for x in node.inputs)
    inputs = pair_parameters(node) | factor_parameters("a", *a) | factor_parameters("b", *b)
    return Kernel("add", inputs | {"left_shift": _HEADROOM} | stage_parameters(_output_stage(node, rule)))


describes(rescaled_sum)(partial(_kernel, "double"))
describes(rescaled_sum_with_single_rounding)(partial(_kernel, "single"))


def _outputs_for_all_pairs(node: BoundNode[Add], steps: Callable[[BoundNode[Add]], list[Step]]) -> Array:
    a, b, y = (tensor.temporary((256, 256)) for tensor in (*node.inputs, node.output))
    program = Program(steps(replace(node, inputs=(a, b), outputs=(y,))), [a, b], [y], node.target.backend)
    return program(np.broadcast_arrays(all_values(a)[:, None], all_values(b)))[0].astype(np.int64)


def middle_of(node: BoundNode[Binary]) -> int:
    """Return what the weighted sum subtracts from each value, to compute uint8 as int8."""
    return node.output.range[0] + 128


def _weighted_sums(node: BoundNode[Add], outputs: Array) -> Iterator[dict[str, int]]:
    """Search for the fields of a qs_weighted_sum that give these outputs for all pairs of inputs."""
    (a, b), y = node.inputs, node.output
    middle = middle_of(node)
    x, outputs = all_values(a).astype(np.int64) - middle, outputs - middle
    low, high = (bound - middle for bound in node.clamp)
    ka, kb, shift = a.scale / y.scale, b.scale / y.scale, _fraction_bits(node)
    starts, above_low, below_high = outputs << shift, outputs > low, outputs < high
    for wa, wb in product(*({floor(k * 2**shift), ceil(k * 2**shift)} for k in (ka, kb))):
        sums = np.add.outer(x * wa, x * wb)
        # The addend must take each sum to the start of its output's step, and not to the start of the next.
        lacking = starts - sums
        addend = int(lacking.max(initial=-INT32_MAX, where=above_low))
        too_much = int(lacking.min(initial=INT32_MAX, where=below_high)) + (1 << shift)
        if addend < too_much and abs(sums + addend).max() <= INT32_MAX:
            yield {"a_weight": wa, "b_weight": wb, "addend": addend, "shift": shift, "low": low, "high": high}


def _fraction_bits(node: BoundNode[Add]) -> int:
    """Return the largest shift with which every sum fits int32, and each weight fits the step."""
    ratios = [x.scale / node.output.scale for x in node.inputs]
    terms = [abs(centered(all_values(x), x)).max() * ratio for x, ratio in zip(node.inputs, ratios, strict=True)]
    for_sums = 31 - ceil(sum(terms) + abs(node.output.zero_point - middle_of(node)) + 1).bit_length()
    for_weights = int(lib.QS_LARGEST_WEIGHT / max(ratios)).bit_length() - 1
    return min(for_sums, for_weights)


def _weighted_sum_steps(fields: dict[str, int], node: BoundNode[Add]) -> list[Step]:
    steps, full = broadcast_steps(node.inputs, node.output)
    return [*steps, weighted_sum_step(full, node.output, **fields)]


def as_weighted_sum(node: BoundNode[Add]) -> list[Step] | None:
    """Replace the ADD with clamp((a * wa + b * wb + addend) >> shift), if some integers make that exact.

    The back end's own loop must give the operator's byte for all 65,536 pairs of inputs.
    """
    if node.output.dtype.itemsize != 1 or _fraction_bits(node) < lib.QS_LEAST_SHIFT:
        return None
    if XNNPACK in node.target.runtime.families:  # its ADD is that step already, or depends on the tensors' shapes
        return None
    outputs = _outputs_for_all_pairs(node, steps_of)
    for fields in _weighted_sums(node, outputs):
        steps = partial(_weighted_sum_steps, fields)
        if np.array_equal(_outputs_for_all_pairs(node, steps), outputs):
            return steps(node)
    return None
