"""What `qstage diff` says that the wrong operators of one kind share."""

import json
import random
from functools import cache

import numpy as np
import pytest
from support import need

import qstage
from qstage._cli import main
from qstage._diagnose.causes import Diagnosis
from qstage._diagnose.outcomes import Fault, Outcome
from qstage._diagnose.shared import shared_traits
from qstage._suite.suite import make_suite

make = need("model_maker")
FAULT = Fault(Diagnosis([], []), "", [], [], None, False)


@cache
def operators(kind):
    return [op for op in qstage.Model(make_suite().content).operators if op.kind == kind]


def said(ops, is_wrong):
    return shared_traits([Outcome(op, 1, 1, fault=FAULT) if is_wrong(op) else Outcome(op, 0, 0) for op in ops])


def is_dilated(op):
    return max(op.node.op.dilation) > 1


@pytest.mark.parametrize(
    ("kind", "is_wrong", "traits"),
    [
        ("CONV_2D", is_dilated, "a dilation above 1"),
        ("CONV_2D", lambda op: op.inputs[0].shape[1] == 1, "an input of one row"),
        ("CONV_2D", lambda op: op.inputs[0].zero_point == -128, "an input zero point of -128"),
        ("DEPTHWISE_CONV_2D", lambda op: op.node.op.depth_multiplier > 1, "a depth multiplier above 1"),
        ("FULLY_CONNECTED", lambda op: op.node.inputs[1].scales.size > 1, "a scale for each channel"),
        ("ADD", lambda op: op.node.op.activation, "a fused activation"),
        (
            "CONV_2D",
            lambda op: op.output.shape[-1] % 4 and op.node.op.stride != (1, 1),
            "a stride above 1, and a number of output channels that is not a multiple of 4",
        ),
    ],
)
def test_the_traits_are_named(kind, is_wrong, traits):
    count = sum(bool(is_wrong(op)) for op in operators(kind))
    [text] = said(operators(kind), is_wrong)
    assert text.startswith(f"{count} {kind} operators are wrong, and {len(operators(kind)) - count} right. ")
    assert f"All {count} have {traits}. That is true of none of the right ones." in text


def test_a_right_operator_with_the_trait_is_counted():
    spared = next(filter(is_dilated, operators("CONV_2D")))
    [text] = said(operators("CONV_2D"), lambda op: is_dilated(op) and op is not spared)
    assert "a dilation above 1. That is true of only 1 of the right ones." in text


def test_nothing_is_said_without_right_operators_or_with_too_few():
    ops = operators("CONV_2D")
    dilated, plain = [op for op in ops if is_dilated(op)], [op for op in ops if not is_dilated(op)]
    assert said(ops, lambda op: True) == said(ops, lambda op: op is dilated[0]) == []
    assert said(dilated[:2] + plain[:2], is_dilated) == []
    not_compared = [Outcome(op, 1, 1, fault=FAULT) if is_dilated(op) else Outcome(op) for op in ops]
    assert shared_traits(not_compared) == []


def test_operators_that_are_wrong_at_random_rarely_get_a_claim():
    rng, ops = random.Random(0), operators("DEPTHWISE_CONV_2D")
    claims = [said(ops, set(rng.sample(ops, 2 + trial % 5)).__contains__) for trial in range(200)]
    assert sum(map(bool, claims)) <= 4


def test_the_report_and_the_json(rng, tmp_path, capsys):
    """A device that leaves out the activation, in a model that is no suite."""
    x = make.T((1, 4, 4, 4), "int8", 0.05, 0)
    ops = [make.Op("MAX_POOL_2D", [x], make.T(x.shape, "int8", 0.05, 0), make.window(1)) for _ in range(12)]
    for op in ops[::2]:
        op.options["FusedActivationFunction"] = make.RELU
    (tmp_path / "model.tflite").write_bytes(make.build(ops, outputs=[op.output for op in ops]))
    (tmp_path / "dump").mkdir()
    values = make.random_values(rng, x)
    for name in "input", *range(12):
        np.save(tmp_path / f"dump/{name}.npy", values)
    command = ["diff", str(tmp_path / "model.tflite"), str(tmp_path / "dump")]
    assert main([*command, "--json"]) == 1
    [text] = json.loads(capsys.readouterr().out)["shared"]
    assert "All 6 have a fused activation." in text and "also have the activation relu, which may matter" in text
    assert main(command) == 1
    assert f"Shared: {text}" in " ".join(capsys.readouterr().out.split())
