"""The state of SVDF and LSTM against the installed runtimes. It shows errors that an int8 output rounds away."""

from dataclasses import replace

import model_maker as make
import numpy as np
import pytest
from cases.recurrent import LSTM, lstm_on
from model_cases import cases_of, models_of
from model_maker import T, random_tensor, random_values
from support import same
from whole_models import STREAMS

import qstage

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:.*experimental_preserve_all_tensors")]

LIKES = [like for like in STREAMS if "@" not in like]
CASES = [(like, case) for like in LIKES for case in cases_of(like) if case.startswith(("SVDF", LSTM))]
INPUT_GATE, CELL_GATE = 0, 2


def check_state(like, content, frames):
    model = qstage.Model(content, like=like)._compiled
    [operator], state = model.operators, [each.first for each in model.states]
    first = len(operator.node.inputs) - len(state)  # the maker numbers the tensors in the order of their use
    live = STREAMS[like](content, frames, range(first, first + len(state)))
    for inputs, expected in zip(frames, live, strict=True):
        state = model.stream_program([*inputs, *state])[1:]
        for ours, theirs in zip(state, expected, strict=True):
            same(ours, theirs)


@pytest.mark.parametrize(("like", "case"), CASES)
def test_state(like, case):
    for content, frames in models_of(case, 40):
        check_state(like, content, frames)


@pytest.mark.parametrize("gate", [INPUT_GATE, CELL_GATE])
@pytest.mark.parametrize("like", LIKES)
def test_every_value_of_a_gate(like, gate, rng):
    """The gate is 256 * x + bias, and the other gates are at their largest, so the cell state is its function."""
    x = T((256, 1, 4), "int8", 2.0**-6, 0)
    op = lstm_on(rng, x, 256)
    op.options |= {"TimeMajor": False, "CellClip": 0.0}
    for number in range(4):
        is_swept = number == gate
        op.inputs[1 + number] = T((256, 4), "int8", 2.0**-6, 0, np.full((256, 4), 64 if is_swept else 0))
        op.inputs[12 + number] = T((256,), "int32", 2.0**-12, 0, np.arange(256) if is_swept else np.full(256, 32767))
    op.inputs[18] = replace(op.inputs[18], shape=(256, 256))
    op.inputs[19] = replace(op.inputs[19], shape=(256, 256), scale=2.0**-15)
    values = np.arange(-128, 128, dtype=np.int8).repeat(4).reshape(x.shape)
    check_state(like, make.build([op]), [[values]])


@pytest.mark.skipif("tflite-micro" not in LIKES, reason="it needs the current TFLite Micro")
@pytest.mark.parametrize("exponent", [*range(-20, 0), -12.6, -11.3])
def test_cell_scales_that_only_micro_takes(exponent, rng):
    op = lstm_on(rng, random_tensor(rng, (3, 6, 9)), 30)
    op.inputs[19] = replace(op.inputs[19], scale=2.0**exponent)
    check_state("tflite-micro", make.build([op]), [[random_values(rng, op.inputs[0])] for _ in range(4)])
