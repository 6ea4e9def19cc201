"""`qstage suite`: the command, and each claim that the manual makes about the model's coverage."""

import hashlib
from functools import cache

import numpy as np
import pytest
from support import need

import qstage
from qstage._cli import main
from qstage._graph import limits
from qstage._models.compiled import recompute_all
from qstage._models.operator import build_operator
from qstage._suite.suite import DEFAULT_ARENA, KINDS, make_suite
from qstage._vectors.vectors import seeded

LAYERS = need("model_maker").LAYERS
CONVOLUTIONS, POOLS = LAYERS[:2], ("AVERAGE_POOL_2D", "MAX_POOL_2D")
each_seed = pytest.mark.parametrize("seed", [0, 1])


@cache
def traced(seed):
    """The model, and each tensor's values for the export's default input."""
    model = qstage.Model(make_suite(seed).content, like="tflite-micro")
    [x] = model.inputs
    values = {x: seeded(x, 0)}
    for op in model.operators:
        values[op.output] = recompute_all(op, [values[each] for each in op.inputs])[0].reshape(op.output.shape)
    return model, values


def of_kind(seed, kind):
    """The operators of a kind, without the feeds."""
    model = traced(seed)[0]
    return [op for op in model.operators if op.kind == kind and op.inputs[0] is not model.inputs[0]]


def remainders(counts):
    return len({count % 16 for count in counts})


def test_the_same_arguments_give_the_same_bytes(tmp_path):
    """CI runs this with the oldest NumPy too, and on aarch64."""
    assert main(["suite", str(tmp_path / "a.tflite")]) == 0
    assert hashlib.sha256((tmp_path / "a.tflite").read_bytes()).hexdigest()[:16] == "d9289c30b1b9aa0b"
    assert make_suite(1, ["ADD"]).content != make_suite(0, ["ADD"]).content


@each_seed
def test_every_operator_is_an_output(seed):
    model = traced(seed)[0]
    assert list(model.outputs) == [op.output for op in model.operators]
    assert len(model.outputs) == 255 <= limits.OPERANDS
    assert {op.kind for op in model.operators} == set(KINDS)
    assert {tensor.type_name for tensor in (*model.inputs, *model.outputs)} == {"int8"}


@each_seed
@pytest.mark.parametrize("kind", KINDS)
def test_every_remainder_of_16(seed, kind):
    ops = of_kind(seed, kind)
    assert remainders(op.inputs[0].shape[-1] for op in ops) == remainders(op.output.shape[-1] for op in ops) == 16
    if kind in ("CONV_2D", "FULLY_CONNECTED"):
        assert remainders(op.node.inputs[1].size // op.output.shape[-1] for op in ops) == 16


@each_seed
@pytest.mark.parametrize("kind", CONVOLUTIONS + POOLS)
def test_windows(seed, kind):
    ops = of_kind(seed, kind)
    extents = [op.node.op.extents(*op.node.inputs[:2]) for op in ops]
    assert {op.node.op.padding for op in ops} == {"same", "valid"}
    for axis in zip(*extents, strict=True):
        assert {each.stride for each in axis} >= {1, 2, 3}
        assert {each.kernel for each in axis} >= {1, 2, 3, 4, 5}
        assert {each.dilation for each in axis} == ({1} if kind in POOLS else {1, 2, 3})
        assert any(each.before != each.after for each in axis)
    if kind == "CONV_2D":
        assert {columns.kernel for rows, columns in extents if rows.input == 1} == set(range(2, 8))
    if kind == "DEPTHWISE_CONV_2D":
        assert {op.node.op.depth_multiplier for op in ops} == {1, 2, 3, 4}


@each_seed
@pytest.mark.parametrize("kind", KINDS[:-1])
def test_activations_and_zero_points(seed, kind):
    ops = of_kind(seed, kind)
    assert {op.node.op.activation for op in ops} == {None, "relu", "relu6", "relu_n1_to_1"}
    assert {tensor.zero_point for op in ops for tensor in op.inputs} >= {-128, 0, 127}
    if kind in LAYERS:
        assert {op.output.zero_point for op in ops} >= {-128, 0, 127}
        assert {op.node.inputs[1].scales.size > 1 for op in ops if op.output.shape[-1] > 1} == {False, True}


@each_seed
@pytest.mark.parametrize("kind", KINDS)
def test_few_outputs_saturate_but_some_do(seed, kind):
    values = traced(seed)[1]
    clamped = np.concatenate([np.isin(values[op.output], op.node.clamp).ravel() for op in of_kind(seed, kind)])
    assert 0 < clamped.mean() < (0.1 if kind in LAYERS else 0.25)


@each_seed
@pytest.mark.parametrize(("rule", "share"), [("single", 1 / 2), ("f32", 1 / 2), ("double_up", 1 / 3)])
def test_other_rules_change_many_layers_and_no_feed(seed, rule, share):
    """double_up differs only below 0, and about half of the layers have no such output."""
    model, values = traced(seed)
    compiled = model._compiled

    def changes(op):
        other = build_operator(op.index, compiled.graph.nodes[op.index], compiled.target._replace(rounding=rule))
        return (recompute_all(other, [values[op.inputs[0]]])[0].ravel() != values[op.output].ravel()).any()

    for kind in LAYERS:
        assert np.mean([changes(op) for op in of_kind(seed, kind)]) > share, kind
    assert not any(changes(op) for op in model.operators if op.inputs[0] is model.inputs[0])


@each_seed
def test_some_layers_shift_left(seed):
    assert any(np.min(op.layer.stage.right_shift) < 0 for op in traced(seed)[0].operators if op.layer)


def test_only_the_chosen_kinds_and_their_feeds(tmp_path):
    assert main(["suite", str(tmp_path / "a.tflite"), "--operators", "softmax", "MUL", "MUL"]) == 0
    kinds = [op.kind for op in qstage.load(tmp_path / "a.tflite").operators]
    assert kinds == ["CONV_2D", "CONV_2D", "MUL", "SOFTMAX"] * 17


def test_a_small_arena_says_what_it_lost(tmp_path, capsys):
    assert main(["suite", str(tmp_path / "a.tflite"), "--operators", "ADD", "--arena", "30000"]) == 0
    note = " ".join(capsys.readouterr().out.split())
    lost = set(map(int, note.partition("inputs of ")[2].partition(" channels")[0].split(", ")))
    kept = {op.output.shape[-1] for op in qstage.load(tmp_path / "a.tflite").operators}
    assert kept and lost == {op.output.shape[-1] for op in of_kind(0, "ADD")} - kept


@pytest.mark.parametrize("seed", [2, 3, 2**32 - 1])
def test_the_default_arena_loses_nothing(seed):
    assert make_suite(seed).whole_arena <= DEFAULT_ARENA


@pytest.mark.parametrize(
    "arguments", ["--arena 999 --operators ADD", "--arena 0", "--seed 4294967296", "--operators IF"]
)
def test_a_refusal_changes_nothing(tmp_path, capsys, arguments):
    (tmp_path / "a.tflite").write_text("old")
    try:
        status = main(["suite", str(tmp_path / "a.tflite"), *arguments.split()])
    except SystemExit as exit:
        status = exit.code
    assert status == 2 and arguments.split()[0][2:] in capsys.readouterr().err.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
