"""Chains of moves against the installed runtimes."""

import numpy as np
import pytest
from cases.moves import block_ops, folded_chain_ops
from model_maker import VALID, T, build, random_layer, random_values
from test_live_operators import check_each_tensor
from whole_models import RUNNERS

import qstage

pytestmark = pytest.mark.peers

X = T((1, 4, 4, 2), "int8", 0.1, 5)
CURRENT = [like for like in RUNNERS if "@" not in like]


def check(like, ops, rng):
    content = build(ops)
    check_each_tensor(like, content, qstage.Model(content, like=like), [[random_values(rng, X)]])


@pytest.mark.parametrize("like", CURRENT)
def test_a_folded_chain(like, rng):
    check(like, folded_chain_ops(X), rng)


@pytest.mark.skipif("litert-ref" not in CURRENT, reason="it needs the current LiteRT")
def test_a_dilated_convolution_in_three_operators(rng):
    to_batch = block_ops(X, [2, 2], [[2, 2], [2, 2]])[0]
    convolution = random_layer(rng, "CONV_2D", to_batch.output, padding=VALID)
    y = convolution.output
    to_space = block_ops(T(X.shape, y.dtype, y.scale, y.zero_point), [2, 2], [[0, 0], [0, 0]])[1]
    to_space.inputs[0] = y
    check("litert-ref", [to_batch, convolution, to_space], rng)


@pytest.mark.skipif("tflite-micro" not in CURRENT, reason="it needs the current TFLite Micro")
def test_tflite_micro_does_not_pad_blocks_with_the_zero_point():
    """This is why qstage refuses such a SPACE_TO_BATCH_ND."""
    content = build(block_ops(X, [2, 2], [[2, 2], [2, 2]])[:1])
    output = qstage.Model(content).outputs[0]
    [y] = RUNNERS["tflite-micro"](content, [np.full(X.shape, X.zero_point, np.int8)], [output.index])
    assert np.count_nonzero(y == X.zero_point) == np.prod(X.shape) < y.size
