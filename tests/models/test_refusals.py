"""A runtime's name gives that runtime's bytes or says why not, and an unusual file gets a message that helps."""

import pickle
import pickletools
import warnings
from dataclasses import replace
from itertools import pairwise, product
from time import process_time

import model_maker as make
import numpy as np
import pytest
import tflite
from cases.layers import transpose_conv_on
from model_maker import Op, T, constant, random_tensor, random_values
from refusal_cases import CONV, DENSE, DEPTHWISE, XNNPACK_DECLINES, XNNPACK_RUNS, layer, transpose
from support import same

import qstage


def assert_not_computed(ops, cause, like="litert-ref"):
    """The model must load, and its call must name the last operator and the cause."""
    model = qstage.Model(make.build(ops), like=like)
    assert model.operators[-1].layer is None
    with pytest.raises(qstage.ValidationError, match=f"{ops[-1].kind} at {len(ops) - 1}: .*{cause}"):
        model(*(np.zeros(each.shape, each.dtype) for each in model.inputs))
    return model


# ---- A name gives its runtime's bytes ----


@pytest.mark.parametrize(("arguments", "cause"), XNNPACK_DECLINES)
def test_a_layer_that_xnnpack_declines_is_not_computed_as_litert(arguments, cause, rng):
    op = layer(rng, **arguments)
    for like in "litert", "litert-arm64", "litert-a53", "litert-uint8-arm64", "litert-uint8-a53":
        assert_not_computed([op], cause, like)
    assert qstage.Model(make.build([op]), like="litert-ref").operators[0].layer


@pytest.mark.parametrize("arguments", XNNPACK_RUNS)
def test_a_layer_that_xnnpack_runs_is_computed(arguments, rng):
    model = qstage.Model(make.build([layer(rng, **arguments)]), like="litert")
    assert model.operators[0].layer.stage.rounding == "f32"


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ({"kind": DEPTHWISE, "outputs": 8}, "single"),
        ({"kind": DEPTHWISE, "outputs": 8, "kernel": (5, 5)}, "single"),
        ({"kind": CONV, "outputs": 8, "groups": 8}, "single"),
        ({"kind": DEPTHWISE, "outputs": 8, "kernel": (2, 13)}, "rndnu16"),
        ({"kind": DEPTHWISE, "outputs": 8, "kernel": (7, 7)}, "rndnu16"),
        ({"kind": DEPTHWISE, "outputs": 16}, "rndnu16"),
        ({"kind": CONV, "outputs": 8}, "rndnu16"),
        ({"kind": DENSE, "outputs": 8}, "rndnu16"),
    ],
)
def test_the_shape_of_a_uint8_layer_decides_its_rule_on_cortex_a53(arguments, rule, rng):
    content = make.build([layer(rng, dtype="uint8", **arguments)])

    def rule_of(**keywords):
        return qstage.Model(content, **keywords).operators[0].layer.stage.rounding

    assert rule_of(like="litert-uint8-a53") == rule
    assert rule_of(like="litert-uint8-a53", rounding="double") == "double"
    assert rule_of(like="litert-a53") == rule
    assert rule_of(like="litert-arm64") == "single"
    assert rule_of(like="litert") == "f32"


@pytest.mark.parametrize(("op", "rule"), [("fc", "rndnu16"), ("conv", "rndnu16"), ("depthwise", "single")])
def test_from_scales_needs_op_only_for_uint8_on_cortex_a53(op, rule):
    assert qstage.from_scales(1, 1, 9, like="litert-a53", dtype="uint8", op=op).rounding == rule
    assert qstage.from_scales(1, 1, 9, like="litert-a53").rounding == "f32"
    with pytest.raises(qstage.ValidationError, match="op is required"):
        qstage.from_scales(1, 1, 9, like="litert-a53", dtype="uint8")


def test_a_16x8_layer_has_the_reference_stage_only_under_the_names_for_whole_models(rng):
    op = layer(rng, CONV, "int16", activation=make.RELU6)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stages = {
            qstage.Model(make.build([op]), like=like).operators[0].layer.stage for like in ("litert", "litert-ref")
        }
    assert len(stages) == 1
    assert_not_computed([op], "it is 16x8, so XNNPACK does not run it", "litert-uint8-arm64")


