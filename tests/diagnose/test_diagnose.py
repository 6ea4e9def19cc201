"""Planted faults are found, damage at random is `unknown`, and a right dump is clean."""

from collections import Counter
from dataclasses import dataclass
from functools import cache, partial

import faulty_device as device
import numpy as np
import pytest
from faulty_device import DAMAGES, FAULTS, Kernel
from support import need, real_model

import qstage
from qstage._diagnose import layer_search
from qstage._diagnose.compare import compare

maker = need("model_maker")
pytestmark = pytest.mark.host
NAMES = "litert-ref", "tflite-micro"
REAL = {
    "kws_ref_model": NAMES,
    "pretrainedResnet_quant": NAMES,
    "vww_96_int8": NAMES,
    "ad01_int8": NAMES,
    "more/mobilenet_v1_uint8": NAMES[:1],
}


@dataclass
class InMemory:
    """A dump."""

    samples: int
    x: object
    outputs: dict
    layer_inputs: tuple = ()
    stream: bool = False

    def model_input(self, position):
        return self.x

    def output(self, operator, position=0):
        return self.outputs.get(operator.index)

    def layer_input(self, operator):
        return dict(self.layer_inputs).get(operator.index)

    def accumulators(self, operator):
        return None

    def set_aside(self, name, operator):
        pass


def draw_input(rng, tensor, samples):
    return np.concatenate([maker.random_values(rng, tensor) for _ in range(samples)])


def generated_layer(rng):
    """An operator, its model and name, and an input."""
    kind, dtype = rng.choice(maker.LAYERS), rng.choice(["int8", "int8", "uint8", "int16"]).item()
    like = NAMES[0 if dtype == "uint8" else rng.integers(2)]
    shape = (1, *rng.integers(5, 14, 2).tolist(), int(rng.integers(5, 40)))
    x = maker.random_tensor(rng, shape[::3] if kind == "FULLY_CONNECTED" else shape, dtype)
    op = maker.random_layer(
        rng,
        kind,
        x,
        shape[3] * int(rng.integers(1, 3)) if kind == "DEPTHWISE_CONV_2D" else int(rng.integers(5, 70)),
        kernel=rng.integers(1, 5, 2).tolist(),
        stride=rng.integers(1, 3, 2).tolist(),
        **maker.pick(rng, [{}, {}, {"dilation": (2, 2)}, {"padding": maker.VALID}]),
        activation=maker.pick(rng, [maker.NONE, maker.RELU, maker.RELU6]),
        per_channel=rng.random() < 0.7,
        bias_dtype=maker.pick(rng, ["usual", "int32"]) if like == "litert-ref" else "usual",
    )
    op.output.scale /= rng.choice([1, 2])  # so that some saturate
    model = qstage.Model(maker.build([op]), like=like)
    samples = rng.choice([1, 16, 64] if kind == "FULLY_CONNECTED" else [1, 1, 3])
    return model.operators[0], model, like, draw_input(rng, x, samples)


@cache
def loaded(name, like):
    return qstage.load(real_model(name), like=like)


def real_layer(rng):
    name = maker.pick(rng, list(REAL))
    like = maker.pick(rng, REAL[name])
    model = loaded(name, like)
    operator = maker.pick(rng, [each for each in model.operators if each.layer])
    x = draw_input(rng, model.inputs[0], rng.choice([1, 16] if operator.kind == "FULLY_CONNECTED" else [1, 2]))
    tensors = dict(zip([each.output for each in model.operators], model.trace(x), strict=True))
    return operator, model, like, tensors.get(operator.inputs[0], x)


