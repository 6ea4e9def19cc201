"""The advice after "To reproduce the device's output" is applied as a user would, and gives those bytes."""

import re
from ast import literal_eval

import numpy as np
import pytest
from faulty_device import FAULTS, Kernel
from model_maker import RELU6, T, build, random_layer, random_values
from support import same
from test_diagnose import outcome_of

import qstage
from qstage.reference import _away, _up

SHIFTS = {"floor": np.right_shift, "trunc": lambda v, n: np.sign(v) * (abs(v) >> n), "up": _up, "away": _away}
# A tail has no advice to apply. Ties up differs from the right rule only below 0, which this layer's ReLU6 hides.
ADVISED = [fault for fault in FAULTS if fault[0] != "tail" and fault[1] != "ties up"]


class User:
    """Holds the arguments of the layer, and changes them as each kind of sentence says."""

    def __init__(self, op, x):
        source, weight, bias = op.inputs
        self.x, self.weight, self.weight_scale = x.astype(np.int16), weight.data.astype(np.int8), weight.scale
        self.scales = source.scale, op.output.scale
        self.layer = {"bias": bias.data.copy(), "input_zero_point": source.zero_point, "padding": "same", "stride": 2}
        self.runtime = {"like": "tflite-micro", "zero_point": op.output.zero_point, "activation": "relu6", "op": "conv"}

    def stage(self, **changes):
        stage = qstage.from_scales(self.scales[0], self.weight_scale, self.scales[1], **self.runtime)
        names = "multiplier", "right_shift", "zero_point", "rounding", "dtype", "clamp"
        return qstage.FixedPointScale(**{name: getattr(stage, name) for name in names} | changes) if changes else stage

    def acc(self):
        return qstage.conv2d(self.x, self.weight, **self.layer).astype(np.int32)

    def outputs(self, **changes):
        return qstage.requantize(self.acc(), self.stage(**changes))

    def pad(self, value, paddings=((0, 1), (0, 1))):
        self.x = np.pad(self.x, [(0, 0), *paddings, (0, 0)], constant_values=value)
        self.layer["padding"] = 0

    def scaled_by(self, formula):
        stage, acc = self.stage(), self.acc().astype(np.int64)
        m, s = np.int64(stage.multiplier), np.int64(stage.right_shift)
        if match := re.fullmatch(r"(\w+)\(acc \* m / 2\^\(31 \+ s\)\)", formula):
            scaled = SHIFTS[match[1]](acc * m, 31 + s)
        elif match := re.fullmatch(r"(\w+)\((\w+)\(acc \* m / 2\^31\) / 2\^s\)", formula):
            scaled = SHIFTS[match[1]](SHIFTS[match[2]](acc * m, np.array(31)), s)
        else:
            way, real = re.fullmatch(r"(\w+)\(acc \* k\) in (\w+)", formula).groups()
            scaled = getattr(np, way)(acc.astype(real) * (m / 2.0 ** (31 + s)).astype(real))
        return np.clip(scaled + stage.zero_point, *stage.clamp)

    def follow(self, advice):
        if match := re.fullmatch(r"--like (\S+)(?: --rounding (\S+))?", advice):
            self.runtime |= {"like": match[1], "rounding": match[2]}
        elif match := re.fullmatch(r"(?:pad the input with (-?\d+), and )?pass input_zero_point=(-?\d+)", advice):
            if match[1]:
                self.pad(int(match[1]))
            self.layer["input_zero_point"] = int(match[2])
        elif match := re.fullmatch(r"pad the input with 0 by (.*), and pass padding=0", advice):
            self.pad(0, literal_eval(match[1]))
        elif match := re.fullmatch(r"pass (padding|bias)=(.*)", advice):
            self.layer[match[1]] = literal_eval(match[2])
        elif advice.startswith("bias["):
            exec(advice, {"bias": self.layer["bias"]})
        elif advice == "pass weight_scale[0] alone":
            self.weight_scale = self.weight_scale[0]
        elif advice == "pass activation=None":
            self.runtime["activation"] = None
        elif match := re.fullmatch(r"pass (?:zero_point=(-?\d+) and )?clamp=(.*)", advice):
            return self.outputs(zero_point=int(match[1] or self.runtime["zero_point"]), clamp=literal_eval(match[2]))
        elif match := re.fullmatch(r"use the multiplier (.*) with the rule (\w+)", advice):
            m = eval(match[1], {"m": np.int64(self.stage().multiplier)})
            return self.outputs(multiplier=m, rounding=match[2])
        elif match := re.fullmatch(r"scale by (.*)", advice):
            return self.scaled_by(match[1])
        elif advice == "apply .astype('int8') first":
            return np.clip(self.outputs(dtype="int16", clamp=None).astype(np.int8), *self.stage().clamp)
        elif match := re.fullmatch(r"apply (no clamp|only the lower bound), then .astype\('int8'\)", advice):
            low = None if match[1] == "no clamp" else self.stage().clamp[0]
            return self.outputs(dtype="int16", clamp=(low, None)).astype(np.int8)
        else:
            shape = literal_eval(re.fullmatch(r"np.moveaxis\(output, -1, 1\), of shape (.*)", advice)[1])
            return np.moveaxis(self.outputs(), -1, 1).reshape(shape).reshape(self.outputs().shape)
        return self.outputs()


@pytest.mark.parametrize("fault", ADVISED, ids=": ".join)
def test_the_advice_gives_the_devices_bytes(fault, rng):
    op = random_layer(
        rng, "CONV_2D", T((1, 40, 40, 6), "int8", 0.02, -21), 24, stride=(2, 2), activation=RELU6, spread=40
    )
    op.output.zero_point = -17
    for constant in op.inputs[1:]:  # small sums need short shifts, which often meet a tie
        constant.data, constant.scale = (constant.data + 16) // 32, constant.scale * 32
    op.inputs[1].scale *= np.float32(0.07 / op.output.scale)
    op.output.scale = 0.07
    model = qstage.Model(build([op]), like="tflite-micro")
    x = np.concatenate([random_values(rng, op.inputs[0]) for _ in range(4)])
    device = FAULTS[fault](Kernel.of(model.operators[0].node, "tflite-micro"), rng)(x)
    findings = outcome_of(model.operators[0], model, x, device).fault.diagnosis.findings
    assert findings
    for finding in findings:
        same(User(op, x).follow(finding.how), device)
