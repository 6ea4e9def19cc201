"""examples/model_bench.c on the host. Its kernels use only an export, so a pass shows that the export is complete."""

import json
import subprocess
import zlib
from itertools import islice

import model_cases
import model_maker as make
import numpy as np
import pytest
from bench_support import PRINT_ALL, WARNINGS, Bench, wrong_operators
from support import draw, need, real_model

pytestmark = pytest.mark.host

LAST_PRODUCT = [("for (; k < depth; k++)", "for (; k < depth - 1; k++)")]
LEFT_OVER_BIAS = [("int32_t acc = bias[c] + ", "int32_t acc = ")]
MOVES = "RESHAPE TRANSPOSE PAD PADV2 CONCATENATION PACK UNPACK SPLIT SPLIT_V SLICE STRIDED_SLICE"
IN_BOTH = f"ADD MUL AVERAGE_POOL_2D MAX_POOL_2D SOFTMAX {MOVES}"
KINDS = {"cmsis-nn-single": IN_BOTH, "tflite-micro": f"{IN_BOTH} SUB MEAN LOGISTIC TANH HARD_SWISH QUANTIZE"}


def passes(bench):
    report = bench.diff(bench.run())
    assert (bench.status, report["status"], report["unused"]) == (0, 0, [])
    return [each["mismatches"] for each in report["operators"]]


def side_by_side(ops):
    return make.build(ops, outputs=[tensor for op in ops for tensor in op.outputs])


def small_operators(rng, case):
    """Large tensors would only keep the compiler busy."""
    while True:
        op, _ = model_cases.draw(rng, case)
        if all(np.prod(tensor.shape) <= 3000 for tensor in (*op.inputs, *op.outputs) if tensor):
            yield op


def odd_layers(rng):
    def layer(kind, channels, outputs, **keywords):
        return make.random_layer(rng, kind, make.random_tensor(rng, (2, 7, 6, channels)), outputs, **keywords)

    window = {"kernel": (3, 2), "stride": (2, 1), "dilation": (1, 2)}
    return [
        layer("CONV_2D", 11, 7, **window),
        layer("CONV_2D", 6, 10, groups=2, padding=make.VALID, activation=make.RELU6),
        layer("DEPTHWISE_CONV_2D", 3, 9, **window),
        layer("DEPTHWISE_CONV_2D", 1, 5),
        layer("FULLY_CONNECTED", 19, 6, per_channel=False, bias_dtype=None),
        layer("FULLY_CONNECTED", 9, 5, weight_dtype="int4"),
    ]


@pytest.mark.parametrize("like", KINDS)
def test_every_kernel_on_generated_operators(tmp_path, like):
    rng = np.random.RandomState(25)
    cases = [f"{kind}-int8-int8" for kind in KINDS[like].split()]
    if like == "tflite-micro":
        cases += ["TRANSPOSE_CONV-int8-int8", "PAD-int16-int16", "QUANTIZE-int8-int16", "SPLIT-int16-int16"]
    ops = odd_layers(rng) + [op for case in cases for op in islice(small_operators(rng, case), 4)]
    assert passes(Bench(tmp_path, side_by_side(ops), like)) == [0] * len(ops)


@pytest.mark.parametrize("name", ["ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"])
def test_real_models(tmp_path, name):
    assert set(passes(Bench(tmp_path, real_model(name).read_bytes()))) == {0}


@pytest.mark.parametrize("flags", [[], [PRINT_ALL]])
def test_exactly_the_wrong_operators_are_reported(tmp_path, flags):
    bench = Bench(tmp_path, make.small_network())
    log = bench.run(LAST_PRODUCT, flags)
    report = bench.diff(log)
    assert (bench.status, report["status"], wrong_operators(report)) == (1, 1, [0, 2, 6])
    assert [each["index"] for each in report["operators"] if each["mismatches"] == 0] == [1, 3, 4, 5, 7]
    assert log.count("output:") == (3 if flags else 1)


