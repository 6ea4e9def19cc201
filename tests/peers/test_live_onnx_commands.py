"""`qstage check` and `qstage bench --model` with the installed ONNX Runtime."""

import json
from pathlib import Path

import onnx
import pytest
from onnx_graphs import made
from onnx_maker import small_network
from support import real_model

from qstage._check.host import host_cpu
from qstage._cli import main
from qstage._formats.onnx import lower
from qstage._runtimes.table import ORT_BY_CPU

pytestmark = pytest.mark.peers
HERE = ORT_BY_CPU[host_cpu()]
[OTHER] = set(ORT_BY_CPU.values()) - {HERE}


@pytest.fixture
def check(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *arguments, status=0):
        Path("model.onnx").write_bytes(content)
        assert main(["check", "model.onnx", "--runs", "4", "--like", HERE, *arguments]) == status, capsys.readouterr()
        return " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_every_tensor_matches_and_the_default_session_is_explained(check, dtype):
    report = check(small_network(dtype))
    assert "in 9 operators differ" in report
    assert "fuses the checked operators as qstage does" in report
    is_same = "no options gives the same outputs" in report
    why = "With session.qdqisint8allowed=1 the difference is gone" if dtype == "int8" else "uint8 x int8 saturate"
    if HERE == "onnxruntime-arm64":
        assert is_same
    elif "vnni" in Path("/proc/cpuinfo").read_text("ascii"):  # a layer in float may give the same bytes by luck
        assert is_same or why in report
    else:
        assert why in report


def test_a_real_model_with_moves_before_its_first_layer(check):
    report = check(real_model("more/kws_qdq", ".onnx").read_bytes())
    assert "QuantizeLinear at 0: the runtime has no tensor for its output" in report
    assert "in 17 operators differ" in report


def test_a_wrong_rule_is_found(check):
    assert HERE in check(small_network(), "--rounding", "double", "--until", "5", status=1).split("every layer:")[1]


def test_another_fusion_is_reported(check, monkeypatch):
    fuse = lower.fuse_group
    monkeypatch.setattr(lower, "fuse_group", lambda draft, node: None if node.kind == "Flatten" else fuse(draft, node))
    assert "1 from Flatten, not QuantizeLinear" in check(small_network())


def test_the_other_cpu_is_not_checked(check):
    assert "Not checked: QLinearAdd at 4: its output depends on the CPU" in check(small_network(), "--like", OTHER)


def test_a_runtime_of_the_other_format_is_refused(check):
    assert "cannot run a .onnx file" in check(small_network(), "--like", "litert-ref", status=2)


def test_external_data_never_reaches_the_runtime(check):
    model = onnx.load_from_string(made("conv_padded", "uint8")[0])
    Path("data.bin").write_bytes(bytes(4))
    unused = model.graph.initializer.add(name="unused", dims=[4], data_type=onnx.TensorProto.INT8, data_location=1)
    unused.external_data.add(key="location", value="data.bin")
    assert "data in other files" in check(model.SerializeToString(), status=2)


def test_bench_times_only_onnx_runtime_beside_qstage(capsys, tmp_path):
    (tmp_path / "model.onnx").write_bytes(small_network())
    assert main(["bench", "--model", str(tmp_path / "model.onnx"), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert [(each["name"], each["note"]) for each in report["runtimes"]] == [("qstage", None), ("ONNX Runtime", None)]
    assert (report["like"], report["operators"][1]["output_shape"]) == ("onnxruntime", [1, 20, 6, 5])
