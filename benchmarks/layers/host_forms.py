"""What the less usual forms of a layer cost on this machine, in interleaved wall time on one thread."""

import os
from collections.abc import Callable
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import qstage
from benchmarks.goals import judged
from qstage._cli.timing import interleave, table

Run = Callable[[], object]
rng = np.random.default_rng(0)


def draw(*shape: int, dtype: str = "int8") -> np.ndarray:
    return rng.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def convolution(size: int, inputs: int, outputs: int, kernel: int, groups: int = 1, dtype: str = "int8") -> Run:
    """As a .tflite file has it: with a bias and a scale for each channel."""
    wide = dtype == "int16"
    scales = np.geomspace(2e-4, 2e-3, outputs)
    stage = qstage.from_scales(1, scales, 1, like="tflite-micro", dtype=dtype, acc_dtype="int64" if wide else "int32")
    weight, bias = draw(outputs, kernel, kernel, inputs // groups), draw(outputs, dtype="int16")
    layer = qstage.Conv2d(weight, stage, bias=bias, padding="same", groups=groups)
    x = draw(1, size, size, inputs, dtype=dtype)
    return partial(layer, x, out=layer(x))


def one_shot() -> tuple[Run, Run]:
    a, b = draw(1, 4096), draw(4096, 4096)
    return partial(qstage.matmul, a, b), partial(qstage.Linear(b.T), a)


def batched() -> tuple[Run, Run]:
    a, b = draw(96, 32, 32), draw(96, 32, 32)
    return partial(qstage.matmul, a, b), lambda: (a.astype(np.float32) @ b.astype(np.float32)).astype(np.int32)


def dynamic() -> tuple[Run, Run]:
    layer, x = qstage.Linear(draw(768, 768), qstage.Dequantize(scale=np.full(768, 0.01))), draw(128, 768)
    return partial(layer, x, input_zero_point=draw(128), input_scale=np.full(128, 0.1)), partial(layer, x)


def main() -> None:
    depthwise = convolution(56, 64, 64, 3, 64)
    cases: list[tuple[str, tuple[Run, Run], tuple[float, ...]]] = [
        ("One-shot 1x4096x4096, over a packed call", one_shot(), (10, 4)),
        ("96 products of 32x32x32, over NumPy's float32 with its casts", batched(), (1, 0.4)),
        ("3x3 on 56x56x64 in groups of 2, over depthwise", (convolution(56, 64, 64, 3, 32), depthwise), (4, 2.5)),
        ("3x3 on 448x448x1, over that depthwise layer", (convolution(448, 1, 1, 3), depthwise), (4, 1.5)),
        ("A zero point and a scale per row at 128x768x768, over none", dynamic(), ()),
    ]
    for title, shape in {
        "3x3 on 28x28x64": (28, 64, 64, 3),
        "1x1 at 256x255x253": (16, 253, 255, 1),
        "1x1 on 56x56x32": (56, 32, 32, 1),
        "depthwise 3x3 on 56x56x64": (56, 64, 64, 3, 64),
    }.items():
        cases.append(
            (f"16x8 {title}, over int8", (convolution(*shape, dtype="int16"), convolution(*shape)), (2.5, 1.5))
        )
    rows = []
    for title, (ours, base), goals in cases:
        times = interleave({"ours": ours, "base": base}, rounds=31)
        rows.append([title, f"{times['ours'] * 1e6:.0f}", *judged(times["ours"] / times["base"], *goals)])
    print(f"Time over a baseline's on {qstage.backends()[0]}, measured")
    print(table(["case", "microseconds", "ratio", "must", "aim", "reached"], rows))


if __name__ == "__main__":
    main()
