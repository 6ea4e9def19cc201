"""Input as users hold it: the clean result, or a refusal that names the cause."""

import array
import ctypes
import io
import mmap
from functools import partial

import numpy as np
import pytest
from support import same

import qstage

ONE = qstage.FloatScale(scale=1, dtype="int16")
RAW = np.int32([100, -2]).tobytes()
requantize = partial(qstage.requantize, stage=ONE)
NUMBER_READERS = [
    requantize,
    partial(qstage.reference.requantize, stage=ONE),
    lambda value: requantize([0] * 8, bias=value),
    lambda value: qstage.FloatScale(scale=value),
    lambda value: qstage.IntegerScale(multiplier=value, right_shift=0),
    lambda value: qstage.from_scales(1, value, 1, like="litert"),
]


class OnlyDLPack:
    def __init__(self, values, dtype):
        self._array = np.array(values, dtype)

    def __dlpack__(self, **keywords):
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class OnAnotherDevice(OnlyDLPack):
    def __dlpack__(self, **keywords):
        raise BufferError("not on the CPU")


class QuantizedTensor:
    is_quantized = True


def torch_dtype(name):
    return type("dtype", (), {"__module__": "torch", "__repr__": lambda _: f"torch.{name}"})()


REFUSED = {
    "bytes": (RAW, "np.frombuffer"),
    "bytearray": (bytearray(RAW), "np.frombuffer"),
    "view of bytes": (memoryview(RAW)[4:], "np.frombuffer"),
    "int32 cast to bytes": (memoryview(np.int32([100, -2])).cast("B"), "np.frombuffer"),
    "mmap": (mmap.mmap(-1, 8), "np.frombuffer"),
    "BytesIO": (io.BytesIO(RAW).getbuffer(), "np.frombuffer"),
    "masked": (np.ma.array([1, 2], mask=[0, 1]), "masked array"),
    "masked element": ([1, np.ma.masked], "masked array"),
    "object bools": (np.array([True, False], object), "it must (hold integers|be a real number)"),
    "bool among ints": ([2, True], "is bool"),
    "bool row": ([np.ones(2, bool), np.ones(2, int)], "is bool"),
    "quantized": (QuantizedTensor(), r"int_repr\(\)"),
    "GPU": (OnAnotherDevice([1], "i4"), "not on the CPU"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_at_any_depth_wherever_numbers_go(case):
    value, message = REFUSED[case]
    for read in NUMBER_READERS:
        for nested in value, [value, value], ([value],):
            with pytest.raises(qstage.ValidationError, match=message):
                read(nested)


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(qstage.ValidationError, match="cannot be read"):
        requantize(endless)


@pytest.mark.parametrize(
    "value",
    [
        memoryview(np.uint8([100, 2])),
        array.array("B", [100, 2]),
        memoryview(array.array("B", [100, 2])),
        (ctypes.c_uint8 * 2)(100, 2),
        memoryview(np.int32([100, 2]).tobytes()).cast("i"),
        np.array([100, np.int8(2)], object),
        OnlyDLPack([100, 2], "i4"),
        OnlyDLPack([100, 2], "u1"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_typed_containers_are_read(value):
    same(requantize(value), [100, 2])
    same(requantize([value, value], bias=value), [[200, 4]] * 2)


def test_layers_and_identify_read_the_same_containers():
    same(qstage.matmul(OnlyDLPack([[1, 2]], "u1"), OnlyDLPack([[3], [4]], "i1")), [[11]])
    given = ([8, 4], "i4"), ([9, 9], "i1"), ([0.5], "f4"), ([0.5, 1], "f4"), ([1], "f4"), ([4, 0], "i4")
    reports = []
    for container in np.array, OnlyDLPack:
        *arrays, bias = (container(*pair) for pair in given)
        reports.append(repr(qstage.identify(*arrays, bias=bias)))
    assert reports[0] == reports[1]
    for value, message in (QuantizedTensor(), "int_repr"), ([np.ma.ones(2, "i1")], "masked"):
        with pytest.raises(qstage.ValidationError, match=message):
            qstage.Linear(value)
    assert "int_repr" in qstage.validate(QuantizedTensor(), None, None, ONE).message


def test_dtypes():
    assert qstage.FloatScale(scale=1, dtype=torch_dtype("int16")) == ONE
    assert qstage.TensorInfo(3, torch_dtype("int32")).dtype == np.int32
    for dtype in None, torch_dtype("qint8"):
        with pytest.raises(qstage.ValidationError, match=f"dtype is {dtype}; it must be uint8"):
            qstage.FloatScale(scale=1, dtype=dtype)


def test_scales_beyond_64_bits():
    same(qstage.requantize([1, 0], qstage.FloatScale(scale=2**70)), [255, 0])
    assert qstage.FloatScale(scale=[2**70, 0.5]).scale == (2.0**70, 0.5)
    assert qstage.from_scales(2**70, 1, 2**71, like="litert").scale == 0.5
    with pytest.raises(qstage.ValidationError, match="within float64"):
        qstage.FloatScale(scale=10**400)
