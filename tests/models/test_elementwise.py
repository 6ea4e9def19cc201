"""What the operators between layers refuse, and the limit on their int16 tables."""

from dataclasses import replace

import numpy as np
import pytest
from cases.common import all_bytes
from model_maker import Op, T, build, constant, window

import qstage
from qstage._graph import limits

MICRO, LITERT, DEFAULT = "tflite-micro", "litert-ref", "litert"
NO_KERNEL = "leaves it to a kernel whose arithmetic qstage does not have"
SHIFTS = {"PotScaleInt16": True}


def words(scale=0.001, zero_point=0, shape=(2, 3)):
    return T(shape, "int16", scale, zero_point)


def octets(scale=0.1, shape=(2, 3)):
    return T(shape, "int8", scale)


def whole_image_pool(side):
    return Op("AVERAGE_POOL_2D", [words(shape=(1, side, side, 1))], words(shape=(1, 1, 1, 1)), window(side))


REFUSED = [
    (LITERT, Op("ADD", [words(zero_point=5), words()], words()), "zero point 5; it must be 0"),
    (MICRO, Op("MUL", [words(), words()], words(zero_point=5)), "zero point 5; it must be 0"),
    (MICRO, Op("SUB", [words(), words()], words(1e-8)), "output's scale is .* it must be above"),
    (LITERT, Op("SUB", [words(2**-10), words(2**-12)], words(2**-12), SHIFTS), "one must be the output's 2\\^-12"),
    (LITERT, Op("ADD", [words(0.5), words(0.5, shape=(3,))], words(0.5), SHIFTS), "does not broadcast"),
    (MICRO, Op("LOGISTIC", [words()], words()), "must have scale 1/32768"),
    (MICRO, Op("TANH", [words(6.0)], words(2**-15)), "it must be from 2\\^-40 to 5"),
    (MICRO, Op("SOFTMAX", [octets()], words(2**-15), {"Beta": 1.0}), "scale 1/65536 and zero point -32768"),
    (MICRO, whole_image_pool(257), "adds up 66,049 int16 values"),
    (MICRO, Op("MEAN", [words(shape=(70000,)), constant([0])], words(shape=())), "adds up 70,000 int16 values"),
    (MICRO, Op("LEAKY_RELU", [octets()], octets(), {"Alpha": np.nan}), "alpha is nan"),
    (MICRO, Op("PRELU", [words(), words()], words()), "alpha is int16"),
    (MICRO, Op("PRELU", [octets(shape=(3,)), octets()], octets()), "must broadcast to its input's"),
    (MICRO, Op("HARD_SWISH", [octets()], octets(1e-4)), "combined scale"),
    (DEFAULT, Op("MUL", [octets(1.0), octets(1.0)], octets(2**-8)), NO_KERNEL),
    (DEFAULT, Op("ADD", [octets(1.0), octets(1.0)], octets(2**-8)), NO_KERNEL),
    (DEFAULT, Op("ADD", [octets(2**-21, (3,)), octets(1.0)], octets(2.0)), NO_KERNEL),
    (DEFAULT, Op("LOGISTIC", [words(2**-12)], words(2**-15)), NO_KERNEL),
    (DEFAULT, Op("TANH", [words(2**-11)], words(2**-15)), NO_KERNEL),
    (DEFAULT, Op("TANH", [octets(shape=(1,) * 7)], octets(2**-7, (1,) * 7)), NO_KERNEL),
    (DEFAULT, Op("QUANTIZE", [T((2, 3), "float32")], octets(1e-40)), NO_KERNEL),
]


@pytest.mark.parametrize(("like", "op", "reason"), REFUSED)
def test_refusal(like, op, reason):
    with pytest.raises(qstage.ValidationError, match=reason):
        model = qstage.Model(build([op]), like=like)
        model(*(np.zeros(tensor.shape, tensor.dtype) for tensor in model.inputs))


@pytest.mark.parametrize("value", [32767, -32768])
@pytest.mark.parametrize("side", [17, 255])
def test_the_average_of_equal_int16_values_is_that_value(side, value):
    model = qstage.Model(build([whole_image_pool(side)]), like=MICRO)
    assert model(np.full((1, side, side, 1), value, np.int16)).item() == value


@pytest.mark.parametrize("like", ["litert", "cmsis-nn-single"])
def test_a_reported_product_differs_from_the_reference_in_362_pairs(like):
    a, b, y = (T((256, 256), "int8", *each) for each in [(0.0471, 3), (0.0193, -11), (0.0657, 5)])
    content, pairs = build([Op("MUL", [a, b], y)]), np.meshgrid(all_bytes("int8"), all_bytes("int8"))
    ours, reference = (qstage.Model(content, like=name)(*pairs) for name in (like, LITERT))
    assert np.count_nonzero(ours != reference) == 362


@pytest.mark.parametrize("kind", ["ADD", "SUB"])
def test_a_delegated_sum_is_one_weighted_sum(kind):
    [operator] = qstage.Model(build([Op(kind, [octets(0.1), octets(0.07)], octets(0.15))]), like=DEFAULT).operators
    assert [step.name for step in operator.steps] == ["weighted_sum"]


def test_a_difference_of_constant_integers_can_be_a_shape():
    sizes = Op("SUB", [constant([5, 4]), constant([2, 2])], T((2,), "int32"))
    model = qstage.Model(build([sizes, Op("RESHAPE", [octets(), sizes.output], octets(shape=(3, 2)))]))
    assert model.trace(np.zeros((2, 3), np.int8))[0].tolist() == [3, 2]


def rectifiers(scales):
    x = words()
    return build([Op("RELU", [x], replace(x, scale=scale)) for scale in scales])


def test_equal_int16_tables_are_shared():
    model = qstage.Model(rectifiers([0.002] * (limits.INT16_TABLES + 1)))
    assert len({op.steps[0].parameters.entries for op in model.operators}) == 1


def test_too_many_different_int16_tables_are_refused():
    with pytest.raises(qstage.ValidationError, match="different int16 tables is 513"):
        qstage.Model(rectifiers(np.linspace(0.001, 0.002, limits.INT16_TABLES + 1)))
