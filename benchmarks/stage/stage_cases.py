"""The output-stage workloads that are compared with ACL and gemmlowp, modelled or timed."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

import qstage
from benchmarks.peers import drivers

ELEMENTS = 32_000
MULTIPLIER = 1395864371
CLAMPS = {"": None, "clamp": (20, 230)}
ACL_53, ACL_24 = "ACL 53.2", "ACL 24.11"
PEERS = {ACL_53: partial(drivers.acl, "53"), ACL_24: partial(drivers.acl, "24.11"), "gemmlowp": drivers.gemmlowp}


class Case(NamedTuple):
    rule: str
    width: int
    shift: int = 9
    clamp: str = ""
    layout: str = ""  # "strided", "per channel" or "channels first", where `width` is H * W

    @property
    def shape(self) -> tuple[int, int]:
        return -(-ELEMENTS // self.width), self.width

    @property
    def per_channel(self) -> bool:
        return "channel" in self.layout


def stage_of(case: Case, channels: int) -> Any:
    if case.rule == "floor":
        return qstage.IntegerScale(offset=70000, multiplier=3, right_shift=case.shift, clamp=CLAMPS[case.clamp])
    if case.rule == "floor_up" and not case.per_channel:
        return qstage.FixedPointScale(
            multiplier=MULTIPLIER, right_shift=case.shift, zero_point=-5, rounding=case.rule, dtype="int8"
        )
    if not case.per_channel:
        return qstage.FixedPointScale(
            multiplier=MULTIPLIER, right_shift=case.shift, zero_point=100, clamp=CLAMPS[case.clamp]
        )
    scales = np.geomspace(2e-4, 2e-3, channels)
    if case.rule == "f32":
        return qstage.FloatScale(scale=scales, zero_point=-5, dtype="int8")
    m, s = qstage.quantize_multiplier(scales)
    return qstage.FixedPointScale(multiplier=m, right_shift=s, zero_point=-5, rounding=case.rule, dtype="int8")


def contenders(case: Case, peers: list[str]) -> dict[str, drivers.Run]:
    """qstage and the named peers, bound to the same arrays, once each has given the reference's bytes."""
    rng = np.random.default_rng(0)
    rows, width = case.shape
    gap, axis = 3 * (case.layout == "strided"), 0 if case.layout == "channels first" else 1
    acc = rng.integers(-(2**17), 2**17, (rows, width + gap), np.int32)[:, :width]
    bias = rng.integers(-(2**13), 2**13, case.shape[axis], np.int32)
    stage = stage_of(case, len(bias))
    out = np.empty((rows, width + gap), stage.dtype)[:, :width]
    runs = {"qstage": qstage.configure(acc, bias, out, stage, axis=axis).run}  # this keeps the arrays alive
    runs |= {peer: PEERS[peer](acc, bias, out, stage) for peer in peers}
    drivers.check(runs, out, qstage.reference.requantize(acc, stage, bias, axis=axis))
    return runs
