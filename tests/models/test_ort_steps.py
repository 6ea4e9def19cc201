"""The C steps of ONNX Runtime's operators give their specifications' bytes, on every back end and between guards.

The nodes are made here, with no file, so that the emulated Python needs no `onnx` package.
"""

import numpy as np
import pytest
from support import draw
from test_step_loops import BYTES, check_between_guards

from qstage._base.file_format import Format
from qstage._graph.tensor import Tensor
from qstage._operators import ort_softmax, ort_sums  # noqa: F401, they register their arithmetics
from qstage._operators.add import Add
from qstage._operators.bound import BoundNode, Target
from qstage._operators.convert import Quantize
from qstage._operators.mean import Mean
from qstage._operators.mul import Mul
from qstage._operators.pools import AveragePool
from qstage._operators.registry import specification_step, steps_of
from qstage._operators.softmax import Softmax
from qstage._program.elementwise_steps import channel_table_step
from qstage._program.program import Program
from qstage._program.steps import CStep

WIDTHS = 1, 7, 8, 15, 16, 17, 31, 32, 33, 41, 63, 64, 65, 131


def tensor(shape, dtype, scale, zero_point):
    """The zero point counts from the type's lowest value."""
    scales, zero_points = np.array([scale], np.float32), np.array([np.iinfo(dtype).min + zero_point])
    return Tensor("", shape, dtype, scales=scales, zero_points=zero_points)


def check(op, inputs, y, arrays, like="onnxruntime"):
    node = BoundNode(op, tuple(inputs), (y,), Target(like), Format.ONNX)
    steps = steps_of(node)
    assert all(isinstance(step, CStep) for step in steps)
    [expected] = Program([specification_step(node)], inputs, [y], "portable")(arrays)
    check_between_guards(steps, inputs, y, arrays, expected)


@BYTES
def test_quantize_beside_every_tie(dtype):
    ties = np.arange(-300, 300, 0.5, dtype=np.float32) * np.float32(0.0137)
    extremes = np.array([np.inf, -np.inf, np.nan, 3e38, -3e38, -0.0], np.float32)
    x = np.concatenate([extremes, ties, *(np.nextafter(ties, end) for end in extremes[:2]), extremes])
    for values in x, *(x[-width:] for width in WIDTHS):
        check(Quantize(), [Tensor("", values.shape, "float32")], tensor(values.shape, dtype, 0.0137, 7), [values])


@BYTES
@pytest.mark.parametrize("like", ["onnxruntime", "onnxruntime-arm64"])
@pytest.mark.parametrize("op", [Add(None), Add(None, swaps=True), Mul(None)], ids=["add", "swapped", "mul"])
def test_two_tensors(op, like, dtype, rng):
    def check_pairs(arrays, scale):
        a, b, y = (tensor(arrays[0].shape, dtype, *each) for each in ((0.05, 3), (0.03, 140), (scale, 101)))
        check(op, [a, b], y, list(arrays), like)

    for scale in 0.1, 0.0003:
        check_pairs(np.indices((256, 256)).astype(dtype), scale)
    for width in WIDTHS:
        check_pairs(draw(rng, (2, width), dtype), 0.1)


@BYTES
def test_averages(dtype, rng):
    for width in WIDTHS:
        x = tensor((2, 3, 4, width), dtype, 0.06, 11)
        arrays = [draw(rng, x.shape, dtype)]
        pool = AveragePool(None, (2, 3), (2, 2), ((1, 0), (1, 2)), counts_padding=width % 2 == 0)
        check(pool, [x], tensor((2, 2, 3, width), dtype, 0.06, 40), arrays)
        check(Mean((1, 2), True), [x], tensor((2, 1, 1, width), dtype, 0.06, 40), arrays)


@BYTES
@pytest.mark.parametrize("axes", [(-1,), (1,), (2, 1)])
def test_softmax(axes, dtype, rng):
    for depth in 1, 10, 256, 257, 331:
        x = tensor((2, 3, depth), dtype, 0.2, 11)
        check(Softmax(1, axes), [x], tensor(x.shape, dtype, 1 / 255, depth % 3), [draw(rng, x.shape, dtype)])


@BYTES
def test_a_table_for_each_channel(dtype, rng):
    for width in WIDTHS:
        x, y = (Tensor("", (3, width), dtype) for _ in range(2))
        entries, values = draw(rng, (256, width), dtype), draw(rng, x.shape, dtype)
        expected = np.take_along_axis(entries, values.view(np.uint8), 0)
        check_between_guards([channel_table_step(x, y, entries)], [x], y, [values], expected)
