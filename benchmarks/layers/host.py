"""Layers on this machine beside ONNX Runtime and NumPy, in interleaved wall time on one thread."""

import os
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from onnx import helper

import qstage
from benchmarks.goals import judged
from benchmarks.peers.onnx_peer import bound_session
from qstage._cli.timing import interleave, table

SHAPES = [(257, 255, 253), (1, 1001, 1023), (3136, 17, 67)]
BACKENDS = qstage.backends()[:-1] or qstage.backends()  # without the portable one


def matmul_row(m: int, n: int, k: int) -> list[object]:
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 256, (m, k), np.uint8), rng.integers(0, 256, (k, n), np.uint8)
    constants = {
        "x_scale": np.float32(0.02), "x_zero": np.uint8(119),
        "b": b, "b_scale": np.float32(0.01), "b_zero": np.uint8(131),
        "y_scale": np.float32(0.4), "y_zero": np.uint8(100),
    }  # fmt: skip
    stage = qstage.from_scales(0.02, 0.01, 0.4, like="onnxruntime", zero_point=100, dtype="uint8")
    layer = partial(qstage.Linear, b.T, stage, input_zero_point=119, weight_zero_point=131)
    runs = {name: partial(layer(backend=name), a) for name in BACKENDS}
    nodes = [helper.make_node("QLinearMatMul", ["x", *constants], ["y"])]
    runs["onnx"] = bound_session(nodes, constants, a, runs[BACKENDS[0]]())
    runs |= {dtype: partial(np.matmul, a.astype(dtype), b.astype(dtype)) for dtype in ("int32", "float64")}
    times = interleave(runs, rounds=31)
    rates = (f"{m * n * k / time / 1e9:.1f}" for time in times.values())
    without_vnni = judged(times["onnx"] / times["avx512"], 1, 1.25)[::3] if "avx512" in times else ["", ""]
    return [f"{m}x{n}x{k}", *rates, *judged(times["onnx"] / times[BACKENDS[0]], 1, 1.25), *without_vnni]


if __name__ == "__main__":
    goals = ["must", "aim", "reached"]
    if "avx512-vnni" in BACKENDS:
        print("This CPU has VNNI, which ONNX Runtime may use. The avx512 and avx2 columns do not.")
    print("uint8 x uint8 with both zero points and the output stage, in GMAC/s, measured")
    header = ["M x N x K", *BACKENDS, "ONNX Runtime", "NumPy int32", "NumPy float64", "over ONNX Runtime", *goals]
    header += ["`avx512` over it", "reached"]
    print(table(header, (matmul_row(*shape) for shape in SHAPES)))