def test_a_transposed_convolution_that_xnnpack_declines_is_not_computed(rng):
    op = transpose_conv_on(rng, random_tensor(rng, (1, 3, 3, 4)), (1, 2), (2, 2), make.SAME)
    assert_not_computed([op], r"its stride \(2, 2\) exceeds its kernel \(1, 2\), so XNNPACK does not run it", "litert")


@pytest.mark.parametrize("stated", [-1, 0, 1, 4])
def test_a_wrong_depth_multiplier_is_refused_where_the_runtime_trusts_it(stated, rng):
    op = layer(rng, DEPTHWISE)
    x = random_values(rng, op.inputs[0])
    expected = qstage.Model(make.build([op]))(x)
    op.options["DepthMultiplier"] = stated
    for like in "tflite-micro", "tflite-micro@2026.09", "litert":
        assert_not_computed([op], f"depth_multiplier is {stated}; for {like} it must be 2", like)
    same(qstage.Model(make.build([op]), like="litert-ref")(x), expected)


@pytest.mark.parametrize("like", ["tflite-micro", "litert-ref"])
def test_an_int64_permutation_is_refused(like, rng):
    assert_not_computed([transpose(rng, "int64")], "permutation is int64.*must be int32", like)


def test_quantize_saturates_by_sign_and_takes_nan_to_the_lowest_value():
    x = np.float32([np.inf, 3e38, 1e10, -np.inf, -3e38, -1e10, np.nan])
    model = qstage.Model(make.build([Op("QUANTIZE", [T(x.shape, "float32")], T(x.shape, "int8", 0.5, -5))]))
    same(model(x), [127] * 3 + [-128] * 4)


# ---- Unusual files ----


def absurd_operators(rng):
    """Yields operators whose scales are each valid, but whose combination is too large."""
    x, y = T((1, 4), "int8", 3e30), T((1, 4), "int8", 0.1)
    yield Op("MUL", [x, x], y)
    yield Op("ADD", [x, x], y)
    yield Op("QUANTIZE", [x], y)
    yield Op("MEAN", [x, constant([0])], y, {"KeepDims": True})
    yield Op("CONCATENATION", [replace(x, dtype="uint8")], replace(y, dtype="uint8"), {"Axis": 0})
    for kind in CONV, DEPTHWISE:
        yield layer(rng, kind, weight={"scale": 3e30})
    yield layer(rng, CONV, "int16", weight={"scale": 1e5})  # too large only for a 16-bit multiplier


@pytest.mark.parametrize("like", ["litert-ref", "litert-ref@2.3"])
def test_an_absurd_scale_stops_only_its_own_operator(like, rng):
    for op in absurd_operators(rng):
        model = assert_not_computed([layer(rng, CONV), op], "scale.*it must be under", like)
        assert model.operators[0].layer


def test_a_combined_scale_beyond_float32_stops_only_its_own_operator(rng):
    op = layer(rng, DENSE, weight={"scale": 3e30})
    op.output.scale = 1e-30
    assert_not_computed([op], "scale.*finite", "litert")


def test_a_negative_weight_scale_is_still_a_damaged_file(rng):
    with pytest.raises(qstage.ValidationError, match=r"operator 0 \(CONV_2D\): weight_scale"):
        qstage.Model(make.build([layer(rng, CONV, weight={"scale": -1.0})]))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ethos-u", "Vela compiler.*file from before"),
        ("edgetpu-custom-op", "Edge TPU compiler.*file from before"),
        ("Mine\x1b", r"no such operator: its name is 'Mine\\x1b'"),
    ],
)
def test_a_custom_operator_is_named(name, cause, monkeypatch, rng):
    start = tflite.OperatorCodeStart

    def start_with_name(builder):
        text = builder.CreateString(name)
        start(builder)
        tflite.OperatorCodeAddCustomCode(builder, text)

    monkeypatch.setattr(tflite, "OperatorCodeStart", start_with_name)
    assert_not_computed([Op("CUSTOM", [random_tensor(rng, (1, 4))], random_tensor(rng, (1, 4)))], cause)


