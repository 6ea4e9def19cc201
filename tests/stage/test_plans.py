"""validate, configure, run and requantize."""

import copy
import gc
import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import same, stage_at

import qstage
from qstage import TensorInfo

QUARTER = stage_at(0.25, "double")
ACC = 4 * np.arange(12, dtype=np.int32).reshape(3, 4)


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def read_only(array):
    array.flags.writeable = False
    return array


def overlapping(name):
    memory = np.zeros(12, np.int32)
    return {
        name: memory.reshape(3, 4) if name == "acc" else memory[:4],
        "out": memory.view("i1")[2:14].reshape(3, 4),
    }


REFUSED_BY_ALL = [
    ({"acc": ACC.astype("f4")}, "acc has dtype float32"),
    ({"acc": ACC.astype(bool)}, "acc has dtype bool"),
    ({"acc": np.ma.array(ACC)}, "acc is a masked array"),
    ({"bias": np.zeros(4)}, "bias has dtype float64"),
    ({"bias": np.zeros(3, "i4")}, r"bias has shape \(3,\); it must be \(4,\)"),
    ({"bias": np.zeros(1, "i4")}, r"bias has shape \(1,\)"),
    ({"bias": np.zeros((3, 4), "i4")}, r"bias has shape \(3, 4\)"),
    ({"stage": stage_at([1, 1, 1], "f32")}, "3 values of scale.* 4 channels on axis -1"),
    ({"stage": None}, "stage is None"),
    ({"axis": 2}, r"axis for acc of shape \(3, 4\) is 2; it must be in -2\.\.1"),
    ({"axis": None}, "axis .* is None"),
    ({"axis": True}, "axis .* is True"),
    ({"out": np.zeros((3, 4), "u1")}, "out has dtype uint8; it must be int8"),
    ({"out": np.zeros(12, "i1")}, r"out has shape \(12,\); it must be \(3, 4\)"),
    ({"out": [[0] * 4] * 3}, "out is a list"),
    ({"out": np.ma.zeros((3, 4), "i1")}, "out is a masked array"),
    ({"out": read_only(np.zeros((3, 4), "i1"))}, "out is read-only"),
    ({"out": as_strided(np.zeros(4, "i1"), (3, 4), (0, 1))}, "out overlaps itself"),
    ({"out": as_strided(np.zeros(20, "i1"), (3, 4), (3, 2))}, "out overlaps itself"),
    ({"out": unaligned(np.zeros((3, 4), "i2")), "stage": stage_at(1, "f32", "int16")}, "out is unaligned"),
    (overlapping("acc"), "out overlaps acc"),
    (overlapping("bias"), "out overlaps bias"),
]
CONVERTED_BY_REQUANTIZE = [
    ({"acc": ACC.tolist()}, "acc is a list"),
    ({"acc": ACC.astype("i8")}, "acc has dtype int64; it must be int32 in native byte order"),
    ({"acc": ACC.astype("u2")}, "acc has dtype uint16"),
    ({"acc": ACC.astype(">i4")}, "acc has dtype >i4"),
    ({"acc": ACC.astype(object)}, "acc has dtype object"),
    ({"acc": memoryview(ACC)}, "acc is a memoryview"),
    ({"acc": unaligned(ACC)}, "acc is unaligned"),
    ({"bias": (0, 0, 0, 0)}, "bias is a tuple"),
    ({"bias": unaligned(np.zeros(4, "i4"))}, "bias is unaligned"),
]


def arguments(change):
    return {"acc": ACC, "bias": None, "out": np.full((3, 4), 77, "i1"), "stage": QUARTER, **change}


def refuses(function, given, message):
    before = np.array(given["out"])
    with pytest.raises(qstage.ValidationError, match=message) as raised:
        function(**given)
    same(np.array(given["out"]), before)
    return str(raised.value)


@pytest.mark.parametrize(("change", "message"), REFUSED_BY_ALL + CONVERTED_BY_REQUANTIZE)
def test_configure_refuses_what_validate_does(change, message):
    status = qstage.validate(**arguments(change))
    assert not status
    assert refuses(qstage.configure, arguments(change), message) == status.message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *REFUSED_BY_ALL,
        ({"acc": ACC.astype("i8") << 28}, "acc is 2147483648 at index 0, 2; it must be within int32"),
        ({"acc": np.full((3, 4), 2**31, "u4")}, "acc is 2147483648"),
        ({"acc": [[10**30] * 4] * 3}, "within int32"),
        ({"acc": [[1, 2], [3]]}, "acc (cannot be read|has dtype object)"),
        ({**(shared := overlapping("acc")), "acc": memoryview(shared["acc"])}, "out overlaps acc"),
        ({"acc": bytearray(ACC)}, "convert it with np.frombuffer"),
        ({"acc": "12"}, "acc is '12'"),
        ({"bias": [0, 0, 0, -(2**31) - 1]}, "bias is -2147483649 at index 3"),
    ],
)
def test_requantize_refuses(change, message):
    refuses(qstage.requantize, arguments(change), message)


