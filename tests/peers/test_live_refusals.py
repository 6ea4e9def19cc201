"""The live runtimes behave as qstage's refusals and the manual's exceptions say."""

import model_maker as make
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from model_maker import Op, T, random_values
from refusal_cases import DENSE, DEPTHWISE, XNNPACK_DECLINES, XNNPACK_RUNS, layer, transpose
from support import same
from whole_models import RUNNERS, X86

import qstage

pytestmark = pytest.mark.peers
only_x86 = pytest.mark.skipif(not X86, reason="this is the behaviour of the x86-64 build")
LITERT_REF = next(like for like in RUNNERS if like.startswith("litert-ref"))


def run_live(like, op, x):
    return RUNNERS[like](make.build([op]), [x], [len(op.inputs)])[0]


def run_default(op, x):
    """Returns the output of LiteRT's default interpreter, and whether XNNPACK computed it."""
    interpreter = Interpreter(model_content=make.build([op]), num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    delegated = any(each["op_name"] == "DELEGATE" for each in interpreter._get_ops_details())
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), delegated


@pytest.mark.skipif(LITERT_REF != "litert-ref", reason="litert stands for the current version")
@pytest.mark.parametrize("arguments", [*XNNPACK_RUNS, *(arguments for arguments, _ in XNNPACK_DECLINES)], ids=str)
def test_litert_computes_exactly_the_layers_that_xnnpack_runs(arguments, rng):
    op = layer(rng, **arguments)
    x, model = random_values(rng, op.inputs[0]), qstage.Model(make.build([op]), like="litert")
    live, delegated = run_default(op, x)
    assert (model.operators[0].layer is not None) == delegated
    if delegated and (X86 or x.dtype == np.int8):
        same(model(x), live)


@pytest.mark.parametrize("like", RUNNERS)
@pytest.mark.parametrize("stated", [0, 1])
def test_only_tflite_micro_trusts_a_wrong_depth_multiplier(like, stated, rng):
    op = layer(rng, DEPTHWISE)
    x = random_values(rng, op.inputs[0])
    right = qstage.Model(make.build([op]), like=like)(x)
    op.options["DepthMultiplier"] = stated
    assert np.array_equal(run_live(like, op, x), right) == (like == LITERT_REF)


@pytest.mark.parametrize("like", [like for like in RUNNERS if "@" not in like])
def test_the_runtimes_misread_an_int64_permutation(like, rng):
    x = np.arange(27, dtype=np.int8).reshape(3, 3, 3)
    same(run_live(like, transpose(rng, "int32"), x), x.transpose(2, 0, 1))
    assert not np.array_equal(run_live(like, transpose(rng, "int64"), x), x.transpose(2, 0, 1))


@only_x86
@pytest.mark.parametrize("like", RUNNERS)
@pytest.mark.parametrize(("zero_point", "end"), [(-5, 127), (100, -128)])
def test_quantize_differs_only_outside_int32(like, zero_point, end):
    x = np.float32([1e9, -1e9, np.inf, -np.inf, np.nan, 1e10, -1e10])
    op = Op("QUANTIZE", [T(x.shape, "float32")], T(x.shape, "int8", 0.5, zero_point))
    live = run_live(like, op, x)
    same(qstage.Model(make.build([op]), like=like)(x)[:2], live[:2])
    same(live[2:], [end] * 5)


@only_x86
def test_a_fully_connected_layer_differs_only_where_it_overflows_int32(rng):
    op = layer(rng, DENSE, depth=1, per_channel=False, weight={"scale": 1.0}, bias={"scale": 1.0, "data": [0] * 16})
    op.inputs[0].scale, op.output.scale = 1.0, 2.0**-20
    x, model = random_values(rng, op.inputs[0]), qstage.Model(make.build([op]), like=LITERT_REF)
    acc = model.operators[0].layer.accumulate(x.reshape(-1, 1))
    differs = model(x) != run_live(LITERT_REF, op, x)
    assert differs.any()
    assert not differs[abs(acc) < 2**11].any()
