"""The runtimes. A name never changes its meaning: another version is another row, `name@version`.

For what a name computes in a given layer, ask `TABLE[like].arithmetic(op, dtype, acc_dtype, per_channel)`, and for its
dtypes `TABLE[like].outputs(acc_dtype)`. A row's first two fields are only its usual case.
"""

from collections.abc import Mapping
from types import MappingProxyType

from .._base.file_format import Format
from .runtime import CMSIS_NN_SINGLE, LITERT_REF, MICRO, Cpu, Family, Interpreter, Quirk, Runtime, Special
from .steps import (
    as_float,
    as_integer,
    away,
    by_reciprocal,
    even,
    even_zp,
    even_zp_reciprocal,
    in_f32,
    in_f32_flushed,
    in_f64,
    product_in_f32,
)

_BYTES, _SIGNED, _ALL = "uint8 int8", "int8 int16", "uint8 int8 int16"

_SCALE16 = Special("int64", rounding="scale16")
_FC_IN_F64 = Special("fc", rounding="f64_away")
_FC_PRODUCT = Special("fc per-tensor", combine=product_in_f32)
_UINT8_PRODUCT = Special("uint8", combine=product_in_f32)

_MICRO_QUIRKS = frozenset({Quirk.TRUSTS_DEPTH_MULTIPLIER, Quirk.MISREADS_INT32_DEPTHWISE_BIAS, Quirk.RESETS_VARIABLES})
_MICRO_QUIRKS |= {Quirk.ALLOWS_INT16_ZERO_POINTS}
_OLD_MICRO_QUIRKS = _MICRO_QUIRKS | {Quirk.SOME_BUILDS_SUM_16X8_IN_INT32, Quirk.SOME_BUILDS_IGNORE_HALF_PIXELS}
_REFERENCE_QUIRKS = frozenset({Quirk.MISREADS_INT4_DEPTHWISE_WEIGHTS})
_XNNPACK_QUIRKS = frozenset({Quirk.TRUSTS_DEPTH_MULTIPLIER, Quirk.ONLY_XNNPACK_LAYERS})
_DEFAULT_QUIRKS = _XNNPACK_QUIRKS | _REFERENCE_QUIRKS
_ARM64_QUIRKS = _DEFAULT_QUIRKS | {Quirk.FUSES_MULTIPLY_ADD}

_DEFAULT_ON_X86 = Family.XNNPACK_X86, Family.XNNPACK, Family.BUILTIN_X86, Family.BUILTIN
_DEFAULT_ON_ARM64 = Family.XNNPACK_ARM64, Family.XNNPACK, Family.BUILTIN_ARM64, Family.BUILTIN

# An old version has only the operations that were recorded from it, in these types.
_RECORDED = dict.fromkeys(
    (
        "Add",
        "Mul",
        "Mean",
        "AveragePool",
        "MaxPool",
        "Softmax",
        "Logistic",
        "Transpose",
        "Pad",
        "Concatenate",
        "ResizeNearest",
    ),
    _BYTES,
) | {
    "FullyConnected": "int8 uint8 int16",
    "Convolution": "int8 uint8 int16",
    "Reshape": f"{_ALL} float32",
    "Quantize": f"{_BYTES} int8>uint8 uint8>int8 float32>int8 float32>uint8",
    "Dequantize": "int8>float32 uint8>float32",
}

# CMSIS-NN has these kernels. The moves do no arithmetic, so its rounding flag cannot change them.
_CMSIS_NN_KERNELS = "FullyConnected Convolution Add Mul AveragePool MaxPool Softmax"
_MOVES = "Reshape ExpandDims Transpose Pad PadWithValue Concatenate Pack Unpack Split SplitBySizes Slice StridedSlice"
_MOVES += " Gather ResizeNearest SpaceToBatch BatchToSpace ReadVariable AssignVariable"
_WITH_CMSIS_NN = dict.fromkeys(f"{_CMSIS_NN_KERNELS} {_MOVES}".split(), "int8")
_WITH_CMSIS_NN |= {"Declaration": "none", "Folded": "int32 int64"}

LITERT_REFERENCE = DEFAULT_FOR_TFLITE = "litert-ref"
DEFAULT_FOR = {Format.TFLITE: DEFAULT_FOR_TFLITE, Format.ONNX: "onnxruntime"}
# The name of LiteRT's default interpreter on each kind of CPU.
LITERT_BY_CPU = {Cpu.X86_64: "litert", Cpu.ARM64: "litert-arm64", Cpu.CORTEX_A53: "litert-a53"}
ORT_BY_CPU = {Cpu.X86_64: "onnxruntime", Cpu.ARM64: "onnxruntime-arm64", Cpu.CORTEX_A53: "onnxruntime-arm64"}