@pytest.mark.parametrize("function", [qstage.configure, qstage.requantize])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backend": "sve"}, "backend for this CPU is 'sve'; it must be one of .*portable"),
        ({"backend": "avx2" if "neon" in qstage.backends() else "neon"}, "backend for this CPU is"),
        ({"threads": 0}, "threads is 0"),
        ({"threads": 2.0}, "threads is 2.0"),
        ({"out": TensorInfo((3, 4), "i1")}, "out is a TensorInfo"),
    ],
)
def test_bad_options(function, change, message):
    refuses(function, arguments(change), message)


@pytest.mark.parametrize("change", [change for change, _ in CONVERTED_BY_REQUANTIZE])
def test_requantize_converts(change):
    same(qstage.requantize(**arguments(change)), ACC // 4)


def test_arrays_that_interleave_without_meeting_are_taken():
    records = np.zeros((3, 4), np.dtype([("acc", "i4"), ("out", "i1")], align=True))
    records["acc"] = ACC
    same(qstage.configure(records["acc"], None, records["out"], QUARTER).run(), ACC // 4)
    same(qstage.requantize(ACC, QUARTER, out=as_strided(np.zeros(20, "i1"), (3, 4), (4, 3))), ACC // 4)


def test_memory_mapped_files(tmp_path):
    np.save(tmp_path / "acc.npy", ACC)
    out = np.memmap(tmp_path / "out.bin", "i1", "w+", shape=(3, 4))
    assert qstage.requantize(np.load(tmp_path / "acc.npy", "r"), QUARTER, out=out) is out
    same(out, ACC // 4)


def test_validate_takes_descriptions():
    acc = TensorInfo((10**6, 10**6), np.int32)
    status = qstage.validate(acc, TensorInfo(10**6, "i4"), TensorInfo(acc.shape, "int8"), QUARTER)
    assert status
    assert status.message == ""
    assert "bias has shape (3,)" in qstage.validate(acc, TensorInfo([3], "i4"), None, QUARTER).message
    assert qstage.validate(TensorInfo((), "i4"), None, None, QUARTER)


@pytest.mark.parametrize(("shape", "dtype"), [((-1, 2), "i4"), ((1.5,), "i4"), ([[1]], "i4"), ((1,), "S32x")])
def test_a_bad_description_is_refused(shape, dtype):
    with pytest.raises(qstage.ValidationError, match="shape|dtype"):
        TensorInfo(shape, dtype)


def test_each_run_reads_the_arrays_anew(backend):
    acc, bias = np.zeros((300, 7), "i4"), np.zeros(7, "i4")
    plan = qstage.configure(acc, bias, None, QUARTER, backend=backend)
    assert plan.backend == backend
    for value in (4, 40):
        acc[...], bias[...] = value, 2 * value
        assert qstage.run(plan) is plan.out
        same(plan.out, np.full(acc.shape, 3 * value // 4))


def test_a_plan_keeps_what_it_binds_alive():
    # Arrays this large go back to the system when freed, so that a stale pointer would fault.
    size = 9_000_000
    run = qstage.configure(np.full(size, 4, "i4"), np.full(size, 4, "i4"), None, stage_at(0.25, "single")).run
    gc.collect()
    assert (run() == 2).all()


def test_run_takes_only_a_plan():
    with pytest.raises(qstage.ValidationError, match="plan is None"):
        qstage.run(None)


@pytest.mark.parametrize("size", [1, 10**6])
@pytest.mark.parametrize(
    "view", [lambda a: a, lambda a: a[::-1][:], as_strided, lambda a: np.asarray(memoryview(a))], ids=range(4)
)
@pytest.mark.parametrize("name", ["acc", "bias", "out"])
def test_a_bound_array_cannot_be_resized(name, view, size):
    owners = {"acc": np.full(999, 7, "i4"), "bias": np.ones(999, "i4"), "out": np.zeros(999, "i1")}
    plan = qstage.configure(**{key: view(array) for key, array in owners.items()}, stage=QUARTER)
    with pytest.raises(ValueError, match="cannot resize"):
        owners[name].resize(size, refcheck=False)
    same(plan.run(), [2] * 999)


def test_run_refuses_an_out_that_was_made_read_only():
    plan = qstage.configure(**arguments({}))
    read_only(plan.out)
    with pytest.raises(qstage.ValidationError, match="out was made read-only"):
        plan.run()
    assert (plan.out == 77).all()
    plan.out.flags.writeable = True
    same(plan.run(), ACC // 4)


def test_a_plan_says_why_it_cannot_be_pickled():
    plan = qstage.configure(**arguments({}))
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        with pytest.raises(TypeError, match="points to this process's memory; pickle its stage"):
            pickle.dumps(plan, protocol)
    assert copy.copy(plan).run() is plan.out
