"""What SVDF, LSTM, TRANSPOSE_CONV and BATCH_MATMUL refuse, and the exports of the last two."""

import json
from dataclasses import replace

import model_maker as make
import numpy as np
import pytest
from cases.layers import batch_matmul_on, transpose_conv_on
from cases.recurrent import lstm_on, svdf_on
from model_maker import T, constant, random_tensor, random_values
from support import same

import qstage
from qstage._cli import main

MICRO, LITERT = "tflite-micro", "litert-ref"


def svdf(rng, state="int16", **keywords):
    return svdf_on(rng, random_tensor(rng, (1, 8)), state, **keywords)


def lstm(rng):
    return lstm_on(rng, random_tensor(rng, (2, 2, 8)), 4)


def transposed(rng, dtype="int8", bias="usual"):
    return transpose_conv_on(rng, random_tensor(rng, (1, 4, 5, 8), dtype), (4, 3), (2, 2), make.SAME, bias, 6)


def product(rng, batch=(2,), dtype="int8", is_constant=False, adjoints=(False, False)):
    return batch_matmul_on(rng, random_tensor(rng, (1, 2, 5, 7), dtype), 6, batch, dtype, is_constant, adjoints)


def with_input(op, place, tensor):
    op.inputs[place] = tensor
    return op


def edited(op, place, **changes):
    return with_input(op, place, replace(op.inputs[place], **changes))


def with_options(op, **options):
    return replace(op, options=op.options | options)


VECTOR = T((4,), "int16", 1.0, 0, [1, 2, 3, 4])
REFUSALS = [
    (LITERT, "misreads as int16", lambda rng: svdf(rng, "int8")),
    (LITERT, "not RELU", lambda rng: svdf(rng, activation=make.NONE)),
    (MICRO, "no bias", lambda rng: svdf(rng, has_bias=False)),
    (MICRO, "its bias has the scale", lambda rng: edited(svdf(rng), 3, scale=1.0)),
    (MICRO, "its rank is 0", lambda rng: with_options(svdf(rng), Rank=0)),
    (MICRO, "zero point of its int16 state is 3", lambda rng: edited(svdf(rng), 4, zero_point=3)),
    (MICRO, "shape of its state", lambda rng: edited(svdf(rng), 4, shape=(2, 1))),
    (LITERT, "CIFG", lambda rng: with_input(lstm(rng), 1, None)),
    (LITERT, "peepholes", lambda rng: with_input(lstm(rng), 10, VECTOR)),
    (LITERT, "a projection", lambda rng: with_input(lstm(rng), 16, VECTOR)),
    (LITERT, "layer normalization", lambda rng: with_input(lstm(rng), 21, VECTOR)),
    (LITERT, "diagonal", lambda rng: with_options(lstm(rng), DiagonalRecurrentTensors=True)),
    (LITERT, "5 intermediate", lambda rng: replace(lstm(rng), intermediates=())),
    (LITERT, "power of two", lambda rng: edited(lstm(rng), 19, scale=0.0003)),
    (LITERT, r"from 2\^-15 to 2\^-9", lambda rng: edited(lstm(rng), 19, scale=2.0**-8)),
    (MICRO, "lists 20 inputs", lambda rng: replace(op := lstm(rng), inputs=op.inputs[:20])),
    (MICRO, "not TANH", lambda rng: with_options(lstm(rng), FusedActivationFunction=make.RELU)),
    (MICRO, "zero point of its weights is 1", lambda rng: edited(lstm(rng), 2, zero_point=1)),
    (MICRO, "must have 2 x 4 values", lambda rng: edited(lstm(rng), 19, shape=(2, 3))),
    (MICRO, "its bias is int32", lambda rng: transposed(rng, "int16", "int32")),
    (LITERT, "its bias is int16", lambda rng: edited(transposed(rng, "int16"), 3, dtype="int16", data=range(6))),
    (LITERT, "its weights is int4", lambda rng: edited(transposed(rng), 1, dtype="int4")),
    (LITERT, "its input's height is 4", lambda rng: with_options(transposed(rng), StrideH=1)),
    (LITERT, "its stride", lambda rng: with_options(transposed(rng), StrideW=0)),
    (LITERT, "packed weights", lambda rng: with_options(transposed(rng), StrideW=2**30)),
    (LITERT, "output_shape", lambda rng: with_input(transposed(rng), 0, constant([1, 8, 10]))),
    (MICRO, "second operand is int8", lambda rng: edited(product(rng, dtype="int16"), 1, dtype="int8")),
    (LITERT, "must broadcast", lambda rng: edited(product(rng), 1, shape=(3, 7, 6))),
    (LITERT, "depths 7 and 8", lambda rng: edited(product(rng), 1, shape=(2, 8, 6))),
]


