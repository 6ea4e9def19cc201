"""A model file is untrusted. Whatever it holds, it is refused with a ValidationError or it runs cleanly.

As a script it fuzzes for longer: `PYTHONPATH=tests python tests/models/test_model_safety.py FIRST_SEED SECONDS`.
"""

import sys
import time
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import pairwise

import model_cases
import model_maker as make
import numpy as np
import pytest
from model_maker import Op, T, constant, integers, pick
from support import IS_32_BIT, same

import qstage

INT32_MAX = 2**31 - 1
INTEGERS = [0, 1, 2, 3, 4, 7, 16, 17, 127, 255, 256, 2**15, 2**16, 2**24, 2**30, INT32_MAX, -1, -2, -129, -(2**31)]
REALS = [0.0, -1.0, 1e-45, 1e-38, 1e-20, 1e-9, 1e-5, 1.0, 1e4, 1e9, 1e20, 3e38, np.inf, np.nan]
TYPES = ["int8", "uint8", "int16", "int32", "int64", "int4", "float16", "float32", "float64", "bool", "string"]
QUICK = 2**24  # a run that costs more is sound, but too long for a test


@cache
def originals():
    """For each, its operators and its bytes."""
    rng, cases = np.random.RandomState(0), model_cases.cases_of("litert-ref")
    graphs = [[model_cases.draw(rng, case)[0]] for case in cases for _ in range(2)]
    graphs += [make.small_network_ops(), make.padded_convolution_ops(rng)] * 10
    return [(ops, make.build(ops)) for ops in graphs]


def with_damaged_bytes(rng, content):
    """Tables lie mostly at the start, ahead of the weights."""
    damaged = bytearray(content)
    for _ in range(integers(rng, 1, 3)):
        place = integers(rng, 0, min(len(content), pick(rng, [600, 2000, len(content)])) - 4)
        if rng.random() < 0.5:
            damaged[place] ^= 1 << integers(rng, 0, 7)
        else:
            damaged[place & ~3 : (place & ~3) + 4] = pick(rng, INTEGERS).to_bytes(4, "little", signed=True)
    return bytes(damaged[: integers(rng, 0, len(content))] if rng.random() < 0.1 else damaged)


def edit_a_field(rng, ops):
    op = pick(rng, ops)
    tensors = list(filter(None, [*op.inputs, op.output]))
    tensor, number = pick(rng, tensors), pick(rng, INTEGERS)
    match pick(rng, ["option", "option", "size", "sizes", "rank", "scale", "zero point", "type", "data", "operand"]):
        case "option" if names := [name for name, value in op.options.items() if not isinstance(value, list)]:
            name = pick(rng, names)
            is_word = name.startswith(("Stride", "Dilation", "Filter", "Axis", "Depth"))
            small = number % 2 == 1 if isinstance(op.options[name], bool) else number % 5
            op.options[name] = pick(rng, REALS) if name == "Beta" else number if is_word else small
        case "size" if tensor.shape:
            axis = integers(rng, 0, len(tensor.shape) - 1)
            tensor.shape = (*tensor.shape[:axis], number, *tensor.shape[axis + 1 :])
        case "sizes" if tensor.shape:  # alike in all, so that they may still agree
            size = pick(rng, tensor.shape)
            for each in tensors:
                each.shape = tuple(number if n == size else n for n in each.shape)
        case "rank":
            ones = (1,) * integers(rng, 0, 6)
            for each in pick(rng, [[tensor], tensors]):
                each.shape = (*ones, *each.shape) if ones else each.shape[1:]
        case "scale":
            tensor.scale = pick(rng, [None, [1.0, 2.0], *REALS])
        case "zero point":
            tensor.zero_point = pick(rng, [number, 2**63 - 1, [0, 0]])
        case "type" if tensor.data is None:
            tensor.dtype = pick(rng, TYPES)
        case "data":
            words = np.array([pick(rng, INTEGERS[: pick(rng, [4, 99])]) for _ in range(integers(rng, 0, 8))], "i4")
            tensor.data = pick(rng, [None, words.tobytes()])
        case "operand":
            op.inputs.insert(integers(rng, 0, len(op.inputs)), pick(rng, [None, tensor]))
            del op.inputs[integers(rng, 0, len(op.inputs)) :]


def mutant(rng):
    ops, content = pick(rng, originals())
    if rng.random() < 0.4:
        return with_damaged_bytes(rng, content)
    ops = deepcopy(ops)
    for _ in range(integers(rng, 1, 2)):
        edit_a_field(rng, ops)
    return make.build(ops, outputs=[ops[-1].output, *make.inputs_of(ops)[: integers(rng, 0, 1)]])


def outcome(seed):
    rng = np.random.RandomState(seed)
    content, like = mutant(rng), pick(rng, ["litert-ref", "litert-ref", "tflite-micro", "litert"])
    try:
        model = qstage.Model(content, like=like, backend=pick(rng, qstage.backends()))
        if model._compiled.refusal or model._compiled.program.cost > QUICK:
            return "loaded"
        inputs = [np.frombuffer(rng.bytes(each.nbytes), each.dtype).reshape(each.shape) for each in model.inputs]
        model(*inputs)
        model.trace(*inputs)
    except qstage.ValidationError:
        return "refused"
    except BaseException:
        print(f"the seed is {seed}")
        raise
    return "ran"


