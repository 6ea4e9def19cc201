"""LiteRT's kernels on this CPU. `make test-peers` runs this file again on two emulated ones."""

import os
from functools import partial

import ai_edge_litert
import pytest
from ai_edge_litert.interpreter import OpResolverType
from one_layer import run_layer
from runners import run_litert
from ties import check, draw, dtypes
from whole_layers import check_16x8_layers

from qstage._check.host import host_cpu
from qstage._runtimes.table import LITERT_BY_CPU

pytestmark = pytest.mark.peers

DEFAULT, REFERENCE = OpResolverType.AUTO, OpResolverType.BUILTIN_REF
BUILTIN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
ALL, PRODUCTS = ["fc", "conv", "depthwise"], ["fc", "conv"]
X86 = os.uname().machine == "x86_64"
OLD = ai_edge_litert.__version__.startswith("2.3.")


def old_names_here():
    """The same as `names_here`, for `make test-old-peers`."""
    builtin = "litert-builtin-x86@2.3" if X86 else "litert-builtin-arm64@2.3"
    yield builtin, BUILTIN, PRODUCTS, 5, dtypes(builtin)
    yield "litert-builtin-x86@2.3", BUILTIN, PRODUCTS, 1, ["uint8", "int8"]  # arm64 rounds one row as x86 does
    yield "litert-ref@2.3", REFERENCE, ALL, 1, dtypes("litert-ref@2.3")


def names_here():
    """Yields (like, kernels, operators, rows, dtypes)."""
    if X86:
        yield "litert", DEFAULT, ALL, 5, dtypes("litert")
        yield "litert-builtin-x86", BUILTIN, PRODUCTS, 5, dtypes("litert-builtin-x86")
    else:
        yield "litert", DEFAULT, ALL, 5, ["int8"]
        yield "litert-uint8-arm64", DEFAULT, ["depthwise"], 5, dtypes("litert-uint8-arm64")
        by_cpu = {"cortex-a53": "litert-uint8-a53", "cortex-a72": "litert-uint8-arm64"}
        if like := by_cpu.get(os.environ.get("QEMU_CPU")):
            yield like, DEFAULT, PRODUCTS, 5, dtypes(like)
        like = LITERT_BY_CPU[host_cpu()]
        yield like, DEFAULT, ALL, 5, ["uint8"]  # its int8 layers are those of litert
        yield "litert-builtin-arm64", BUILTIN, PRODUCTS, 5, dtypes("litert-builtin-arm64")
        yield "litert-builtin-arm64-1row", BUILTIN, PRODUCTS, 1, dtypes("litert-builtin-arm64-1row")
    yield "litert-ref-conv", REFERENCE, ["conv", "depthwise"], 1, dtypes("litert-ref-conv")
    yield "litert-ref-fc", REFERENCE, ["fc"], 1, dtypes("litert-ref-fc")
    yield "litert-ref", REFERENCE, ALL, 1, dtypes("litert-ref")


LAYERS = [
    pytest.param(like, kernels, op, rows, dtype, per_channel, id=f"{like}-{op}-{dtype}-{scales}")
    for like, kernels, operators, rows, types in (old_names_here() if OLD else names_here())
    for op in operators
    for dtype in types
    for per_channel, scales in enumerate(["per_tensor", "per_channel"])
    # uint8 has no scales per channel, and int16 depthwise no int32 bias.
    if not (dtype == "uint8" and per_channel) and (dtype, op) != ("int16", "depthwise")
]


@pytest.mark.parametrize(("like", "kernels", "op", "rows", "dtype", "per_channel"), LAYERS)
def test_name(like, kernels, op, rows, dtype, per_channel, rng):
    check(like, partial(run_layer, partial(run_litert, kernels), op, rows=rows), draw(rng, dtype, per_channel), op)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("op", ALL)
@pytest.mark.parametrize("like", ["litert-ref@2.3" if OLD else "litert-ref"])
def test_name_with_an_int64_bias(like, op, per_channel, rng):
    cases = draw(rng, "int16", per_channel, acc_dtype="int64")
    check(like, partial(run_layer, partial(run_litert, REFERENCE), op), cases, op)


@pytest.mark.parametrize("op", ALL)
@pytest.mark.parametrize("like", ["litert-ref@2.3" if OLD else "litert-ref"])
def test_whole_16x8_layers(like, op, rng):
    check_16x8_layers(like, partial(run_litert, REFERENCE), op, rng)
