"""Faults that are on no list are estimated and named, and nothing is named that the bytes do not support."""

from itertools import islice

import faulty_device as device
import numpy as np
import pytest
from planted_layer import PlantedLayer
from planted_trial import FILES, faults_in, real_layers, trial, verdict_on
from test_diagnose import InMemory, draw_input, generated_layer, maker, outcome_of

import qstage
from qstage._diagnose.compare import compare
from qstage._diagnose.estimates import lines, search
from qstage._diagnose.estimates.partial_sums import saturating_sum

pytestmark = pytest.mark.host
FAULTS = faults_in(FILES)


def planted(rng, kind="CONV_2D", shape=(1, 9, 10, 6), dtype="int8", like="litert-ref", **options):
    op = maker.random_layer(
        rng, kind, maker.T(shape, dtype, 0.02, {"int8": -9, "uint8": 99, "int16": 0}[dtype]), **options
    )
    model = qstage.Model(maker.build([op]), like=like)
    x = draw_input(rng, model.inputs[0], 1)
    return PlantedLayer(model.operators[0], like, x), model.operators[0], model, x


def diagnosis_of(y, layer, operator, model, x):
    return outcome_of(operator, model, x, y.astype(layer.y.dtype).reshape(operator.output.shape)).fault.diagnosis


DEPTHWISE, DENSE = (
    {"kind": "DEPTHWISE_CONV_2D", "outputs": 12},
    {"kind": "FULLY_CONNECTED", "shape": (1, 40), "outputs": 60},
)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("dilation_of_two", {"dtype": "int16"}, "uses a dilation of (2, 2) in place of (1, 1)"),
        ("kernel_flipped", DEPTHWISE, "tap (i, j) reads cell (2 - i, 2 - j)"),
        ("input_read_channels_first", DEPTHWISE, "as HWC, though they are stored as CHW"),
        ("last_tap_repeats_a_cell", {"dtype": "uint8"}, "tap (2, 2) reads cell (0, 1)"),
        ("left_over_inputs_skipped", DENSE, "leaves out input channels 37-39 of 40"),
        ("one_weight_bit_flipped", {"groups": 2}, "bit 5 is flipped"),
        ("scales_of_the_next_channel", {}, "the multiplier and shift of channel (c + 1) % 6"),
        ("shift_wrong_in_one_lane", {"outputs": 16}, "but only in each channel i with i % 4 = 3"),
        ("saturates_after_each_product", {}, "saturates the accumulator to 16 bits after each product"),
        ("clipped_window_starts_at_the_first_weight", {}, "before the image, but not their weights"),
        ("output_offset_is_added_before_the_shift", {"outputs": 16}, "adds the output's zero point before the shift"),
    ],
)
def test_the_fault_is_described(rng, name, options, words):
    verdict, diagnosis = verdict_on(FAULTS[name], *planted(rng, **options))
    assert verdict == "named"
    assert words in diagnosis.findings[0].what


def test_an_offset_is_not_taken_for_other_scales(monkeypatch):
    monkeypatch.setattr(search, "METHODS", [lines.scales_and_biases])
    fault = {"offset": FAULTS["output_offset_is_added_before_the_shift"]}
    assert set(trial(fault, islice(real_layers(), 1, 5))) == {"unknown"}


def test_both_faults_of_a_fully_connected_layer_are_named(rng):
    _, diagnosis = verdict_on(FAULTS["bias_and_input_zero_point_dropped"], *planted(rng, **DENSE))
    first = diagnosis.findings[0]
    assert (first.what, first.also.what) == ("omits the bias", "omits the input's zero point, -9")


def test_a_fault_of_memory_is_named_after_another_fault(rng):
    _, diagnosis = verdict_on(FAULTS["wrong_shift_and_unwritten_end"], *planted(rng))
    assert (diagnosis.cause, diagnosis.findings[0].also.cause) == ("parameters", "memory")


def test_one_damaged_byte_keeps_a_fault_from_being_named(rng, monkeypatch):
    monkeypatch.setattr(search, "METHODS", search.METHODS[:3])
    case = planted(rng)
    y = FAULTS["dilation_of_two"](case[0])
    y[0, 4, 5, 2] ^= 85
    diagnosis = diagnosis_of(y, *case)
    assert diagnosis.cause == "unknown"
    assert "If the device uses a dilation of (2, 2) in place of (1, 1), only 1 of the" in " ".join(diagnosis.notes)


def test_numbers_that_fit_anything_are_no_cause(rng):
    """One sample of a fully connected layer has one byte for each bias."""
    case = planted(rng, **DENSE)
    diagnosis = diagnosis_of(case[0].run(bias=rng.integers(-20000, 20000, 60)), *case)
    assert diagnosis.cause == "unknown"
    assert "samples would be enough to estimate each weight" in " ".join(diagnosis.notes)