@pytest.mark.parametrize(("dtype", "code"), [("int2", 19), ("uint4", 20)])
def test_weights_of_a_newer_type_are_named(dtype, code, monkeypatch, rng):
    op = layer(rng, DENSE, weight={"dtype": dtype, "data": bytes(64)})
    with monkeypatch.context() as patch:  # only the writer may know the type
        patch.setattr(tflite.TensorType, dtype.upper(), code, raising=False)
        content = make.build([op])
    with pytest.raises(qstage.ValidationError, match=f"its weights are {dtype}; .* must be int8 or int4"):
        qstage.Model(content)(random_values(rng, op.inputs[0]))


@pytest.mark.parametrize("data", [None, bytes(128)], ids=["no data", "stale data"])
def test_weights_in_an_external_buffer_are_named(data, monkeypatch, rng):
    op = layer(rng, DENSE, weight={"data": data})
    external_buffers = iter([0, 7, 0, 0])  # of the input, the weights, the bias and the output

    def start_with_external_buffer(builder):
        builder.StartObject(11)
        builder.PrependUint32Slot(10, next(external_buffers), None)

    monkeypatch.setattr(tflite, "TensorStart", start_with_external_buffer)
    model = qstage.Model(make.build([op], inputs=op.inputs[:1]))
    with pytest.raises(qstage.ValidationError, match="FULLY_CONNECTED at 0: its tensor 1 is in an external buffer"):
        model(random_values(rng, op.inputs[0]))


def test_a_type_that_the_runtime_lacks_gives_one_warning_with_advice(rng):
    first = layer(rng, CONV, "uint8")
    content = make.build([first, make.random_layer(rng, DEPTHWISE, first.output)])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        qstage.Model(content, like="litert-ref")
        qstage.Model(content, like="tflite-micro")
    [warning] = caught
    assert (warning.category, warning.filename) == (UserWarning, __file__)
    assert str(warning.message) == (
        "the model has uint8 layers, but tflite-micro produces only int8 and int16, "
        "so it could not run this model; use litert-ref instead"
    )


@pytest.mark.host
def test_a_long_chain_of_large_adds_loads_about_as_fast_as_one_of_small_adds(rng):
    """Only large ADDs are searched for a faster form. The search costs many times the rest of the load."""

    def seconds_to_load(size):
        tensors = [T((1, size), "int8", rng.uniform(0.04, 0.06), 1) for _ in range(2049)]
        content = make.build([Op("ADD", [x, x], y) for x, y in pairwise(tensors)])
        start = process_time()
        qstage.Model(content)
        return process_time() - start

    assert seconds_to_load(1024) < 3 * seconds_to_load(4)


# ---- Pickles on another kind of CPU ----


def test_a_models_layer_names_a_back_end_only_if_the_user_did():
    for backend, place in product([None, "portable"], [0, 6]):
        pickled = pickle.dumps(qstage.Model(make.small_network(), backend=backend).operators[place].layer)
        named = [word for _, word, _ in pickletools.genops(pickled) if word in qstage.backends()]
        assert named == ([backend] if backend else [])
        assert pickle.loads(pickled).backend == (backend or qstage.backends()[0])


def test_a_pickle_that_names_a_missing_back_end_opens_on_the_best_one(rng):
    model = qstage.Model(make.small_network(), backend="portable")
    image, flat = random_values(rng, model.inputs[0]), random_values(rng, T((1, 180)))
    for original, x in (model, image), (model.operators[0].layer, image), (model.operators[6].layer, flat):
        pickled = pickle.dumps(original)
        assert pickled.count(b"portable") == 1
        restored = pickle.loads(pickled.replace(b"portable", b"otherCPU"))
        assert repr(restored).endswith(f" on {qstage.backends()[0]}>")
        same(restored(x), original(x))
    with pytest.raises(qstage.ValidationError, match="backend"):
        qstage.Model(make.small_network(), backend="otherCPU")