@pytest.mark.filterwarnings("ignore:.*so it could not run this model")
@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 1000), marks=pytest.mark.host)], ids=str)
def test_mutants_are_refused_or_run(seeds):
    counts = Counter(map(outcome, seeds))
    assert min(counts[each] for each in ("refused", "loaded", "ran")) > len(seeds) / 10


def test_every_truncation_is_refused():
    content = make.build(make.padded_convolution_ops(np.random.RandomState(0)))
    for length in range(0, len(content) - 16, 7):  # the last bytes pad an empty table
        with pytest.raises(qstage.ValidationError):
            qstage.Model(content[:length])


FAR = 2**28 if IS_32_BIT else INT32_MAX


@pytest.mark.parametrize("kind", make.LAYERS[:2])
@pytest.mark.parametrize("huge", ["stride", "dilation"])
def test_huge_steps_leave_one_cell_of_the_kernel_or_one_output(kind, huge, backend, rng):
    x = make.random_tensor(rng, (1, 5, 5, 8))
    op = make.random_layer(rng, kind, x, **{huge: (FAR, FAR)})
    values = make.random_values(rng, x)
    actual = qstage.Model(make.build([op]), backend=backend)(values)
    op.options |= {f"Stride{axis}" if huge == "stride" else f"Dilation{axis}Factor": 5 for axis in "HW"}
    same(actual, qstage.Model(make.build([op]), backend=backend)(values))


def test_a_huge_window_covers_the_image(rng):
    x = make.random_tensor(rng, (1, 4, 5, 3))
    values = make.random_values(rng, x)
    op = Op("MAX_POOL_2D", [x], replace(x, shape=(1, 1, 1, 3)), make.window(FAR, FAR, make.SAME))
    same(qstage.Model(make.build([op]))(values), values.max((1, 2), keepdims=True))


def chain(kind, x, count, *constants, **options):
    tensors = [x, *(replace(x) for _ in range(count))]
    return [Op(kind, [a, *constants], b, options) for a, b in pairwise(tensors)]


def sized(*shape):
    return T(shape, "int8", 1.0)


def too_much():
    """Yields small files that ask for too much, each with the cause."""
    one, large, image = sized(1, 1, 1, 1), sized(2**28), sized(1, 2**12, 2**12, 1)
    yield [Op("PAD", [sized(1), constant([[2**30, 0]])], sized(2**30 + 1))], "operator 0 .PAD.: the size in bytes"
    yield [Op("RESHAPE", [sized(*[INT32_MAX] * 8)], sized(*[INT32_MAX] * 8))], "the size in bytes"
    yield chain("RESHAPE", sized(*[1] * 9), 1), "the number of its axes"
    yield chain("RESHAPE", one, 4097), "the number of its operators"
    yield chain("RESHAPE", large, 40), "the work of one run"
    yield [Op("RESHAPE", [replace(large)], replace(large)) for _ in range(4)], "the memory of one run"
    yield [Op("MEAN", [image, constant([1, 2])], one, {"KeepDims": True})], "values in a mean"
    yield [Op("AVERAGE_POOL_2D", [image], one, make.window(2**12))], "values in its window"
    yield [Op("RESIZE_NEAREST_NEIGHBOR", [one, constant([1, 2**15])], sized(1, 1, 2**15, 1))], "height or width"
    yield [Op("CONCATENATION", [sized(1)] * 257, sized(257))], "the number of its inputs"
    shared = replace(sized(512, 512), data=np.ones((512, 512)))
    yield chain("FULLY_CONNECTED", sized(1, 512), 600, shared), "packed weights"
    thin = replace(sized(1, 2**10, 2**11, 1), data=bytes(2**21))  # packing pads it many times over
    yield chain("CONV_2D", one, 1, thin, StrideH=1, StrideW=1), "packed weights"
    tall = replace(sized(2**16, 2), data=bytes(2**17))
    yield [Op("FULLY_CONNECTED", [sized(1, 2), tall], sized(1, 2**16)) for _ in range(65)], "channels"


@pytest.mark.host
def test_limits():
    for ops, cause in too_much():
        with pytest.raises(qstage.ValidationError, match=f"{cause}.*; the limit is"):
            qstage.Model(make.build(ops))


def test_constants_that_must_be_copied_count_too():
    shared = T((2**18,), "float32", data=bytes(2**20))
    ops = [Op("RESHAPE", [shared], T(shared.shape, "float32")) for _ in range(140)]
    assert len(qstage.Model(make.build(ops, data_at=2**15)).operators) == 140
    with pytest.raises(qstage.ValidationError, match="unaligned constants"):
        qstage.Model(make.build(ops, data_at=2**15 + 1))


def test_a_trace_has_the_same_limit_on_memory():
    x = sized(1, 2**26)
    model = qstage.Model(make.build(chain("RESHAPE", x, 20)))
    with pytest.raises(qstage.ValidationError, match="the memory of one run"):
        model.trace(np.broadcast_to(np.int8(0), x.shape))


if __name__ == "__main__":
    seed, end, counts = int(sys.argv[1]), time.monotonic() + float(sys.argv[2]), Counter()
    while time.monotonic() < end:
        counts[outcome(seed + counts.total())] += 1
    print(counts.total(), dict(counts))