def test_an_unknown_fault_is_placed_before_or_after_the_accumulator(rng, monkeypatch):
    monkeypatch.setattr(search, "METHODS", ())
    case = layer, *_ = planted(rng)
    bent = layer.finish(layer.acc + (layer.acc**2 * rng.uniform(1, 3, 6) / 2e6).astype(int) * np.sign(layer.acc))
    assert "the fault lies after them" in " ".join(diagnosis_of(bent, *case).notes)
    noisy = layer.run(layer.patches(layer.x + rng.integers(-9, 10, layer.x.shape)))
    assert "It lies before the accumulator" in " ".join(diagnosis_of(noisy, *case).notes)


def chain(rng, count):
    ops = [maker.random_layer(rng, "CONV_2D", maker.random_tensor(rng, (1, 8, 8, 6)), 8)]
    while len(ops) < count:
        ops.append(maker.random_layer(rng, "CONV_2D", ops[-1].output, 32, kernel=(1, 1), spread=40))
    model = qstage.Model(maker.build(ops))
    return model, draw_input(rng, model.inputs[0], 1)


def test_a_wrong_channel_of_a_missing_operator(rng):
    model, x = chain(rng, 2)
    between = model.trace(x)[0]
    between[..., 5] = rng.integers(-60, 60, between.shape[:3])
    y = model.operators[1].layer(between)
    [fault] = (each.fault for each in compare(model._compiled, InMemory(1, x, {1: y})) if each.fault)
    assert fault.diagnosis.cause == "upstream"
    assert "Dump operator 0: its channel 5 seems wrong" in fault.diagnosis.findings[0].what


def test_a_spent_search_still_finds_the_fault_of_earlier_layers(rng, monkeypatch):
    monkeypatch.setattr(search, "_MOST_TRIES", 1)
    model, x = chain(rng, 3)
    halved = {index: lambda k: device.replace(k, shift=k.shift + 1) for index in (0, 1)}
    outputs = device.run(model, "litert-ref", x, halved | {2: lambda k: device.replace(k, x_zero=k.x_zero + 37)})
    found = [each.fault.diagnosis for each in compare(model._compiled, InMemory(1, x, dict(enumerate(outputs))))]
    assert [each.cause for each in found[:2]] == ["parameters", "parameters"]
    assert "Earlier layers used up the search." in " ".join(found[2].notes)


def test_identify_names_what_needs_only_accumulators(rng):
    acc, scales = rng.integers(-60000, 60000, (50, 12)), (0.02, rng.uniform(0.002, 0.003, 12), 0.03)
    observed = qstage.requantize(acc.clip(-(2**15), 2**15 - 1), qstage.from_scales(*scales, like="litert"))
    assert "saturates the accumulator to 16 bits" in " ".join(str(qstage.identify(acc, observed, *scales)).split())


@pytest.mark.parametrize("count", [1, 2, 7, 30])
def test_a_saturating_sum_agrees_with_a_loop(rng, count):
    terms, total = rng.integers(-150, 150, (200, count)), 0
    for column in terms.T:
        total = np.clip(total + column, -128, 127)
    assert np.array_equal(saturating_sum(8, terms), total)


@pytest.mark.slow
def test_the_rate_in_real_layers():
    verdicts = trial(FAULTS, real_layers())
    print(verdicts)
    assert verdicts["named"] >= 0.85 * verdicts.total()
    assert verdicts["false"] <= 0.01 * verdicts.total()


@pytest.mark.slow
def test_the_rate_in_generated_layers():
    """Each fault gets one layer, of any type and kind."""
    rng, named, total = np.random.default_rng(0), 0, 0
    for name, fault in FAULTS.items():
        operator, model, like, x = generated_layer(rng)
        verdicts = trial({name: fault}, [(f"{x.dtype} {operator.output.shape} ", operator, model, like, x)])
        named, total = named + verdicts["named"], total + verdicts.total()
    assert named >= 0.75 * total


@pytest.mark.slow
@pytest.mark.parametrize("kind", maker.LAYERS)
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (1, 1, 17, 1), (2, 9, 1, 3), (1, 2, 2, 19)])
def test_noise_in_a_tiny_layer_is_unknown(rng, kind, dtype, shape):
    case = layer, *_ = planted(rng, kind, shape, dtype, kernel=(2, 3))
    y = layer.y ^ rng.integers(1, 64, layer.y.shape)
    assert diagnosis_of(y, *case).cause == "unknown"


def test_a_saturated_output_is_no_evidence_of_an_offset_input():
    rng = np.random.default_rng(0)
    cases = [planted(rng, "FULLY_CONNECTED", (1, 40), outputs=1, spread=1) for _ in range(8)]
    wrong = [(case, y) for case in cases if (y := case[1].layer(case[3] ^ -128)) != case[0].y]
    assert wrong
    for (_, operator, model, x), y in wrong:
        assert "input offset by 128" not in str(outcome_of(operator, model, x, y))
