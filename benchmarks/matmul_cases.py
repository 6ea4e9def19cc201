"""The int8 matrix product that is compared with XNNPACK."""

from typing import NamedTuple

import drivers
import numpy as np

import qstage

SCALE = 2.0**-11


class Case(NamedTuple):
    m: int
    n: int
    k: int
    backend: str


def contenders(case: Case, peers: list[str]) -> dict[str, drivers.Run]:
    rng = np.random.default_rng(0)
    x, weight = (rng.integers(-127, 128, (rows, case.k), np.int8) for rows in (case.m + 1, case.n))
    x = x[:-1]  # XNNPACK reads past the end
    bias, out = rng.integers(-(2**13), 2**13, case.n, np.int32), np.empty((case.m, case.n), np.int8)
    stage = qstage.from_scales(1, SCALE, 1, like="litert-builtin-arm64")  # the rule of this XNNPACK on NEON
    layer = qstage.Linear(weight, stage, bias=bias, backend=case.backend)
    runs = {"qstage": lambda: layer(x, out=out)}
    runs |= {peer: getattr(drivers, peer)(x, weight, bias, out, SCALE) for peer in peers}
    drivers.check(runs, out, qstage.reference.requantize(x.astype(np.int32) @ weight.T.astype(np.int32), stage, bias))
    return runs
