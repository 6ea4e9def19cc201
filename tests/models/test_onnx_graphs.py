"""ONNX graphs are lowered and computed as tests/peers/test_live_onnx_graphs.py recorded from ONNX Runtime."""

import json
import pickle

import numpy as np
import pytest
from model_cases import as_list, digest
from onnx_graphs import CASES, COMPUTED, GRAPHS, REAL_MODELS, RECORD, conv, convolved, image, made, real_feeds
from onnx_maker import Maker
from support import real_model, same

import qstage
from qstage._models.compiled import recompute_all
from qstage._native import lib
from qstage._operators.registry import arithmetic_of

RECORDED = json.loads(RECORD.read_text("utf-8"))


@pytest.mark.parametrize(("name", "dtype"), COMPUTED)
def test_a_graph_gives_the_recorded_outputs(name, dtype):
    content, feeds = made(name, dtype)
    model = qstage.Model(content)
    assert [each.kind for each in model.operators] == GRAPHS[name].kinds
    assert digest(as_list(model(*feeds.values()))) == RECORDED[f"{name} {dtype}"]

    rng = np.random.RandomState(0)
    for operator in model._compiled.operators:  # its steps against its specification
        node = operator.node
        given = {x: rng.randint(-99, 99, x.shape).astype(x.dtype) for x in node.inputs if not x.is_constant}
        expected = arithmetic_of(node).specification(
            node, *(x.values if x.is_constant else given[x] for x in node.inputs)
        )
        results = recompute_all(operator, list(given.values()))
        for result, each in zip(results, expected if isinstance(expected, list) else [expected], strict=True):
            same(result, each.reshape(result.shape).astype(result.dtype))


@pytest.mark.parametrize(("name", "dtype"), [case for case in CASES if case not in COMPUTED])
def test_a_refused_graph_loads_and_says_why(name, dtype):
    content, feeds = made(name, dtype)
    model = qstage.Model(content)
    assert [each.kind for each in model.operators] == GRAPHS[name].kinds
    with pytest.raises(qstage.ValidationError, match=GRAPHS[name].refusal):
        model(*feeds.values())
    assert (model.operators[-1].layer is not None) == name.startswith("layer_after")


@pytest.mark.parametrize("name", REAL_MODELS)
def test_a_real_model_gives_the_recorded_outputs(name):
    model = qstage.load(real_model(name, ".onnx"))
    assert digest(as_list(model(*real_feeds(model).values()))) == RECORDED[name]


def test_until_leaves_out_a_float_tail():
    content, feeds = made("float_tail", "int8")
    head = Maker("int8")
    same(
        qstage.Model(content, until=2)(*feeds.values()),
        qstage.Model(head.content(head.dq(convolved(head))))(*feeds.values()),
    )


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("groups", [1, 16])
def test_a_convolution_is_fused_where_the_back_end_can(dtype, groups, backend):
    m = Maker(dtype)
    y = m.q(conv(m, image(m, 16), (16, 16 // groups, 3, 3), group=groups, pads=[1] * 4))
    [operator] = qstage.Model(m.content(y), backend=backend)._compiled.operators
    [step] = operator.steps
    fused = lib.QS_FUSED_MATRIX if groups == 1 else lib.QS_FUSED_DEPTHWISE
    unfused = ["portable"] if groups == 1 else ["portable", "avx512"]
    assert (step.parameters.path == fused) == (backend not in unfused)
    assert operator.layer.weight.shape == (16, 3, 3, 16 // groups)


def test_a_symbolic_batch_takes_any_size():
    m = Maker()
    model = qstage.Model(m.content(m.group("MatMul", m.quantized_input("n", 9), m.weights(9, 5))))
    [x] = m.feeds(batch=3)
    same(model(x), np.concatenate([model(row) for row in x]))


def test_computed_indices_count_from_either_end():
    m = Maker()
    model = qstage.Model(m.content(m.node("Gather", np.float32([5, 6, 7]), m.input(2, dtype="int64"))))
    assert model([-1, 1]).tolist() == [7, 6]
    with pytest.raises(qstage.ValidationError, match="the index -4"):
        model([-4, 1])


def test_a_runtime_has_only_its_layers_in_the_other_format():
    content, feeds = made("conv_padded", "int8")
    layer = qstage.Model(content, like="tflite-micro").operators[0].layer
    assert layer.stage.rounding == "double"
    content, feeds = made("reshape_between_layers", "int8")
    for like in "tflite-micro", "litert":
        with pytest.raises(
            qstage.ValidationError, match=f"whole. Reshape at 1: .* {like}, only for onnxruntime, onnxruntime-arm64$"
        ):
            qstage.Model(content, like=like)(*feeds.values())


def test_a_pickle_keeps_the_default_runtime():
    content, feeds = made("gemm", "uint8")
    model = pickle.loads(pickle.dumps(qstage.Model(content)))
    assert "like onnxruntime " in repr(model)
    assert digest([model(*feeds.values())]) == RECORDED["gemm uint8"]
