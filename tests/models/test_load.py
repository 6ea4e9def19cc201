"""What a Model promises its caller, on generated files."""

import copy
import pickle
import pickletools
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import model_maker as make
import numpy as np
import pytest
from model_maker import Op, T, constant, random_layer, random_tensor, random_values
from support import DATA, same

import qstage
from qstage._program import program


@pytest.fixture(scope="module")
def model():
    return qstage.Model(make.small_network(0), like="tflite-micro")


def batch_for(model, rng, samples):
    return random_values(rng, T((samples, *model.inputs[0].shape[1:])))


def test_a_file_loads_and_describes_itself(tmp_path, model, rng):
    ops, path = make.small_network_ops(0), tmp_path / "small.tflite"
    path.write_bytes(make.build(ops))
    loaded, x = qstage.load(str(path), like="tflite-micro"), batch_for(model, rng, 1)
    same(loaded(x), model(x))
    assert [(each.index, each.kind) for each in loaded.operators] == [(i, op.kind) for i, op in enumerate(ops)]
    assert [type(each.layer) for each in loaded.operators[2::2]] == [qstage.Conv2d, type(None), qstage.Linear]
    same(loaded.operators[0].layer(x), loaded.trace(x)[0])
    for actual, given in zip(loaded.inputs + loaded.outputs, (ops[0].inputs[0], ops[-1].output), strict=True):
        for name in "name", "shape", "dtype", "scale", "zero_point":
            assert getattr(actual, name) == getattr(given, name)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_is_its_single_runs(model, threads, rng):
    x = batch_for(model, rng, 150)
    singles = np.concatenate([model(each[None]) for each in x])
    assert len(np.unique(singles, axis=0)) > 100
    same(model(x, threads=threads), singles)
    same(model(x[::-2], threads=threads), singles[::-2])
    assert model(x[:0], threads=threads).shape == (0, 10)


def test_any_container_and_a_missing_batch_axis(model, rng):
    x = batch_for(model, rng, 1)
    for given in x[0], x.tolist(), np.asfortranarray(x), x.astype(">i4"):
        same(model(given), model(x))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([], "0 input.* were given; the model needs 1"),
        ([np.zeros((1, 3, 12, 12), "i1")], r"must be \(1, 12, 12, 3\); the first axis may have any size"),
        ([np.zeros((1, 12, 12, 3), "f4")], "real values.*scale.*zero point"),
        ([np.full((1, 12, 12, 3), 200, "u1")], "200"),
    ],
)
def test_bad_inputs(model, inputs, cause):
    for run in model, model.trace:
        with pytest.raises(qstage.ValidationError, match=cause):
            run(*inputs)


def test_several_threads_share_a_model(model, rng):
    batches = [batch_for(model, rng, 20) for _ in range(12)]
    with ThreadPoolExecutor(4) as pool:
        same(np.stack(list(pool.map(model, batches))), [model(each) for each in batches])


def test_several_threads_share_a_model_in_single_calls(model, rng):
    x = batch_for(model, rng, 400)
    with ThreadPoolExecutor(4) as pool:
        same(np.concatenate(list(pool.map(model, x[:, None]))), model(x))


