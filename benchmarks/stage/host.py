"""The output stage on this machine beside its peers, in interleaved wall time."""

import platform
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from onnx import TensorProto, helper

import qstage
from benchmarks.goals import judged
from benchmarks.peers import drivers
from benchmarks.peers.onnx_peer import bound_session
from benchmarks.stage.stage_cases import ACL_24, Case, contenders
from qstage._cli.timing import interleave, table
from qstage._cli.workload import STAGE, ZERO_POINT, in_numpy, inputs

SHAPES = [(13, 21), (3136, 17), (595, 799), (1083, 1921)]
LARGEST = 3117, 4159
SCALE = 2.0**-10  # the peers divide by its reciprocal, which gives the same bytes only at a power of two


def float_runs(acc: np.ndarray, bias: np.ndarray) -> dict[str, drivers.Run]:
    plan = qstage.configure(acc, bias, None, qstage.FloatScale(scale=SCALE, zero_point=ZERO_POINT))
    nodes = [
        helper.make_node("Add", ["x", "bias"], ["sum"]),
        helper.make_node("Cast", ["sum"], ["real"], to=TensorProto.FLOAT),
        helper.make_node("QuantizeLinear", ["real", "step", "zero"], ["y"]),
    ]
    constants = {"bias": bias, "step": np.float32(1 / SCALE), "zero": np.uint8(ZERO_POINT)}
    runs = {"f32": plan.run, "ONNX Runtime": bound_session(nodes, constants, acc, plan.run())}
    if find_spec("torch"):
        import torch

        warnings.filterwarnings("ignore", ".*quantize_per_tensor.*deprecated")
        torch.set_num_threads(1)
        x, b, real = torch.from_numpy(acc), torch.from_numpy(bias), torch.empty(acc.shape)
        runs["PyTorch"] = lambda: torch.quantize_per_tensor(
            torch.add(x, b, out=real), 1 / SCALE, ZERO_POINT, torch.quint8
        )
        np.testing.assert_array_equal(runs["PyTorch"]().int_repr(), plan.out)
    return runs


def against_peers() -> None:
    rows = []
    for shape in SHAPES:
        acc, bias = inputs(*shape)
        expected = in_numpy(acc, bias)
        out = np.empty_like(expected)
        fixed = {
            "run": qstage.configure(acc, bias, out, STAGE).run,
            "gemmlowp": drivers.gemmlowp(acc, bias, out, STAGE),
        }
        drivers.check(fixed, out, expected)
        runs = {**fixed, **float_runs(acc, bias), "NumPy": partial(in_numpy, acc, bias)}
        runs["requantize"] = partial(qstage.requantize, acc, STAGE, bias)
        times = interleave(runs, rounds=31)
        faster = min({"ONNX Runtime", "PyTorch"} & set(times), key=times.__getitem__)
        small = shape == SHAPES[0]
        third = ("requantize", "NumPy", 2.5, 5) if small else ("run", "gemmlowp", 1.6, 2.5)
        for ours, peer, *goals in [("run", "NumPy", 15, 30), third, ("f32", faster, 2.5, 4.5)]:
            rows.append([shape, ours, f"{times[ours] * 1e6:.2f}", peer, *judged(times[peer] / times[ours], *goals)])
    print(
        table(["shape", "qstage", "microseconds", "peer", "peer's time over qstage's", "must", "aim", "reached"], rows)
    )


def against_a_copy() -> None:
    rows = []
    for height in (LARGEST[0], 10 * LARGEST[0]):
        acc, bias = inputs(height, LARGEST[1])
        out = np.empty(acc.shape, np.uint8)
        runs = {f"{threads}": qstage.configure(acc, bias, out, STAGE, threads=threads).run for threads in (1, 2)}
        times = interleave({**runs, "copy": partial(np.copyto, out, acc, "unsafe")})
        figures = f"{times['1'] * 1e9 / acc.size:.3f}", f"{times['1'] / times['2']:.2f}"
        rows.append([acc.shape, *figures, *judged(times["1"] / times["copy"], 1.9, 1.3)])
    print(
        table(["shape", "ns per element", "gain of two threads", "time over a copy's", "must", "aim", "reached"], rows)
    )


def against_arm_peers() -> None:
    rows = []
    for rule, peers in [("double", [ACL_24, "gemmlowp"]), ("floor", [ACL_24])]:
        for width in (3, 7, 15, 17, 21, 33, 63, 127, 799, 1921):
            times = interleave(contenders(Case(rule, width), peers))
            rows += [[rule, width, peer, f"{times[peer] / times['qstage']:.2f}"] for peer in peers]
    print(table(["rule", "width", "peer", "peer's time over qstage's"], rows))


if __name__ == "__main__":
    print(f"The output stage on {qstage.backends()[0]}, measured")
    for part in [against_peers, against_a_copy] + [against_arm_peers] * (platform.machine() == "aarch64"):
        part()
        print()