def outcome_of(operator, model, x, y):
    dump = InMemory(x.size // operator.inputs[0].size, None, {operator.index: y}, [(operator.index, x)])
    return next(each for each in compare(model._compiled, dump) if each.operator is operator)


def trials(draw_layer, seed, spoil):
    """The outcome and the wrong values, in layers where `spoil(kernel, x, rng)` changes a byte."""
    rng = np.random.default_rng(seed)
    for _ in range(3000):
        operator, model, like, x = draw_layer(rng)
        kernel = Kernel.of(operator.node, like)
        right, y = kernel(x), spoil(kernel, x, rng)
        if (right != y).any():
            yield outcome_of(operator, model, x, y), (right != y).reshape(-1, y.shape[-1])


def verdicts_on(fault, draw_layer, count):
    """Bias, tail and bits are fitted to the bytes, so a few wrong rows can only suggest them."""
    seed, verdicts = list(FAULTS).index(fault), Counter()
    planted = trials(draw_layer, seed, lambda kernel, x, rng: FAULTS[fault](kernel, rng)(x))
    for outcome, wrong in (next(planted) for _ in range(count)):
        assert outcome.mismatches == wrong.sum() or outcome.fault.channels_first
        findings, doubtful = ([finding.cause for finding in each] for each in outcome.fault.diagnosis[:2])
        if fault[0] in findings:
            verdicts["named"] += 1
        else:
            assert fault[0] in doubtful and wrong.any(1).sum() <= 4, (fault, outcome, wrong.shape)
            verdicts[f"suggested, in {wrong.any(1).sum()} wrong row(s)"] += 1
    return verdicts


each_source = pytest.mark.parametrize("draw_layer", [generated_layer, real_layer])


def faults_for(draw_layer):
    """These real models' activations clamp at the ends of the type, so that to omit one changes nothing."""
    return [fault for fault in FAULTS if draw_layer is generated_layer or fault[0] != "activation"]


@pytest.mark.parametrize(
    ("draw_layer", "fault"),
    [(draw, fault) for draw in (generated_layer, real_layer) for fault in faults_for(draw)],
    ids=lambda value: ": ".join(value) if isinstance(value, tuple) else None,
)
def test_a_planted_fault_is_found(fault, draw_layer):
    assert verdicts_on(fault, draw_layer, 1).total() == 1


@pytest.mark.slow
@each_source
def test_the_rate_of_finding(draw_layer):
    verdicts = sum((verdicts_on(fault, draw_layer, 10) for fault in faults_for(draw_layer)), Counter())
    print(verdicts)
    assert verdicts["named"] >= 0.9 * verdicts.total()


each_count = pytest.mark.parametrize("count", [len(DAMAGES), pytest.param(300, marks=pytest.mark.slow)])


@each_source
@each_count
def test_damage_at_random_is_unknown(draw_layer, count):
    causes = Counter()
    for seed, way in enumerate(DAMAGES):
        spoiled = trials(draw_layer, seed, lambda kernel, x, rng, way=way: device.damaged(kernel(x), rng, way))
        causes.update((way, next(spoiled)[0].fault.diagnosis.cause) for _ in range(count // len(DAMAGES)))
    assert causes == {(way, "unknown"): count // len(DAMAGES) for way in DAMAGES}


@each_source
@each_count
def test_a_right_dump_is_clean(draw_layer, count, rng):
    for _ in range(count):
        operator, model, like, x = draw_layer(rng)
        assert outcome_of(operator, model, x, Kernel.of(operator.node, like)(x)).mismatches == 0


# ---- Whole models ----


def network_run(rng, faults, like="litert-ref", model=None):
    model = model or qstage.Model(maker.small_network(), like=like)
    x = draw_input(rng, model.inputs[0], 2)
    planted = {index: partial(FAULTS[fault], rng=rng) for index, fault in faults.items()}
    return model, x, dict(enumerate(device.run(model, like, x, planted)))


def causes_in(model, x, outputs, layer_inputs=()):
    outcomes = compare(model._compiled, InMemory(2, x, outputs, layer_inputs))
    return {each.operator.index: each.fault.diagnosis.cause for each in outcomes if each.fault}


@pytest.mark.parametrize("like", NAMES)
@pytest.mark.parametrize("index", [0, 1, 2, 6])
@pytest.mark.parametrize("name", ["generated", "pretrainedResnet_quant"])
def test_a_fault_carried_to_the_end_is_reported_once(rng, name, index, like):
    model = None if name == "generated" else loaded(name, like)
    run = network_run(rng, {index: ("zero-point", "output's negated")}, like, model)
    assert causes_in(*run) == {index: "zero-point"}


def test_an_omitted_activation_in_a_real_model(rng):
    model = loaded("more/mobilenet_v2_int8", "litert-ref")
    x = model.trace(draw_input(rng, model.inputs[0], 1))[5]
    y = FAULTS["activation", "omitted"](Kernel.of(model.operators[6].node, "litert-ref"), rng)(x)
    assert outcome_of(model.operators[6], model, x, y).fault.diagnosis.cause == "activation"


@pytest.mark.parametrize("fault", [("truncation", "one shift"), ("bias", "omitted")])
@pytest.mark.usefixtures("without_estimates")
def test_one_fault_in_every_layer(rng, fault):
    """In a device that runs the whole model, and in a bench that feeds each layer the right input."""
    layers = [0, 1, 2, 6]
    model, x, outputs = network_run(rng, dict.fromkeys(layers, fault))
    assert causes_in(model, x, outputs) == dict.fromkeys(layers, fault[0])
    right = [x, *model.trace(x)]
    fed = {
        index: FAULTS[fault](Kernel.of(model.operators[index].node, "litert-ref"), rng)(right[index])
        for index in layers
    }
    assert causes_in(model, x, fed, [(index, right[index]) for index in layers]) == dict.fromkeys(layers, fault[0])


def test_two_causes_with_the_same_bytes_are_both_named(rng):
    """With a ReLU and no room above, omitting the clamp is all that a missing saturation does."""
    op = maker.random_layer(rng, "CONV_2D", maker.random_tensor(rng, (1, 6, 6, 8)), activation=maker.RELU)
    op.output.scale *= 4
    model, x, outputs = network_run(rng, {0: ("wrap", "no clamp")}, model=qstage.Model(maker.build([op])))
    [outcome] = compare(model._compiled, InMemory(2, x, outputs))
    assert outcome.fault.diagnosis.cause == "activation"
    assert "(wrap)" in outcome.fault.diagnosis.sentences()[1]


@pytest.mark.parametrize("input_too", [False, True])
@pytest.mark.parametrize("faults", [{}, {0: ("padding", "raw 0")}, {1: ("truncation", "one shift")}])
def test_a_device_that_dumps_everything_channels_first(rng, faults, input_too):
    model, x, outputs = network_run(rng, faults)
    turned = {index: device.channels_first(y) for index, y in outputs.items()}
    expected = dict.fromkeys(range(5), "layout") | {index: cause for index, (cause, _) in faults.items()}
    assert causes_in(model, device.channels_first(x) if input_too else x, turned) == expected


def test_a_device_that_misreads_its_input_is_not_clean(rng):
    model, x, outputs = network_run(rng, {})
    assert list(causes_in(model, device.channels_first(x), outputs)) == [0]


def test_missing_operators(rng):
    model, x, outputs = network_run(rng, {1: ("bias", "omitted")})
    assert causes_in(model, x, {index: outputs[index] for index in (1, 4, 7)}) == {1: "bias"}
    assert causes_in(model, None, outputs) == {1: "bias"}
    [fault] = (
        each.fault for each in compare(model._compiled, InMemory(2, x, {0: outputs[0], 2: outputs[2]})) if each.fault
    )
    assert (fault.diagnosis.cause, fault.unseen) == ("unknown", [1])


def test_another_rule_is_found_from_the_last_layer_alone(rng):
    model, x, _ = network_run(rng, {})
    outputs = qstage.Model(maker.small_network(), rounding="floor_up").trace(x)
    assert causes_in(model, x, {2: outputs[2]}) == {2: "rounding"}


@pytest.mark.usefixtures("without_estimates")
def test_a_cause_must_give_every_byte_of_a_large_layer(rng):
    """Guesses are screened on a few rows. The second fault is in one pixel, which those rows miss."""
    op = maker.random_layer(rng, "CONV_2D", maker.random_tensor(rng, (1, 64, 64, 4)), 16, kernel=(1, 1))
    model = qstage.Model(maker.build([op]))
    [operator], x = model.operators, draw_input(rng, op.inputs[0], 1)
    y = FAULTS["bias", "omitted"](Kernel.of(operator.node, "litert-ref"), rng)(x)
    assert outcome_of(operator, model, x, y).fault.diagnosis.cause == "bias"
    for pixel in (0, 1), (37, 5), (63, 62):
        spoiled = y.copy()
        spoiled[(0, *pixel, 3)] ^= 64
        assert outcome_of(operator, model, x, spoiled).fault.diagnosis.cause == "unknown"


@pytest.mark.parametrize("activation", [maker.RELU, maker.RELU6, maker.RELU_N1_TO_1])
@pytest.mark.parametrize("kind", ["ADD", "MUL", "MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_a_missing_activation_between_the_layers(rng, kind, activation):
    def model_with(activation):
        x = maker.T((1, 6, 6, 8), "int8", 0.1, 3)
        if "POOL" in kind:
            op = maker.Op(kind, [x], maker.T((1, 5, 5, 8), "int8", 0.1, 3), maker.window(2, activation=activation))
        else:
            other = maker.T((8,), "int8", 0.01, 0, np.arange(8) * 30 - 100)
            op = maker.Op(kind, [x, other], maker.T(x.shape, "int8", 0.1, 3), {"FusedActivationFunction": activation})
        return qstage.Model(maker.build([op]))

    model = model_with(activation)
    x = draw_input(rng, model.inputs[0], 2)
    assert causes_in(model, x, {0: model_with(maker.NONE)(x)}) == {0: "activation"}


def test_later_layers_try_the_rule_that_was_found_first(rng, monkeypatch):
    model, x, _ = network_run(rng, {})
    outputs = dict(enumerate(qstage.Model(maker.small_network(), rounding="floor_up").trace(x)))
    searches, search = [], layer_search.diagnose
    monkeypatch.setattr(layer_search, "diagnose", lambda *arguments: searches.append(1) or search(*arguments))
    assert list(causes_in(model, x, outputs).values())[:3] == ["rounding"] * 3
    assert len(searches) == 1
