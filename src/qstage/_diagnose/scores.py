"""Measures how far each runtime's output is from the observed output."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from .._base.errors import ValidationError
from .._base.values import Array
from .._stage.stages import RoundingStage


class Match(NamedTuple):
    """Counts the differences between one runtime's output and the observed output."""

    like: str
    mismatches: int
    max_error: int


Match.__module__ = "qstage"


class Score(NamedTuple):
    """A match, and what gave it."""

    match: Match
    stages: list[RoundingStage]  # all of its stages that give these bytes
    ops: list[str]  # the operators that have them; empty if all do

    @property
    def distance(self) -> tuple[int, int]:
        return self.match.mismatches, self.match.max_error


def stages_by_name(
    build: Callable[[str, str], RoundingStage], ops_by_name: Mapping[str, Iterable[str]]
) -> dict[str, dict[str, RoundingStage]]:
    """Call `build(like, op)` for each runtime that supports the layer. If none does, raise the first error."""
    stages: dict[str, dict[str, RoundingStage]] = {}
    refusals = []
    for like, ops in ops_by_name.items():
        for op in ops:
            try:
                stage = build(like, op)
            except ValidationError as refusal:
                refusals.append(refusal)
            else:
                stages.setdefault(like, {})[op] = stage
    if not stages:
        raise refusals[0]
    return stages


def _compare(predicted: Array, seen: Array) -> tuple[int, int, bytes]:
    errors = np.abs(predicted.astype(np.int32) - seen)
    return int(np.count_nonzero(errors)), int(errors.max(initial=0)), hashlib.sha256(predicted.tobytes()).digest()


def group_scores(
    stages: dict[str, dict[str, RoundingStage]], predict: Callable[[RoundingStage], Array], seen: Array
) -> list[list[Score]]:
    """Score each runtime with its best op. Group those that predict the same output, the closest group first."""
    distinct = {stage for by_op in stages.values() for stage in by_op.values()}
    results = {stage: _compare(predict(stage), seen) for stage in distinct}
    groups: dict[bytes, list[Score]] = {}
    for like, by_op in stages.items():
        best = min((results[stage] for stage in by_op.values()), key=lambda result: result[:2])
        tied = {op: stage for op, stage in by_op.items() if results[stage] == best}
        mismatches, max_error, digest = best
        score = Score(Match(like, mismatches, max_error), list(tied.values()), [] if tied == by_op else list(tied))
        groups.setdefault(digest, []).append(score)
    return sorted(groups.values(), key=lambda group: group[0].distance)
