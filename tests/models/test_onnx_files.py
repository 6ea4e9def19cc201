"""A .onnx file is untrusted. What is wrong with it gives one clear line, at load or for its operator."""

import sys

import numpy as np
import onnx
import pytest
from onnx_graphs import CASES, convolved, image, made
from onnx_maker import Maker, Quantized
from support import same

import qstage
from qstage._formats.onnx.kinds import KINDS


def edited(name="conv_padded"):
    return onnx.load_from_string(made(name, "int8")[0])


def refusal(content):
    return qstage.Model(content)._compiled.refusal


def check_invalid(content, pattern):
    with pytest.raises(qstage.ValidationError, match=pattern):
        qstage.Model(content)


def test_the_content_tells_the_format(tmp_path):
    (path := tmp_path / "model.bin").write_bytes(made("gemm", "int8")[0])
    assert qstage.load(path).operators[0].kind == "QGemm"
    check_invalid(b"\x08 is a backspace", "not a TFLite model")
    check_invalid(path.read_bytes()[:-40], "^the model: the file is truncated or damaged$")


def test_a_missing_package_names_the_extra(monkeypatch):
    content, _ = made("gemm", "int8")
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match="install qstage's onnx extra"):
        qstage.Model(content)


def test_external_data_is_refused_and_not_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(edited(), "model.onnx", save_as_external_data=True, location="weights", size_threshold=100)
    assert (tmp_path / "weights").stat().st_size == 5 * 6 * 3 * 2
    [operator] = qstage.load("model.onnx").operators
    assert "is in another file, which qstage never opens" in operator.refusal
    assert operator.layer is None


def test_only_the_batch_may_be_symbolic():
    m = Maker()
    check_invalid(m.content(m.node("Relu", m.input("n", 3, "height"))), r"axis 2 .* symbolic \('height'\).*shape_fixed")


def test_the_shapes_that_the_file_states_are_ignored():
    model = edited("reshape_between_layers")
    names = [name for node in model.graph.node for name in node.output]
    model.graph.value_info.extend(onnx.helper.make_tensor_value_info(name, 1, [9, 9]) for name in names)
    content, feeds = made("reshape_between_layers", "int8")
    same(qstage.Model(model.SerializeToString())(*feeds.values()), qstage.Model(content)(*feeds.values()))


def test_nodes_may_come_in_any_order_but_not_in_a_circle():
    model = edited("reshape_between_layers")
    model.graph.node.reverse()
    assert refusal(model.SerializeToString()) is None
    model.graph.node[-1].input[0] = model.graph.node[0].output[0]
    check_invalid(model.SerializeToString(), "which nothing has written")


def computed_scale(m):
    return m.node("QuantizeLinear", m.input(3), m.input())


def read_with_another_scale(m):
    return m.dq(Quantized(convolved(m).name, *m.parameters(0.3)))


def with_a_subgraph(m):
    branch = onnx.helper.make_graph([], "branch", [], [])
    return m.node("If", m.input(dtype="bool"), then_branch=branch, else_branch=branch)


def four_bits(m):
    y = m.group("Conv", image(m), weights := m.weights(4, 4, 1, 1))
    for name in weights.name, weights.zero_point:
        m.constants[int(name[1:])].data_type = onnx.TensorProto.INT4
    return y


