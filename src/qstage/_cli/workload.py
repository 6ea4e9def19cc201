"""The workload that `qstage bench` times: a stage with a bias, and the same formula in NumPy."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .. import reference
from .._base.backends import backends
from .._base.values import Array
from .._runtimes.scales import from_scales
from .._runtimes.table import TABLE
from .._stage.plan import configure
from .._stage.stages import FixedPointScale, RoundingStage
from .timing import interleave

MULTIPLIER, SHIFT, ZERO_POINT = 1395864371, 9, 100
STAGE = FixedPointScale(multiplier=MULTIPLIER, right_shift=SHIFT, zero_point=ZERO_POINT)


class MismatchError(Exception):
    """A back end or the NumPy formula gave a wrong output, so it must not be timed."""


def stage_like(like: str, op: str) -> RoundingStage:
    """Builds the runtime's stage for about the same scale as STAGE.

    The output is int8, or uint8 if the runtime has no int8.
    """
    dtype = "int8" if "int8" in TABLE[like].outputs() else "uint8"
    return from_scales(0.65, 2.0**-SHIFT, 1, like=like, op=op, zero_point=ZERO_POINT, dtype=dtype)


def inputs(rows: int, width: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    return rng.integers(-(2**17), 2**17, (rows, width), np.int32), rng.integers(-(2**13), 2**13, width, np.int32)


def in_numpy(acc: Array, bias: Array) -> Array:
    """Computes STAGE in plain NumPy with int64, as a user would write it."""
    h = ((acc + bias).astype(np.int64) * MULTIPLIER + 2**30) >> 31
    y: Array = ((h + 2 ** (SHIFT - 1) - (h < 0)) >> SHIFT) + ZERO_POINT
    return np.clip(y, 0, 255).astype(np.uint8)


def nanoseconds_per_element(stage: RoundingStage, rows: int, width: int) -> dict[str, float]:
    """Times each back end and NumPy, after it checks that their outputs match the reference."""
    acc, bias = inputs(rows, width)
    runs: dict[str, Callable[[], Array]] = {
        name: configure(acc, bias, None, stage, backend=name).run for name in backends()
    }
    runs["numpy"] = partial(in_numpy, acc, bias) if stage == STAGE else partial(reference.requantize, acc, stage, bias)
    expected = reference.requantize(acc, stage, bias)
    for name, run in runs.items():
        if not np.array_equal(run(), expected):
            raise MismatchError(
                f"the output of {name} differs from the reference at shape {acc.shape}; they must be equal"
            )
    return {name: seconds * 1e9 / acc.size for name, seconds in interleave(runs).items()}