def test_only_exact_arrays_go_straight_to_c(rng):
    tensor = T((1, 2, 3), "int16", 1.0)
    model = qstage.Model(make.build([Op("RESHAPE", [tensor], replace(tensor))]))
    run_if_exact, x = model._compiled.program.run_if_exact, random_values(rng, tensor)
    unaligned = np.frombuffer(b"-" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    same(run_if_exact((x,))[0], x)
    for given in x[0], x.tolist(), np.asfortranarray(x), x.astype(">i2"), x.astype("i4"), unaligned:
        assert run_if_exact((given,)) is None
        same(model(given), x)
    for inputs in (), (x, x), (x.reshape(1, 3, 2),), (x[..., None],), (x.view("u2"),), (np.ma.array(x),), (None,):
        assert run_if_exact(inputs) is None


def test_a_call_returns_new_arrays_and_keeps_no_reference(model, rng):
    x, y = batch_for(model, rng, 2)[:, None]
    references = sys.getrefcount(x)
    first, second = model(x), model(y)
    same(first, model.trace(x)[-1])
    assert not np.shares_memory(first, second)
    assert sys.getrefcount(x) == references
    output = weakref.ref(model(x))
    assert output() is None


def test_a_trace_ends_with_the_output(model, rng):
    x = batch_for(model, rng, 3)
    traced = model.trace(x)
    assert [each.shape for each in traced] == [(3, *each.output.shape[1:]) for each in model.operators]
    same(traced[-1], model(x))


@pytest.mark.parametrize("kind", make.LAYERS[:2])
@pytest.mark.parametrize("padding", [make.SAME, make.VALID])
@pytest.mark.parametrize("kernel", [(1, 1), (3, 2)])
def test_a_call_fuses_pad_into_a_convolution_and_a_trace_does_not(kind, padding, kernel, backend, rng):
    for channels, stride in ((0, 0), (1, 1)), ((0, 0), (2, 3)), ((1, 0), (1, 1)):
        paddings = (0, 0), (1, 9), (4, 0), channels
        ops = make.padded_convolution_ops(rng, kind, paddings, kernel=kernel, stride=stride, padding=padding)
        ops[1].inputs[0].zero_point = make.random_zero_point(rng, "int8")  # PAD fills with its output's
        model = qstage.Model(make.build(ops), backend=backend)
        x = batch_for(model, rng, 2)
        same(model(x), model.trace(x)[-1])
        assert len(model._compiled.program.steps) == (3 if any(channels) else 1)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_a_call_adds_by_weights_only_where_every_pair_of_bytes_agrees(dtype, rng):
    pairs, forms = np.indices((256, 256)).astype(dtype), []
    for turn in range(30):
        a, b, y = (random_tensor(rng, (256, 256), dtype) for _ in range(3))
        y.scale = (a.scale + b.scale) * rng.choice([1e-4, 0.3, 0.7, 1.3, 50]) * rng.uniform(0.9, 1.1)
        if turn == 0:  # ties go away from zero, which no sum with a floor does
            a.scale, b.scale, y.scale, y.zero_point = 0.25, 0.25, 0.5, 9
        activation = make.pick(rng, [make.NONE, make.RELU, make.RELU6]) if turn else make.NONE
        model = qstage.Model(make.build([Op("ADD", [a, b], y, {"FusedActivationFunction": activation})]))
        same(model(*pairs), model.trace(*pairs)[0])
        forms.append(model._compiled.program.steps[0].name)
    assert forms[0] == "combine"
    assert forms.count("weighted_sum") >= 10


def test_a_call_copies_nothing_for_an_inner_reshape(rng):
    x = random_tensor(rng, (1, 2, 3))
    first = Op("RESHAPE", [x], replace(x, shape=(1, 3, 2)))
    second = Op("RESHAPE", [first.output], replace(x, shape=(1, 6)))
    dense = random_layer(rng, "FULLY_CONNECTED", second.output, 4)
    last = Op("RESHAPE", [dense.output], replace(dense.output, shape=(1, 2, 2)))
    model = qstage.Model(make.build([first, second, dense, last]))
    values = batch_for(model, rng, 3)
    same(model(values), model.trace(values)[-1])
    assert [step.name for step in model._compiled.program.steps] == ["layer", "copy"]


def test_several_inputs_and_outputs(rng):
    a, b = random_tensor(rng, (1, 6)), random_tensor(rng, (1, 6))
    add = Op("ADD", [a, b], replace(a, scale=a.scale + b.scale))
    dense = random_layer(rng, "FULLY_CONNECTED", add.output, 4)
    model = qstage.Model(make.build([add, dense], outputs=[dense.output, add.output, b, dense.output]))
    x, y = batch_for(model, rng, 5), batch_for(model, rng, 5)
    total, product = model.trace(x, y)
    for actual, expected in zip(model(x, y), (product, total, y, product), strict=True):
        same(actual, expected)
    for actual, expected in zip(model(x[:1], y[:1]), (product, total, y, product), strict=True):
        same(actual, expected[:1])
    with pytest.raises(qstage.ValidationError, match="their batch sizes must be equal"):
        model(x, y[:2])


def test_rounding_replaces_the_rule_of_the_layers():
    model = qstage.Model(make.small_network(0), like="tflite-micro", rounding="single")
    assert {each.layer.stage.rounding for each in model.operators if each.layer} == {"single"}


def test_a_model_is_immutable(model):
    for owner, name in (model, "operators"), (model.operators[0], "layer"), (model.inputs[0], "shape"):
        with pytest.raises(AttributeError):
            setattr(owner, name, None)


def test_a_model_does_not_share_its_callers_bytes(model, rng):
    content, x = bytearray(make.small_network(0)), batch_for(model, rng, 1)
    own = qstage.Model(content, like="tflite-micro")
    content[:] = bytes(len(content))
    same(pickle.loads(pickle.dumps(own))(x), model(x))


def test_pickles(rng):
    model = qstage.Model(make.small_network(1), like="tflite-micro", rounding="single", backend="portable")
    x = batch_for(model, rng, 4)
    for restored in copy.deepcopy(model), *(pickle.loads(pickle.dumps(model, protocol)) for protocol in (2, 5)):
        assert restored._compiled.target == model._compiled.target
        same(restored(x), model(x))
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(model)) if isinstance(word, str)]
    assert not [word for word in words if word.startswith(("_", "qstage.", "numpy"))]


def test_a_stored_pickle_opens():
    """The output is TFLite Micro's own."""
    model = pickle.loads((DATA / "pickles/Model.pickle").read_bytes())
    same(
        model((np.arange(432).reshape(12, 12, 3) * 37 % 256).astype(np.int8)),
        [[-128, -125, -121, -124, -128, -41, -114, 7, -128, -122]],
    )


