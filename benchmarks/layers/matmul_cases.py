"""The int8 matrix product that is compared with ACL and XNNPACK."""

from typing import NamedTuple

import numpy as np

import qstage
from benchmarks.peers import drivers

SCALE = 2.0**-11
STAGE = qstage.from_scales(1, SCALE, 1, like="litert-builtin-arm64")
# Each peer, with the stage that it computes at that scale.
PEERS = {
    "ACL 53.2": (
        drivers.acl_product,
        qstage.FixedPointScale(multiplier=2**30, right_shift=10, rounding="floor_up", dtype="int8"),
    ),
    "XNNPACK 2024-11": (drivers.xnnpack, qstage.FloatScale(scale=SCALE, dtype="int8")),
}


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
    acc = x.astype(np.int32) @ weight.T.astype(np.int32)
    layer = qstage.Linear(weight, STAGE, bias=bias, backend=case.backend)
    runs = {"qstage": lambda _keep_alive=(weight, bias): layer(x, out=out)}
    drivers.check(runs, out, qstage.reference.requantize(acc, STAGE, bias))
    for peer in peers:
        bind, stage = PEERS[peer]
        runs[peer] = bind(x, weight, bias, out, stage)
        drivers.check({peer: runs[peer]}, out, qstage.reference.requantize(acc, stage, bias))
    return runs