@pytest.mark.parametrize(("like", "message", "maker"), REFUSALS, ids=[message for _, message, _ in REFUSALS])
def test_refusal(like, message, maker, rng):
    content = make.build([maker(rng)])
    with pytest.raises(qstage.ValidationError, match=message):
        qstage.Model(content, like=like)._compiled.check_runs_whole()


EXPORTED = {
    "transposed": transposed,
    "transposed-int16": lambda rng: transposed(rng, "int16"),
    "matrix": lambda rng: product(rng, (), is_constant=True),
    "matrix-adjoint": lambda rng: product(rng, (1,), is_constant=True, adjoints=(True, True)),
    "matrices": lambda rng: product(rng, is_constant=True),
    "computed": lambda rng: product(rng, (1, 3, 1), adjoints=(True, False)),
    "computed-int16": lambda rng: product(rng, (1, 2), "int16"),
}


@pytest.mark.parametrize("name", EXPORTED)
def test_an_export_has_the_accumulators_and_diff_reads_them(name, rng, tmp_path, capsys):
    op, path, folder = EXPORTED[name](rng), tmp_path / "model.tflite", tmp_path / "vectors"
    path.write_bytes(make.build([op]))
    inputs, flags = [], []
    for place, tensor in enumerate(make.inputs_of([op])):  # two samples of each
        inputs.append(np.concatenate([random_values(rng, tensor) for _ in range(2)]))
        np.save(tmp_path / f"{place}.npy", inputs[-1])
        flags += ["--input", str(tmp_path / f"{place}.npy")]
    assert main(["export", str(path), str(folder), *flags]) == 0
    [own] = folder.glob("000_*")
    arrays = {file.stem: np.load(file) for file in own.glob("*.npy")}
    [entry] = json.loads((folder / "manifest.json").read_text("utf-8"))["operators"]
    stage = qstage.FixedPointScale(
        multiplier=arrays["multiplier"],
        right_shift=arrays["right_shift"],
        rounding=entry["rounding"],
        zero_point=entry["output_zero_point"],
        clamp=entry["clamp"],
        dtype=op.output.dtype,
        acc_dtype=arrays["acc"].dtype,
    )
    same(qstage.requantize(arrays["acc"], stage), arrays["output"])
    same(arrays["output"].ravel(), qstage.load(path)(*inputs).ravel())
    if name.startswith(("transposed", "matrix")):
        same(arrays["input"], inputs[0])
    assert main(["diff", str(path), str(folder)]) == 0

    np.save(own / "acc.npy", arrays["acc"] + 1)
    capsys.readouterr()
    assert main(["diff", str(path), str(folder)]) == 1
    assert "the accumulator must be" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["transposed", "matrix-adjoint"])
def test_diff_names_a_device_that_truncates(name, rng, tmp_path, capsys):
    path, folder = tmp_path / "model.tflite", tmp_path / "vectors"
    path.write_bytes(make.build([EXPORTED[name](rng)]))
    assert main(["export", str(path), str(folder)]) == 0
    [own] = folder.glob("000_*")
    model = qstage.load(path)
    stage = model.operators[0].layer.stage
    scaled = np.load(own / "acc.npy") * np.ldexp(np.float64(stage.multiplier), -31 - np.array(stage.right_shift))
    np.save(own / "output.npy", np.clip(np.floor(scaled) + stage.zero_point, *stage._bounds).astype(np.int8))
    capsys.readouterr()
    assert main(["diff", str(path), str(folder)]) == 1
    assert "truncation" in capsys.readouterr().out