@pytest.mark.parametrize(("shape", "samples"), [((1, 2**24), 1), ((1, 2**12), 2**12)])
def test_ctrl_c_ends_a_long_sample_or_batch_part_way(shape, samples, monkeypatch):
    """Python sees a signal between two calls of C, so it is enough that there are many and that each may raise."""
    x = T(shape, "int8", 1.0)
    model = qstage.Model(make.build([Op("QUANTIZE", [x], replace(x, zero_point=5))]))
    run_steps, calls, values = program._run_steps, [], np.ones((samples, shape[1]), np.int8)

    def interrupt_the_second(*arguments):
        calls.append(run_steps(*arguments))
        if len(calls) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(program, "_run_steps", interrupt_the_second)
    with pytest.raises(KeyboardInterrupt):
        model(values)
    assert len(calls) == 2
    assert (model(values) == 6).all()
    assert len(calls) >= 2 + 8


@pytest.mark.host
@pytest.mark.parametrize("dtype", ["int8", "int32"])
def test_memory_does_not_grow_with_the_batch(model, dtype):
    def peak(samples):
        x = np.zeros((samples, 12, 12, 3), dtype)
        tracemalloc.start()
        output = model(x)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most - output.nbytes

    assert peak(10_000) < peak(1000) + 2**17


# ---- Unusual files ----


def test_weights_after_the_flatbuffer(model, rng):
    content, x = make.build(make.small_network_ops(0), data_at=8001), batch_for(model, rng, 2)
    same(qstage.Model(content, like="tflite-micro")(x), model(x))
    with pytest.raises(qstage.ValidationError, match=r"operator 6 \(FULLY_CONNECTED\).*truncated"):
        qstage.Model(content[:-1])


def sparse(op):
    op.inputs[1].sparse, op.inputs[1].data = True, bytes(5)


def shuffled(op):
    op.options["WeightsFormat"], op.more_outputs = 1, (T((1, 180), "uint8"),)


def hybrid(op):
    op.inputs[0] = T((1, 180), "float32")


def floating(op):
    op.inputs[:2] = T((1, 180), "float32"), T((10, 180), "float32", data=np.ones(1800))


def tanh(op):
    op.options["FusedActivationFunction"] = make.TANH


def unknown(op):
    op.kind, op.options = "CUSTOM", {}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (sparse, "FULLY_CONNECTED at 6: .*sparse"),
        (shuffled, "FULLY_CONNECTED at 6: .*shuffled"),
        (hybrid, "FULLY_CONNECTED at 6: .*a hybrid layer"),
        (floating, "FULLY_CONNECTED at 6: .*a float layer"),
        (tanh, "FULLY_CONNECTED at 6: .*activation"),
        (unknown, "CUSTOM at 6: qstage has no such operator"),
    ],
)
def test_what_is_not_computed_is_named_and_the_other_layers_work(edit, cause, model, rng):
    ops, x = make.small_network_ops(0), batch_for(model, rng, 1)
    edit(ops[6])
    partial = qstage.Model(make.build(ops), like="tflite-micro")
    assert partial.operators[6].layer is None
    same(partial.operators[0].layer(x), model.trace(x)[0])
    for run in partial, partial.trace:
        with pytest.raises(qstage.ValidationError, match=cause):
            run(x)


@pytest.mark.parametrize(
    ("index", "operand", "fields", "cause"),
    [
        (0, 0, {"shape": (2, 12, 12, 3)}, r"its inputs make it \(2, 6, 6, 20\)"),
        (0, 0, {"scale": 0.0}, "the scale of tensor 0"),
        (0, 0, {"zero_point": 128}, "the zero point of tensor 0"),
        (0, 1, {"zero_point": 3}, "int8 weights have a zero point other than 0"),
        (1, 1, {"axis": 0}, "quantized along axis 0"),
        (2, 1, {"data": bytes(399)}, "399 bytes of data; it needs 400"),
        (2, 1, {"scale": [1.0, 1.0]}, "2 scales"),
        (6, 2, {"shape": (9,)}, "bias"),
    ],
)
def test_a_damaged_file_is_refused_with_the_operator_and_the_cause(index, operand, fields, cause):
    ops = make.small_network_ops(0)
    vars(ops[index].inputs[operand]).update(fields)
    with pytest.raises(qstage.ValidationError, match=rf"operator {index} \({ops[index].kind}\): .*{cause}"):
        qstage.Model(make.build(ops))


def test_operators_out_of_order_are_refused():
    x = T((4,), "int8", 1.0)
    first = Op("RESHAPE", [x, constant([4])], replace(x))
    second = Op("RESHAPE", [first.output], replace(x))
    with pytest.raises(qstage.ValidationError, match=r"operator 0 \(RESHAPE\): .*nothing has written"):
        qstage.Model(make.build([second, first]))


@pytest.mark.parametrize("content", [b"", b"version https://git-lfs"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(qstage.ValidationError, match="not a TFLite model"):
        qstage.load(tmp_path / "model")
