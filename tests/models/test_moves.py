"""The moves that qstage refuses, and why. The records in test_operators.py cover those that it computes."""

from dataclasses import replace

import numpy as np
import pytest
from cases.moves import bilinear_to_a_shape, block_ops, delegation_edges, folded_chain_ops, sliced
from model_maker import Op, T, build, constant, random_values
from support import same

import qstage
from qstage._models.operator import library_of
from qstage._operators.folding import Folded

MICRO, LITERT = "tflite-micro", "litert-ref"
X = T((1, 4, 4, 2), "int8", 0.1, 5)
ROW, MATRIX = replace(X, shape=(6,)), replace(X, shape=(4, 4))


def shaped(*shape, **changes):
    return replace(X, shape=shape, **changes)


def row_slice(begin, end, stride, shape, **options):
    bounds = [constant([each]) for each in (begin, end, stride)]
    return Op("STRIDED_SLICE", [ROW, *bounds], shaped(*shape), {"BeginMask": 0, **options})


def gather(indices, **options):
    return Op("GATHER", [ROW, indices], shaped(*indices.shape), {"Axis": 0, **options})


def bilinear(width, **options):
    return Op("RESIZE_BILINEAR", [X, constant([4, width])], shaped(1, 4, width, 2), options)


def pad(x, value):
    return Op("PADV2", [x, constant([[0, 0]] * len(x.shape)), value], replace(x))


NOT_COMPUTED = [
    (MICRO, sliced(MATRIX, [..., slice(1, 3)]), "an ellipsis, a new axis or the option `offset`"),
    (MICRO, sliced(MATRIX, [None, slice(1, 3)]), "an ellipsis, a new axis or the option `offset`"),
    (MICRO, sliced(ROW, [slice(2, 5)], offset=True), "an ellipsis, a new axis or the option `offset`"),
    (MICRO, sliced(MATRIX, [slice(1, 3)]), "its begin has 1 entries; tflite-micro reads 2"),
    (MICRO, sliced(shaped(2, 2, 2, 2, 2), [0] * 5), "5 axes; tflite-micro takes at most 4"),
    (LITERT, sliced(ROW, [..., slice(1, 3)]), "its ellipsis covers no axis"),
    (LITERT, row_slice(2, 9, 1, (4,), Offset=True), "wrong size"),
    (LITERT, row_slice(6, 7, 1, (), ShrinkAxisMask=1), "at index 6"),
    (LITERT, row_slice(2, 1, -1, (), ShrinkAxisMask=1), "with stride -1"),
    (LITERT, row_slice(4, 2, 1, (0,)), "is empty"),
    (LITERT, Op("PACK", [ROW], shaped(1, 6, scale=0.5), {"ValuesCount": 1}), "has scale 0.5"),
    (LITERT, Op("UNPACK", [shaped(1, 6)], shaped(6, zero_point=0), {"Num": 1}), "zero point 0"),
    (LITERT, Op("EXPAND_DIMS", [ROW, constant(0)], shaped(1, 6, scale=0.5)), "has scale 0.5"),
    (LITERT, Op("SPLIT", [constant(0), ROW], shaped(3), {"NumSplits": 2}, (T((3,), "int16"),)), "it must be int8"),
    (MICRO, gather(constant([1], "int64")), "its indices are int64"),
    (MICRO, pad(ROW, shaped(scale=0.5, data=1)), "its pad value has scale 0.5"),
    (LITERT, pad(shaped(1, 1, 1, 1, 1, 2), shaped(data=1)), "6 axes; litert-ref takes at most 5"),
    (MICRO, block_ops(X, [2, 2], [[2, 2], [2, 2]])[0], "pads with a value that it never sets"),
    (LITERT, bilinear(8, AlignCorners=True, HalfPixelCenters=True), "it may have only one"),
    (MICRO, bilinear(600), "they read pixel 4, and the last is 3"),
]
DAMAGED = [
    (row_slice(0, 6, 0, (6,)), "no stride 0"),
    (row_slice(0, 6, 1, (6,), NewAxisMask=2), "must fit in 1 bits"),
    (Op("SLICE", [ROW, constant([3]), constant([4])], shaped(4)), r"must lie inside \(6,\)"),
    (Op("SPLIT", [constant(0), ROW], shaped(3), {"NumSplits": 2}), "2 outputs; they must give the 1"),
    (Op("SPLIT_V", [ROW, constant([7]), constant(0)], shaped(7), {"NumSplits": 1}), "must add up to 6"),
    (Op("PACK", [ROW, shaped(5)], shaped(2, 6), {"ValuesCount": 2}), "they must be equal"),
    (gather(constant([0, 6])), "the index 6"),
    (gather(constant([-1])), "the index -1"),
    (gather(constant([0]), BatchDims=1), "its batch_dims is 1"),
    (block_ops(X, [3, 2], [[0, 0], [0, 0]])[0], r"a multiple of \(3, 2\)"),
    (Op("ARG_MAX", [ROW, constant(0)], T((), "int32"), {"OutputType": 4}), "its output is int32"),
]


@pytest.mark.parametrize(("like", "op", "cause"), NOT_COMPUTED)
def test_what_a_runtime_refuses_or_gets_wrong_is_not_computed(like, op, cause, rng):
    model = qstage.Model(build([op]), like=like)
    with pytest.raises(qstage.ValidationError, match=f"{op.kind} at 0: .*{cause}"):
        model(*(random_values(rng, tensor) for tensor in model.inputs))


@pytest.mark.parametrize(("op", "cause"), DAMAGED)
def test_operands_that_do_not_fit_are_refused_at_load(op, cause):
    with pytest.raises(qstage.ValidationError, match=cause):
        qstage.Model(build([op]))


@pytest.mark.parametrize("index", [-1, 6, 2**31 - 1, -(2**31)])
def test_a_run_time_index_out_of_range_is_refused(index):
    model, row = qstage.Model(build([gather(T((2,), "int32"))])), np.arange(10, 16, dtype=np.int8)
    with pytest.raises(qstage.ValidationError, match=f"the index {index} .* needs 0 to 5"):
        model(row, np.array([0, index], np.int32))
    same(model(row, np.array([5, 0], np.int32)), np.array([15, 10], np.int8))


def test_moves_on_a_shape_are_computed_at_load(rng):
    model, x = qstage.Model(build(folded_chain_ops(X))), random_values(rng, X)
    assert all(isinstance(operator.node.op, Folded) for operator in model.operators[:-1])
    same(model(x), x.reshape(1, 4, 8))


@pytest.mark.parametrize(("ops", "expected"), delegation_edges().values(), ids=delegation_edges())
def test_which_kernel_the_default_interpreter_takes(ops, expected):
    operator = qstage.Model(build(ops), like="litert").operators[-1]
    assert expected in (operator.refusal or library_of(operator))


def test_a_built_in_kernel_that_qstage_lacks_is_refused(rng):
    operator = qstage.Model(build(bilinear_to_a_shape(rng, "uint8")), like="litert").operators[-1]
    assert "a kernel whose arithmetic qstage does not have" in operator.refusal