REFUSED = {
    "its scale is computed at run time": computed_scale,
    "its scale is float16": lambda m: m.node("QuantizeLinear", m.input(3), np.float16(1)),
    "quantized in blocks": lambda m: m.node("QuantizeLinear", m.input(4), [1.0, 2.0], axis=0, block_size=2),
    "output is quantized per channel": lambda m: m.node("QuantizeLinear", m.input(2), [1.0, 2.0], axis=0),
    "is int4; quantize the model to int8": four_bits,
    "quantized dynamically": lambda m: m.node("DynamicQuantizeLinear", m.input(3), outputs=3)[0],
    "it runs a subgraph": with_a_subgraph,
    "that the tensor has elsewhere": read_with_another_scale,
    "Tile at 0: qstage has no such operator; Relu at 1": lambda m: m.node("Relu", m.node("Tile", m.input(3), [2])),
    "reshape it to 4 axes": lambda m: m.group("Add", convolved(m), m.quantized_input(6, 5)),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_gives_its_reason(reason):
    m = Maker(opset=21)
    assert reason in refusal(m.content(REFUSED[reason](m)))


def doubled(m):
    x = m.constant(np.zeros(1024))
    for _ in range(60):
        x = m.node("Concat", x, x, axis=0)
    return x


LINE = np.zeros(2**15, np.int32)
HUGE_CONSTANTS = [
    lambda m: m.node("ConstantOfShape", [2**20, 2**20]),
    lambda m: m.node("Expand", 1.0, [2**40]),
    lambda m: m.node("Add", LINE, LINE[:, None]),
    lambda m: m.node("Gather", LINE[None], LINE),
    doubled,
]


@pytest.mark.parametrize("build", HUGE_CONSTANTS)
def test_constants_cannot_grow_past_the_limit(build):
    m = Maker()
    check_invalid(m.content(m.node("Add", m.input(1), build(m))), "constants that are made at load .* the limit is")


def test_tensors_cannot_grow_past_the_limit():
    m = Maker()
    y = m.group("Conv", image(m), m.weights(4, 4, 1, 1), pads=[2**20] * 4)
    check_invalid(m.content(y), r"^operator 0 \(QLinearConv\): the size in bytes .* the limit is")


def chain_of_moves(length):
    m = Maker()
    x, shape = m.dq(m.quantized_input(2, 3)), m.constant([2, 3])
    for _ in range(length):
        x = m.node("Reshape", x, shape)
    return m.content(x)


def test_too_many_operators_are_refused():
    check_invalid(chain_of_moves(4100), "the number of its operators is 4,097")
    check_invalid(chain_of_moves(16400), "the number of its nodes")


def with_other_bytes(content, rng):
    damaged = np.frombuffer(content, np.uint8).copy()
    places = rng.randint(3, damaged.size, rng.randint(1, 3))
    damaged[places] = rng.randint(0, 256, places.size)
    return damaged.tobytes()


def with_another_field(content, rng):
    """Most changes of a byte stop at protobuf. These go further."""

    def any_of(items):
        return items[rng.randint(len(items))]

    model = onnx.load_from_string(content)
    graph, number = model.graph, any_of([-(2**40), -2, -1, 0, 1, 2, 3, 5, 7, 2**31, 2**62])
    node, change = any_of(graph.node), rng.randint(8)
    names = ["", *(each.name for each in (*graph.initializer, *graph.input)), *(each.output[0] for each in graph.node)]
    if change == 0 and node.input:
        node.input[rng.randint(len(node.input))] = any_of(names)
    elif change == 1:
        node.op_type = any_of(OTHER_KINDS)
    elif change == 2:
        del node.input[-1:]
    elif change == 3:
        any_of([node.input, node.output]).append(any_of([*names, "new"]))
    elif change == 4:
        value = any_of([number, [number], [number, 1], [number] * 4, float(number), "text"])
        node.attribute.append(onnx.helper.make_attribute(any_of(ATTRIBUTES), value))
    elif change == 5:
        sizes = graph.input[0].type.tensor_type.shape.dim
        any_of([lambda: sizes.add(dim_value=2), sizes.pop, lambda: setattr(any_of(sizes), "dim_value", number)])()
    elif graph.initializer:
        constant = any_of(graph.initializer)
        shape, dtype = any_of([constant.dims, (), (0,), (2,), (1, 4), (4, 0, 1, 1)]), any_of("fbBiq?e")
        with np.errstate(all="ignore"):
            values = np.full(shape, any_of([number, np.nan, 1e-44])).astype(dtype)
        constant.CopyFrom(onnx.numpy_helper.from_array(values, constant.name))
    return model.SerializeToString()


OTHER_KINDS = [*KINDS, "Shape", "Constant", "ConstantOfShape", "Expand", "Where"]
ATTRIBUTES = ["axis", "axes", "perm", "pads", "strides", "dilations", "group", "kernel_shape", "transA", "transB"]
ATTRIBUTES += ["alpha", "split", "to", "auto_pad"]


@pytest.mark.parametrize("damage", [with_other_bytes, with_another_field])
def test_a_damaged_file_loads_or_gets_one_line(damage, rounds=2):
    rng, outcomes = np.random.RandomState(0), set()
    for content, _ in (made(*case) for case in CASES):
        for _ in range(rounds):
            try:
                model = qstage.Model(damage(content, rng))
                model(*(np.zeros(x.shape, x.dtype) for x in model.inputs))
                outcomes.add("ran")
            except qstage.ValidationError as error:
                outcomes.add("refused" if str(error).isprintable() else str(error))
    assert outcomes == {"ran", "refused"}