# fmt: off
# Among equal matches, `identify` lists these before the others.
FIRST = {
    "tflite-micro": Runtime(
        "double", in_f64, away, _SIGNED,
        "TensorFlow Lite Micro from October 2026 (run: 0.dev20261023182759 on x86-64)",
        specials=(_SCALE16,), has_int64=True,
        families=(MICRO,), quirks=_MICRO_QUIRKS, interpreter=Interpreter.MICRO),
    "litert": Runtime(
        "f32", in_f32, even_zp, _BYTES,
        "LiteRT's default interpreter on x86-64, and its int8 layers on any CPU "
        "(run: 2.4.1 on x86-64, and int8 layers on emulated arm64)",
        families=_DEFAULT_ON_X86, quirks=_DEFAULT_QUIRKS, interpreter=Interpreter.LITERT_DEFAULT,
        fallback="litert-ref"),
    "litert-uint8-arm64": Runtime(
        "single", in_f32, even_zp, "uint8",
        "LiteRT's default, uint8 models on arm64 (run: 2.4.1 on an emulated Cortex-A72)",
        quirks=_XNNPACK_QUIRKS, interpreter=Interpreter.LITERT_DEFAULT),
    "litert-uint8-a53": Runtime(
        "rndnu16", in_f32, even_zp, "uint8",
        "LiteRT's default, uint8 models on Cortex-A53, except depthwise layers with a depth multiplier of 1 "
        "and at most 25 taps (run: 2.4.1, emulated)",
        quirks=_XNNPACK_QUIRKS | {Quirk.SMALL_DEPTHWISE_ROUNDS_ONCE}, interpreter=Interpreter.LITERT_DEFAULT),
    "litert-builtin-x86": Runtime(
        "double_up", in_f64, away, _ALL,
        "LiteRT with no delegate, on x86 with AVX (run: 2.4.1 on x86-64)",
        interpreter=Interpreter.LITERT_BUILTIN),
    "litert-builtin-arm64": Runtime(
        "single", in_f64, away, _ALL,
        "LiteRT with no delegate, on arm64 (run: 2.4.1, emulated)",
        interpreter=Interpreter.LITERT_BUILTIN),
    "litert-builtin-arm64-1row": Runtime(
        "double_up", in_f64, away, _BYTES,
        "LiteRT with no delegate, on arm64: one row, >= 4 channels, depth >= 8 (run: 2.4.1, emulated)",
        interpreter=Interpreter.LITERT_BUILTIN),
    "litert-ref-conv": Runtime(
        "double", in_f64, away, _ALL,
        "LiteRT's reference convolutions (run: 2.4.1 on x86-64)",
        specials=(_SCALE16,), has_int64=True,
        interpreter=Interpreter.LITERT_REFERENCE),
    "litert-ref-fc": Runtime(
        "f64_away", in_f64, away, _ALL,
        "LiteRT's reference fully connected layer (run: 2.4.1 on x86-64)",
        has_int64=True,
        interpreter=Interpreter.LITERT_REFERENCE),
    "onnxruntime": Runtime(
        "f32", in_f32, even, _BYTES,
        "ONNX Runtime on x86-64 with AVX2, with int8 groups fused and sums that do not saturate, and its layers on "
        "any CPU (run: 1.32 on x86-64)",
        families=(Family.ORT_X86, Family.ORT), format=Format.ONNX, interpreter=Interpreter.ONNX_RUNTIME),
    "onnx-ref-matmul": Runtime(
        "f64", in_f32, even, _BYTES,
        "The ONNX reference QLinearMatMul (run: onnx 1.24 on x86-64)"),
    "onnx-ref-conv": Runtime(
        "f64_zp", in_f32, even, _BYTES,
        "The ONNX reference QLinearConv (run: onnx 1.24 on x86-64)"),
    "torch-fbgemm": Runtime(
        "f32", in_f32, even_zp_reciprocal, "uint8",
        "PyTorch's FBGEMM engine (run: 2.13 on x86-64)",
        add_real_bias=as_float),
    "torch-qnnpack": Runtime(
        "f32", by_reciprocal, even_zp_reciprocal, "uint8",
        "PyTorch's QNNPACK engine (run: 2.13 on x86-64)",
        add_real_bias=as_integer),
    "acl": Runtime(
        "double", in_f32_flushed, away, _BYTES,
        "Arm Compute Library 20.08 (run: Debian 12's, on emulated arm64)"),
}

