"""Chains of moves against the installed runtimes."""

import numpy as np
import pytest
from cases.moves import bilinear_to_a_shape, block_ops, delegation_edges, folded_chain_ops
from model_maker import VALID, Op, T, build, constant, random_layer, random_values
from test_live_operators import check_each_library, check_each_tensor
from whole_models import DELEGATED, RUNNERS

import qstage

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")]

X = T((1, 4, 4, 2), "int8", 0.1, 5)
CURRENT = [like for like in RUNNERS if "@" not in like]


def check(like, ops, rng):
    content = build(ops)
    model = qstage.Model(content, like=like)
    check_each_tensor(like, content, model, [[random_values(rng, tensor) for tensor in model.inputs]])
    if like in DELEGATED:
        check_each_library(like, content, model)


@pytest.mark.parametrize("like", [*CURRENT, *DELEGATED])
def test_a_folded_chain(like, rng):
    check(like, folded_chain_ops(X), rng)


@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("like", CURRENT)
def test_an_int16_pad_that_becomes_a_layers_padding(like, kind, rng):
    x, padded = (T(shape, "int16", 0.001) for shape in [(1, 6, 7, 4), (1, 9, 9, 4)])
    pad = Op("PAD", [x, constant([[0, 0], [1, 2], [2, 0], [0, 0]])], padded)
    check(like, [pad, random_layer(rng, kind, padded)], rng)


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


@pytest.mark.parametrize(("ops", "expected"), delegation_edges().values(), ids=delegation_edges())
@pytest.mark.parametrize("like", DELEGATED)
def test_each_side_of_a_test_of_delegation(like, ops, expected, rng):
    if expected in ("XNNPACK", "built-in"):
        check(like, ops, rng)
    else:
        with pytest.raises(RuntimeError, match="failed to prepare"):
            DELEGATED[like](build(ops))


@pytest.mark.parametrize("like", DELEGATED)
def test_a_bilinear_resize_to_a_computed_size(like, rng):
    for _ in range(40):
        check(like, bilinear_to_a_shape(rng, "int8"), rng)


@pytest.mark.parametrize("like", DELEGATED)
def test_xnnpack_still_runs_what_follows_a_computed_shape(like, rng):
    ops = folded_chain_ops(T((2, 30, 6, 2), "int8", 0.1, 5))
    check(like, [*ops, Op("MEAN", [ops[-1].output, constant([2])], T((2, 30), "int8", 0.05), {"KeepDims": False})], rng)
