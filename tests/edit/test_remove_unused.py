"""`Editor.remove_unused`."""

import pytest

import graphwright
from graphwright.edit import Editor, InPort, OutPort
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

NET = """(float[n, 3] x, float[n, 4] extra) => (float[n, 4] y, float[n, 4] side) {
    hidden = MatMul(x, w)
    y = Relu(hidden)
    sum = Add(hidden, extra)
    side = Mul(sum, gain)
}"""


@pytest.fixture
def source():
    return onnx_model(NET, w=floats(3, 4), gain=floats(4))


def test_what_outputs_need_stays(source):
    editor = Editor(graphwright.load(source))
    text = str(editor.model)
    editor.remove_unused()
    assert str(editor.model) == text


def test_what_a_rewiring_left_behind_goes_but_no_input(source, tmp_path):
    editor = Editor(graphwright.load(source))
    InPort(editor.tensor("side").producer, 0).connect(OutPort(editor.tensor("y").producer, 0))
    editor.build.mul(editor.tensor("hidden"), 2)
    assert editor.model.op_counts() == {"MatMul": 1, "Relu": 1, "Add": 1, "Multiply": 2}

    editor.remove_unused()
    assert editor.model.op_counts() == {"MatMul": 1, "Relu": 1, "Multiply": 1}
    assert [parameter.name for parameter in editor.model.graph.parameters] == ["x", "extra"]

    graphwright.save(editor.model, tmp_path / "m.xml")
    feeds = {"x": floats(2, 3), "extra": floats(2, 4)}
    y = run_onnxruntime(source, feeds)["y"]
    assert_same(openvino_runner(tmp_path / "m.xml")(feeds), {"y": y, "side": y * floats(4)})
