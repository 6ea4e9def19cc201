"""Recovers an operator's wrong output from its CRC-32, by computing the CRC that each listed fault would give."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import cast

import numpy as np

from .._base.errors import NotComputedError, ValidationError
from .._base.float_state import round_to_nearest
from .._base.values import Array
from .._layers.conv import Conv2d
from .._vectors.arrangements import rearranged
from .._vectors.crc import crcs_of
from .case import Case, whole_models
from .evidence import Evidence, ScaleStage
from .guesses import omissions, short_multipliers, truncations
from .layer_faults import Layer, _input_zero_points, _wrong_paddings
from .operator_faults import _METHODS, Faults
from .other_rules import all_pairs, other_rules
from .variants import Subject

Candidate = Callable[[], Array | None]


def _of_layer(faults: Faults, layer: Layer, case: Case) -> Iterator[Candidate]:
    x, stage = case.operator._layer_input(case.inputs[0]), cast("ScaleStage", layer.stage)
    evidence = Evidence(layer.accumulate(x).astype(stage.acc_dtype, copy=False), case.expected, stage, layer.bias)
    search, like = faults.layer_search, faults.model.target.like
    pairs = chain(search.found_runtimes, all_pairs(like, whole_models(faults.model.graph.format)))
    rules = other_rules(partial(search.stage_under, case.operator), like, search.advice, pairs)
    for _, rule in chain(rules, omissions(evidence), truncations(stage), short_multipliers(stage)):
        yield partial(rule, evidence.acc)
    for _, output in chain(
        _input_zero_points(layer, x), _wrong_paddings(layer, x) if isinstance(layer, Conv2d) else ()
    ):
        yield output.view


def _candidates(faults: Faults, case: Case) -> Iterator[Candidate]:
    operator = case.operator
    for output in rearranged(case.expected, operator.results[case.position]):
        yield output.view
    for like in whole_models(faults.model.graph.format):
        yield partial(faults.rerun, like, None, case)
    if operator.layer and case.inputs:
        yield from _of_layer(faults, operator.layer, case)
    elif operator.node.inputs and len(operator.results) == 1:
        subject = Subject(case, faults.samples)
        yield from (variant.compute for method in _METHODS for variant in method(subject))


@round_to_nearest()
def output_with(crcs: list[int], faults: Faults, case: Case) -> Array | None:
    """Find the output of a listed fault that has these CRCs. A thousand tries match by chance once in 4 million."""
    for compute in _candidates(faults, case):
        with suppress(NotComputedError, ValidationError), np.errstate(all="ignore"):
            output = compute()
            if output is not None and output.size == case.expected.size:
                output = output.astype(case.expected.dtype).reshape(case.expected.shape)
                if crcs_of(output, len(crcs), case.result) == crcs:
                    return output
    return None
