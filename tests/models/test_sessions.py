"""Models with state, models that are cut short, and models in C arrays."""

import pickle
import tracemalloc
from dataclasses import replace

import model_maker as make
import numpy as np
import pytest
from model_maker import (
    Op,
    T,
    build,
    constant,
    random_layer,
    random_tensor,
    random_values,
    streaming_network,
    streaming_ops,
)
from support import same

import qstage


@pytest.fixture(scope="module")
def model():
    return qstage.Model(streaming_network(), like="tflite-micro")


def frames_for(rng, count):
    return random_values(rng, T((count, 1, 1, 8)))


def test_a_session_remembers_earlier_frames(model, rng):
    frames, (_, initializer) = frames_for(rng, 6), streaming_ops()
    history = [initializer[3].inputs[1].data, initializer[1].inputs[1].data, *frames[:, None]]
    expected = [model.operators[-1].layer(np.concatenate(history[i : i + 3][::-1], 1)) for i in range(6)]
    session = model.session()
    for _ in range(2):
        same(np.stack([session(frame) for frame in frames]), expected)
        session.reset()
    same(np.stack([session.trace(frame)[-1] for frame in frames]), expected)


def test_a_call_is_the_first_frame_of_a_new_session(model, rng):
    frames = frames_for(rng, 5)
    same(model(frames), np.concatenate([model.session()(frame) for frame in frames]))
    same(model.trace(frames)[-1], model(frames))


def test_sessions_are_independent_and_an_error_changes_nothing(model, rng):
    frames, first, second = frames_for(rng, 3), model.session(), model.session()
    for frame in frames:
        with pytest.raises(qstage.ValidationError, match="2 samples; a session takes one frame"):
            first(frames[:2])
        output = first(frame[None])
        same(second(frame.tolist()), output)
        output[...] = 0  # the caller owns it


def test_a_trace_has_none_for_an_operator_with_no_output(model, rng):
    traced = model.trace(frames_for(rng, 1))
    silent = [each.kind for each, output in zip(model.operators, traced, strict=True) if output is None]
    assert set(silent) == {"CALL_ONCE", "VAR_HANDLE", "ASSIGN_VARIABLE"}
    assert [bool(each.outputs) for each in model.operators] == [output is not None for output in traced]


