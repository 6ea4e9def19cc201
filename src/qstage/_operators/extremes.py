"""MAXIMUM and MINIMUM. Both compare the stored values, whatever their scales are."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._base.values import Array
from .._native import lib
from .._runtimes.runtime import BUILTIN, LITERT_REF, MICRO
from .bound import BoundNode
from .broadcast import Binary, pair_steps
from .registry import arithmetic

_TYPES = {MICRO: "int8 int16", LITERT_REF: "int8 uint8 int16", BUILTIN: "int8 uint8 int16"}


@dataclass(frozen=True)
class Maximum(Binary):
    RESCALES = False
    ON_INTEGERS = np.maximum


@dataclass(frozen=True)
class Minimum(Binary):
    RESCALES = False
    ON_INTEGERS = np.minimum


@arithmetic(Maximum, _TYPES, partial(pair_steps, form=lib.QS_PAIR_LARGER))
def larger(_node: BoundNode[Maximum], a: Array, b: Array) -> Array:
    return np.asarray(np.maximum(a, b))


@arithmetic(Minimum, _TYPES, partial(pair_steps, form=lib.QS_PAIR_SMALLER))
def smaller(_node: BoundNode[Minimum], a: Array, b: Array) -> Array:
    return np.asarray(np.minimum(a, b))