def test_a_batch(tmp_path, rng):
    np.save(tmp_path / "x.npy", draw(rng, (3, 12, 12, 3), "int8"))
    bench = Bench(tmp_path, make.small_network(), export_options=["--input", tmp_path / "x.npy"])
    assert passes(bench) == [0] * 8
    report = bench.diff(bench.run(LEFT_OVER_BIAS))
    assert (wrong_operators(report), report["operators"][6]["mismatches"]) == ([6], 3 * 2)


def test_frames_of_a_model_with_state(tmp_path, rng):
    np.save(tmp_path / "x.npy", draw(rng, (4, 1, 1, 8), "int8"))
    bench = Bench(
        tmp_path, make.streaming_network(), options=["--stream"], export_options=["--input", tmp_path / "x.npy"]
    )
    assert passes(bench).count(0) == 6


def test_float_ends_are_not_run(tmp_path, rng):
    layer = make.random_layer(rng, "FULLY_CONNECTED", make.random_tensor(rng, (1, 21)), 7)
    first = make.Op("QUANTIZE", [make.T((1, 21), "float32")], layer.inputs[0])
    last = make.Op("DEQUANTIZE", [layer.output], make.T((1, 7), "float32"))
    bench = Bench(tmp_path, make.build([first, layer, last]))
    log = bench.run()
    assert ("op 0 not run\n" in log, bench.status, bench.diff(log)["status"]) == (True, 2, 2)
    report = bench.diff(log, "--partial")
    assert (report["status"], [each["mismatches"] for each in report["operators"]]) == (0, [None, 0, None])


def test_another_arithmetic_is_not_run(tmp_path):
    bench = Bench(tmp_path, make.small_network(), "litert")
    report = bench.diff(bench.run(), "--partial")
    assert (bench.status, report["status"]) == (2, 0)
    assert [each["kind"] for each in report["operators"] if each["mismatches"] == 0] == ["RESHAPE"]


def test_the_layers_of_a_model_that_does_not_run_whole(tmp_path):
    bench = Bench(tmp_path, make.small_network(), "acl")
    report = bench.diff(bench.run(), "--partial")
    assert [each["index"] for each in report["operators"] if each["mismatches"] == 0] == [0, 1, 2, 6]
    assert wrong_operators(bench.diff(bench.run(LAST_PRODUCT))) == [0, 2, 6]


@pytest.mark.parametrize(("network", "like"), [("small", "litert"), ("small", "acl"), ("streaming", "tflite-micro")])
def test_the_header_is_clean_c_and_cxx(tmp_path, network, like):
    bench = Bench(tmp_path, getattr(make, f"{network}_network")(), like)
    for compiler in ["cc", "-xc", "-std=c99"], ["g++", "-xc++", "-std=c++11"]:
        command = [*compiler, *WARNINGS, "-Wconversion", "-fsyntax-only", "-I", bench.export, "-"]
        subprocess.run(command, input='#include "model.h"\n' * 2, text=True, check=True)


def test_the_crcs_are_those_of_zlib(tmp_path):
    bench = Bench(tmp_path, make.small_network())
    header = (bench.export / "007_softmax/vectors.h").read_text()
    crc = zlib.crc32(np.array(header.partition("{")[2].partition("}")[0].split(",")[:-1]).astype(np.int8).tobytes())
    assert json.loads((bench.export / "manifest.json").read_text())["operators"][7]["outputs"][0]["crc32"] == crc
    assert f"op 7 crc32 {crc:#010x}\n" in bench.run()


@pytest.mark.parametrize(("layout", "run"), [([], [7]), (["--layout", "nhwc"], [1, 2, 3, 7])])
def test_an_onnx_export_names_only_the_kernels_that_fit(tmp_path, layout, run):
    bench = Bench(tmp_path, need("onnx_maker").small_network(), "onnxruntime", ["--rounding", "double", *layout])
    operators = bench.diff(bench.run(), "--partial")["operators"]
    assert not any(each["cause"] for each in operators)
    assert [index for index in (1, 2, 3, 7) if operators[index]["mismatches"] == 0] == run