@pytest.mark.host
def test_memory_stays_flat_over_many_frames(model, rng):
    session, frame = model.session(), frames_for(rng, 1)
    session(frame)
    tracemalloc.start()
    for _ in range(100_000):
        session(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**14


def refusal_of(ops, initializer=(), like="tflite-micro"):
    with pytest.raises(qstage.ValidationError) as error:
        qstage.Model(build(ops, initializer=initializer), like=like).session()
    return str(error.value)


def test_state_that_cannot_be_followed_is_refused():
    ops, initializer = streaming_ops()
    assert "no first value" in refusal_of(ops[1:], like="litert-ref")
    assert "it must come first" in refusal_of([*ops[1:3], ops[0], *ops[3:]], initializer)
    assert "only one" in refusal_of([ops[0], *ops], initializer)
    assert "subgraph has operator 4 (CONV_2D)" in refusal_of(ops, [*initializer, ops[-1]])
    assert "earlier VAR_HANDLE" in refusal_of([ops[0], *ops[2:]], initializer)
    assert "subgraph 1" in refusal_of(ops)
    initializer[1].inputs[1] = T((3,), "int8", 1.0, data=[1, 2, 3])
    assert "must keep its type and size" in refusal_of(ops, initializer)


@pytest.mark.parametrize("kind", ["IF", "WHILE"])
def test_control_flow_is_refused_by_name(kind):
    assert f"{kind} at 0: it runs another subgraph" in refusal_of(
        [Op(kind, [T((1,), "int8", 1.0)], T((1,), "int8", 1.0))]
    )


def test_shapes_are_computed_at_load(rng):
    x = random_tensor(rng, (1, 2, 3))
    shape = Op("SHAPE", [x], T((3,), "int32"))
    order = Op("ADD", [shape.output, constant([-1, 0, -2])], T((3,), "int32"))
    transpose = Op("TRANSPOSE", [x, order.output], replace(x, shape=(1, 3, 2)))
    model, values = qstage.Model(build([shape, order, transpose])), random_values(rng, x)
    for actual, expected in zip(model.trace(values), ([1, 2, 3], [0, 2, 1], values.swapaxes(1, 2)), strict=True):
        same(actual, expected)


# ---- until ----


def with_float_tail():
    ops = make.small_network_ops()[:7]
    real = Op("DEQUANTIZE", [ops[-1].output], T((1, 10), "float32"))
    return [*ops, real, Op("LOG_SOFTMAX", [real.output], T((1, 10), "float32"))]


def test_the_advice_for_a_tail_works(rng):
    content, x = build(with_float_tail()), random_values(rng, T((2, 12, 12, 3)))
    with pytest.raises(qstage.ValidationError, match="pass until=8, or --until 8"):
        qstage.Model(content)(x)
    model = qstage.Model(content, until=8)
    same(model(x), qstage.Model(build(with_float_tail()[:8]))(x))
    same(pickle.loads(pickle.dumps(model))(x), model(x))


def test_the_outputs_are_the_models_own_and_then_what_the_tail_reads(rng):
    ops, x = make.small_network_ops(), random_values(rng, T((1, 12, 12, 3)))
    content = build(ops, outputs=[ops[-1].output, ops[1].output])
    traced = qstage.Model(content).trace(x)
    for actual, index in zip(qstage.Model(content, until=3)(x), (1, 0, 2), strict=True):
        same(actual, traced[index])


@pytest.mark.parametrize("until", [0, 9, -1, 1.5, "3"])
def test_a_bad_until(until):
    with pytest.raises(qstage.ValidationError, match="until"):
        qstage.Model(make.small_network(), until=until)


def test_until_must_not_leave_out_a_write_of_state_that_is_read():
    with pytest.raises(qstage.ValidationError, match="operator 5 writes state.*must be above 5"):
        qstage.Model(streaming_network(), until=5)
    assert len(qstage.Model(streaming_network(), until=7).outputs) == 3


# ---- C arrays ----


def dense_model(rng):
    return build([random_layer(rng, "FULLY_CONNECTED", random_tensor(rng, (1, 4)))])


@pytest.mark.parametrize(
    ("name", "spelling", "template"),
    [
        ("m.c", "0x{:02x}", "unsigned char m_tflite[] = {{\n  {}\n}};\nunsigned int m_tflite_len = 9;\n"),
        (
            "M.CC",
            "0X{:X}",
            "\ufeff// x[] = {{1}}\r\nalignas(8) const uint8_t g_model[N] DATA_ALIGN = {{ /* }} */ {},}};",
        ),
        (
            "m.h",
            "{}",
            "const int labels[2] = {{1000, 2}};\nconst unsigned char m[] __attribute__((aligned(16))) =\n{{{}}};",
        ),
        ("m.cpp", "{:#o}", "char m[] = {{{}}};"),
    ],
)
def test_a_model_in_a_c_array(name, spelling, template, tmp_path, rng):
    content = dense_model(rng)
    elements = ", ".join(spelling.format(byte).replace("0o", "0") for byte in content)
    (tmp_path / name).write_text(template.format(elements), "utf-8")
    assert pickle.dumps(qstage.load(tmp_path / name)) == pickle.dumps(qstage.Model(content))


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("extern const unsigned char m[];", "defines no array"),
        ("char a[] = {{{0}}}; char b[] = {{{0}}};", r"2 models \(a, b\)"),
        ("char a[] = {{{0}, 0x100}};", "'0x100'; each must be a byte"),
        ("char a[] = {{{0}", "defines no array"),
    ],
)
def test_a_c_file_that_is_not_one_model(template, cause, tmp_path, rng):
    (tmp_path / "m.cc").write_text(template.format(",".join(map(str, dense_model(rng)))))
    with pytest.raises(qstage.ValidationError, match=cause):
        qstage.load(tmp_path / "m.cc")