TABLE = FIRST | {
    "litert-ref": Runtime(
        "double", in_f64, away, _ALL,
        "LiteRT's reference kernels as built for x86-64, by op (run: 2.4.1 on x86-64)",
        specials=(_SCALE16, _FC_IN_F64), has_int64=True,
        families=(LITERT_REF,), quirks=_REFERENCE_QUIRKS, interpreter=Interpreter.LITERT_REFERENCE),
    "litert-arm64": Runtime(
        "f32", in_f32, even_zp, _BYTES,
        "LiteRT's default interpreter on arm64, except Cortex-A53 and A55 (run: 2.4.1, emulated)",
        specials=(Special("uint8", rounding="single"),),
        families=_DEFAULT_ON_ARM64, quirks=_ARM64_QUIRKS, interpreter=Interpreter.LITERT_DEFAULT,
        fallback="litert-ref"),
    "litert-a53": Runtime(
        "f32", in_f32, even_zp, _BYTES,
        "LiteRT's default interpreter on Cortex-A53 and A55. For uint8, op is depthwise only if a layer has one input "
        "and one output channel in each group, and at most 25 taps (run: 2.4.1, emulated)",
        specials=(Special("uint8", rounding="rndnu16"), Special("uint8 depthwise", rounding="single")),
        families=_DEFAULT_ON_ARM64, quirks=_ARM64_QUIRKS | {Quirk.SMALL_DEPTHWISE_ROUNDS_ONCE},
        interpreter=Interpreter.LITERT_DEFAULT, fallback="litert-ref"),
    "onnxruntime-arm64": Runtime(
        "f32", in_f32, even, _BYTES,
        "ONNX Runtime on arm64 (run: 1.32, emulated)",
        families=(Family.ORT_ARM64, Family.ORT), quirks=frozenset({Quirk.FUSES_MULTIPLY_ADD}),
        format=Format.ONNX, interpreter=Interpreter.ONNX_RUNTIME),
    "cmsis-nn-single": Runtime(
        "single", in_f64, away, "int8",
        "CMSIS-NN built with CMSIS_NN_USE_SINGLE_ROUNDING, with TFLite Micro's multipliers "
        "(run: commit 99f736a6 on x86-64 and on an emulated Cortex-M55)",
        families=(CMSIS_NN_SINGLE, MICRO), only=_WITH_CMSIS_NN, quirks=_MICRO_QUIRKS),
    "tflite-micro@2026.09": Runtime(
        "double", in_f64, away, _SIGNED,
        "TensorFlow Lite Micro of February to September 2026 "
        "(run: 0.dev20260203175027 and 0.dev20260930204519 on x86-64)",
        specials=(_SCALE16, _FC_PRODUCT), has_int64=True,
        families=(MICRO,), only=_RECORDED, quirks=_OLD_MICRO_QUIRKS, interpreter=Interpreter.MICRO),
    "litert-ref@2.3": Runtime(
        "double", in_f64, away, _ALL,
        "LiteRT 2.3's reference kernels, by op (run: 2.3.0 on x86-64)",
        specials=(_SCALE16, _UINT8_PRODUCT, Special("fc", "f64_away", in_f64)), has_int64=True,
        families=(LITERT_REF,), only=_RECORDED, quirks=_REFERENCE_QUIRKS | {Quirk.MUL_SCALE_IN_FLOAT32},
        interpreter=Interpreter.LITERT_REFERENCE),
    "litert-builtin-x86@2.3": Runtime(
        "double_up", in_f64, away, _ALL,
        "LiteRT 2.3 with no delegate, on x86 with AVX (run: 2.3.0 on x86-64)",
        specials=(_UINT8_PRODUCT, _FC_PRODUCT),
        interpreter=Interpreter.LITERT_BUILTIN),
    "litert-builtin-arm64@2.3": Runtime(
        "single", in_f64, away, _ALL,
        "LiteRT 2.3 with no delegate, on arm64 (run: 2.3.0, emulated)",
        specials=(_UINT8_PRODUCT, _FC_PRODUCT),
        interpreter=Interpreter.LITERT_BUILTIN),
    "acl@24.11": Runtime(
        "double", in_f32, away, _BYTES,
        "Arm Compute Library 24.11 (run: Debian 13's, on emulated arm64)"),
    "acl@53": Runtime(
        "floor_up", in_f32, away, _BYTES,
        "Arm Compute Library 52 and 53 (run: 52.6 and 53.2, on emulated arm64)",
        specials=(Special("depthwise", rounding="double"),)),
}
# fmt: on

RUNTIMES: Mapping[str, str] = MappingProxyType({name: row.description for name, row in TABLE.items()})
