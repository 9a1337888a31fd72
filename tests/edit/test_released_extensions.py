"""Extensions that an earlier release allowed, and the warnings that `mo` passes on."""

from abc import ABC
from typing import Protocol

import pytest

import graphwright
from graphwright import extension, mo
from graphwright.edit import Editor
from graphwright.formats.extensions import REGISTERED
from graphwright.ops.elementwise import Divide, Unary
from tests.support.models import floats, onnx_model
from tests.support.routes import layer_counts
from tests.support.runtimes import assert_same, openvino_runner


@pytest.fixture(autouse=True)
def _own_extensions(monkeypatch):
    monkeypatch.setattr(REGISTERED, "rules", [])
    monkeypatch.setitem(REGISTERED.readers, "ONNX", {})
    monkeypatch.setitem(REGISTERED.writers, "IR", {})


class Named(Protocol):
    def describe(self): ...


class Cube(Unary, Named, ABC):
    def evaluate(self, x):
        return x * x * x


def test_a_rule_and_the_editor_find_a_subclass_of_their_base(tmp_path):
    extension.reads_onnx("Cube")(lambda b, node, x: b(Cube(), x))

    @extension.rule(Unary)
    def expand_cube(b, op, x):
        return b.mul(b.mul(x, x), x) if isinstance(op, Cube) else None

    source, x = onnx_model("(float[3] x) => (y) { y = Cube(x) }"), floats(3)
    assert len(Editor(graphwright.load(source)).nodes(Unary)) == 1
    graphwright.convert(source, tmp_path / "out.xml")
    assert_same(openvino_runner(tmp_path / "out.xml")({"x": x}), {"y": x**3})


def test_a_writer_takes_the_place_of_the_workarounds(tmp_path):
    extension.writes_ir(Divide)(lambda b, op, x, y: b.layer("MyDivide", "custom", x, y))
    source = onnx_model("(int32[n] x, int32[n] z) => (y) { y = Div(x, z) }")
    graphwright.convert(source, tmp_path / "out.xml", external_data=None)
    assert layer_counts(tmp_path / "out.xml") == {"MyDivide": 1}


@pytest.mark.parametrize("static_shape", [False, True])
def test_convert_model_warns_of_what_the_summary_would_note(static_shape):
    source = onnx_model("(double[2] x) => (y) { y = Sqrt(x) }")
    with pytest.warns(UserWarning, match="f64") as caught:
        mo.convert_model(source, static_shape=static_shape)
    assert not any("--reshapeable" in str(warning.message) for warning in caught)


def test_an_op_is_found_by_its_earlier_name():
    editor = Editor(graphwright.load(onnx_model("(float[3] x) => (y) { y = Mean(x, x) }")))
    assert len(editor.nodes("Average")) == len(editor.nodes("onnx.Mean")) == 1
