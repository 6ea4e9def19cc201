"""Treats ADD, MUL, MEAN and BATCH_MATMUL as what they are inside: an accumulator and a stage.

The faults of a layer's stage then apply to them too, and so does an accumulator that is too narrow.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.values import Array
from .._models.operator import stage_for
from .._operators import add, mean, mul
from .._operators.fixed_point import centered, fixed_point_stage, rescale, round_away
from .._stage.stages import FixedPointScale
from .evidence import Evidence, Finding, ScaleStage, as_rule
from .guesses import omissions, truncations
from .variants import Subject, Variant, narrow_sums


def _sums_and_stage(subject: Subject) -> tuple[Array, ScaleStage] | None:
    """Give the accumulators and the stage of the reference kernel, if the operator has them."""
    node, operator = subject.node, subject.case.operator
    if operator._acc_dtype:
        return operator._accumulate(subject.case.inputs), stage_for(operator, node.target)
    if not node.output.scale:
        return None
    if isinstance(node.op, add.Add) and node.output.dtype.itemsize == 1:
        sums = subject.by_sample(lambda *arrays: np.add(*add._terms(node, arrays, rescale)))
        return sums, add._output_stage(node, "double")
    if isinstance(node.op, mul.Mul):
        return subject.by_sample(partial(mul._product, node)), mul._stage(node, "double")
    if isinstance(node.op, mean.Mean):
        return subject.by_sample(lambda x: centered(x, node.input).sum(node.op.axes)), mean._stage(node)
    return None


def _means_in_two_steps(subject: Subject, sums: Array, stage: ScaleStage) -> Iterator[Variant]:
    """Guess that MEAN divides and rescales separately, or that it adds up the stored values in too few bits."""
    x, y, cells = subject.node.input, subject.node.output, subject.node.op.cells(subject.node.input)
    for finding, narrow in narrow_sums(sums.astype(np.int64) + cells * x.zero_point):
        yield Variant(finding, partial(as_rule(stage), (narrow - cells * x.zero_point).astype(sums.dtype)))

    def rescaled(steps: Array) -> Array:
        wide = fixed_point_stage("double", x.scale / y.scale, y, y.range)
        return rescale(steps.astype(np.int64), wide.multiplier, wide.right_shift)  # type: ignore[arg-type]

    def stored(steps: Array) -> Array:
        return np.asarray(np.clip(steps + y.zero_point, *y.range))

    for cause, what, compute in (
        ("rounding", "rescales the sum, and then divides it", lambda: stored(round_away(rescaled(sums) / cells))),
        ("rounding", "rounds the mean, and then rescales it", lambda: stored(rescaled(round_away(sums / cells)))),
        ("truncation", "truncates the mean, and then rescales it", lambda: stored(rescaled(np.trunc(sums / cells)))),
    ):
        yield Variant(Finding(cause, what, "divide and rescale in that order"), compute)


def staged_sums(subject: Subject) -> Iterator[Variant]:
    try:
        found = _sums_and_stage(subject)
    except (NotComputedError, ValidationError):  # the reference kernel may refuse what another kernel computes
        return
    if found is None:
        return
    seen, stage = subject.case.seen, found[1]
    evidence = Evidence(found[0].astype(stage.acc_dtype).reshape(seen.shape), seen, stage, None)
    sums = evidence.acc
    for rule in FixedPointScale._roundings if isinstance(stage, FixedPointScale) else ():
        finding = Finding("rounding", f"uses the rule {rule}", f"requantize with the rule {rule}")
        yield Variant(finding, lambda rule=rule: as_rule(stage._with(rounding=rule))(sums))  # type: ignore[misc]
    for finding, faulty_stage in chain(omissions(evidence), truncations(stage)):
        yield Variant(finding, partial(faulty_stage, sums))
    for finding, narrow in narrow_sums(sums.astype(np.int64)):
        yield Variant(finding, partial(as_rule(stage), narrow.astype(sums.dtype)))
    if isinstance(subject.node.op, mean.Mean):
        yield from _means_in_two_steps(subject, sums, stage)
