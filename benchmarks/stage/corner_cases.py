"""Every rule, type and layout of the output stage, each one step off the plain case."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import qstage
from benchmarks.peers import drivers

SCALE = 0.65 * 2**-9
Goals = tuple[float, float] | None  # (must, aim)


class Corner(NamedTuple):
    """The plain case is `double` with bias and one multiplier, contiguous, to uint8."""

    rule: str = "double"
    output: dict[str, Any] = {}  # noqa: RUF012
    scales: str = "one"  # or "per channel", or "one large": per channel, with one that shifts left
    layout: str = "contiguous"
    backend: str | None = None
    neon: Goals = None
    avx2: Goals = None


FLOAT32_LIKE, FLOAT64, OTHER_FORM = (2, 1.4), {"neon": (3.5, 2.5), "avx2": (3.5, 2)}, (2.2, 1.5)
WIDE = {"acc_dtype": "int64", "dtype": "int16"}
CORNERS = {
    "`double`: the plain case": Corner(),
    **{f"`{rule}`": Corner(rule) for rule in ("floor", "away", "double_up", "single", "floor_up", "scale16", "f32")},
    **{f"`{rule}`": Corner(rule, neon=FLOAT32_LIKE, avx2=FLOAT32_LIKE) for rule in ("rndnu16", "f32_zp")},
    "`f32` with a float bias": Corner("f32", {"real_offset": 0.3}, neon=FLOAT32_LIKE, avx2=FLOAT32_LIKE),
    **{f"`{rule}`": Corner(rule, **FLOAT64) for rule in ("f64", "f64_zp", "f64_away")},
    "`Dequantize`": Corner("dequantize", neon=FLOAT32_LIKE),
    "To int8": Corner(output={"dtype": "int8"}),
    "To int16": Corner(output={"dtype": "int16"}, neon=OTHER_FORM),
    "64-bit accumulators, `scale16` to int16": Corner("scale16", WIDE),
    "64-bit accumulators, `f64_away` to int16": Corner("f64_away", WIDE),
    "The same, none within int32": Corner("f64_away", WIDE, layout="beyond int32"),
    "Per channel": Corner(scales="per channel"),
    "Per channel, one shifts left": Corner(scales="one large", neon=OTHER_FORM),
    "Transposed `acc`": Corner(layout="transposed", neon=(3, 2), avx2=(4, 2.5)),
    "NCHW view of NHWC data": Corner(layout="nchw view", neon=(3, 2), avx2=(4, 2.5)),
    "Each row reversed": Corner(layout="reversed", neon=(3, 2), avx2=(3, 2)),
    "Every other column": Corner(layout="every other", neon=(3, 2), avx2=(3, 2)),
    "Every third column": Corner(layout="every third"),
    "Rows of 7 with gaps": Corner(layout="gaps", neon=(3, 2), avx2=(3, 2)),
    "int64 `acc` that fits int32": Corner(layout="int64", avx2=(4.5, 3)),
    "The `portable` back end": Corner(backend="portable", avx2=(7, 4)),
}


class Case(NamedTuple):
    title: str
    rows: int
    width: int
    backend: str | None = None


def stage_of(corner: Corner, channels: int) -> Any:
    if corner.rule == "dequantize":
        return qstage.Dequantize(scale=SCALE, real_bias=0.3)
    if corner.rule in ("floor", "away"):
        return qstage.IntegerScale(offset=70000, multiplier=3, right_shift=11, rounding=corner.rule)
    scales = np.geomspace(SCALE / 4, SCALE, channels) if corner.scales != "one" else np.array([SCALE])
    if corner.scales == "one large":
        scales[0] = 1.5
    output = {"zero_point": 100, "rounding": corner.rule, **corner.output}
    if corner.rule in qstage.FloatScale._roundings:
        return qstage.FloatScale(scale=scales, **output)
    m, s = qstage.quantize_multiplier(scales)
    return qstage.FixedPointScale(multiplier=m, right_shift=s, **output)


def accumulators(layout: str, rows: int, width: int, dtype: str) -> np.ndarray:
    """About `rows` by `width` of them. Axis 1 has the channels."""

    def draw(*shape: int) -> np.ndarray:
        return np.random.default_rng(0).integers(-(2**17), 2**17, shape).astype(dtype)

    layouts: dict[str, Callable[[], np.ndarray]] = {
        "contiguous": lambda: draw(rows, width),
        "beyond int32": lambda: draw(rows, width) + 2**33,
        "transposed": lambda: draw(width, rows).T,
        "nchw view": lambda: draw(1, rows * width // (64 * 25), 25, 64).transpose(0, 3, 1, 2),
        "reversed": lambda: draw(rows, width)[:, ::-1],
        "every other": lambda: draw(rows, 2 * width)[:, ::2],
        "every third": lambda: draw(rows, 3 * width)[:, ::3],
        "gaps": lambda: draw(rows * width // 7, 10)[:, :7],
        "int64": lambda: draw(rows, width).astype(np.int64),
    }
    return layouts[layout]()


def contenders(case: Case, _peers: object = None) -> dict[str, drivers.Run]:
    corner = CORNERS[case.title]
    acc_dtype = corner.output.get("acc_dtype", "int32")
    acc = accumulators(corner.layout, case.rows, case.width, acc_dtype)
    bias = np.random.default_rng(1).integers(-(2**13), 2**13, acc.shape[1]).astype(acc_dtype)
    stage = stage_of(corner, len(bias))
    out, backend = np.empty(acc.shape, stage.dtype), corner.backend or case.backend
    if acc.dtype == stage.acc_dtype:
        run = qstage.configure(acc, bias, out, stage, axis=1, backend=backend).run
    else:
        run = partial(qstage.requantize, acc, stage, bias, axis=1, out=out, backend=backend)
    drivers.check({case.title: run}, out, qstage.reference.requantize(acc, stage, bias, axis=1))
    return {"qstage": run}
