"""Finding, changing, checking and comparing."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphwright
from graphwright.edit import DType, Editor, Fact, InPort, OutPort, first_difference, value_bounds
from graphwright.errors import InvalidModel, UsageError
from graphwright.ops.elementwise import Add, Exp, Negative
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.shape import Transpose
from tests.support.models import floats, onnx_model
from tests.support.runtimes import assert_same, openvino_runner

X = floats(5, 3)
W = floats(3, 4)
NET = """(float[n, k] x) => (float[n, 4] y) {
    [mix] hidden = MatMul(x, w)
    [act] active = Relu(hidden)
    [last] y = Neg(active)
}"""


@pytest.fixture
def editor():
    return Editor(graphwright.load(onnx_model(NET, w=W)))


@pytest.fixture
def saved(editor, tmp_path):
    def run():
        graphwright.save(editor.model, tmp_path / "m.xml")
        return openvino_runner(tmp_path / "m.xml")({"x": X})

    return run


def test_finding(editor):
    assert editor.node("act").output is editor.tensor("active")
    assert editor.node("x").output is editor.tensor("x")
    assert editor.nodes("Relu") == [editor.node("act")]
    assert editor.nodes(Negative) == list(editor.walk("Negative")) == [editor.node("last")]
    with pytest.raises(UsageError, match=r"no node named 'acts'\n.*'act'"):
        editor.node("acts")


def test_inserting_infers_what_follows(editor, saved):
    editor.insert_after(editor.tensor("hidden"), Transpose((1, 0)))
    editor.insert_after(editor.tensor("y"), lambda y: editor.build.add(y, 1))
    assert str(editor.tensor("y").fact) == "f32[4, n]"
    assert_same(saved(), {"y": 1 - np.maximum(X @ W, 0).T})


def test_replacing_moves_names_and_removes_what_is_unused(editor, saved):
    editor.replace(editor.tensor("active"), editor.build(Exp(), editor.tensor("hidden")))
    assert (editor.tensor("active").op, editor.nodes("Relu")) == (Exp(), [])
    assert_same(saved(), {"y": -np.exp(X @ W)})


def test_a_replacement_may_be_computed_from_what_it_replaces(editor, saved):
    x = editor.tensor("x")
    editor.replace(x, editor.build.mul(editor.build(Exp(), x), x))
    assert_same(saved(), {"y": -np.maximum((np.exp(X) * X) @ W, 0)})


def test_removing_joins_the_ends(editor, saved):
    editor.remove(editor.node("last"))
    editor.add_output(editor.tensor("hidden"))
    assert_same(saved(), {"y": np.maximum(X @ W, 0), "hidden": X @ W})
    editor.remove_output("y")
    assert (list(saved()), editor.nodes("Relu")) == (["hidden"], [])


def test_what_a_removed_node_required_is_forgotten():
    text = "(float[n, k] x) => (float[n, 4] y, int64[2] s) { y = MatMul(x, w) s = Shape(x) }"
    editor = Editor(graphwright.load(onnx_model(text, w=W)))
    editor.remove_output("y")
    results = graphwright.evaluate(graphwright.optimize(editor.model), {"x": floats(2, 7)})
    assert results["s"].tolist() == [2, 7]


def test_saving_names_a_loose_port(editor, saved):
    adder = editor.add_node(Add(), "sum", inputs=2)
    InPort(adder, 0).connect(OutPort(editor.node("act")))
    InPort(editor.node("last")).connect(OutPort(adder))
    with pytest.raises(InvalidModel, match=r"node 'sum' \(Add\): its input 1 is not connected"):
        saved()
    InPort(adder, 1).connect(OutPort(editor.node("mix")))
    assert_same(saved(), {"y": -np.maximum(X @ W, 0) - X @ W})


def test_saving_names_a_cycle(editor, saved):
    act, last = editor.node("act"), editor.node("last")
    InPort(act).connect(OutPort(last))
    with pytest.raises(InvalidModel, match=r"cycle through node '(act|last)'"):
        saved()


def test_saving_names_two_tensors_of_one_name(editor, saved):
    mix = editor.node("mix")
    editor.tensor("active").names.append("hidden")
    with pytest.raises(InvalidModel, match=r"named 'hidden': output 0 of node 'mix'.* node 'act'"):
        saved()
    mix.output.names = ["x"]  # which the input holds
    with pytest.raises(InvalidModel, match="named 'x'"):
        editor.check()


def test_a_graph_may_be_wrong_between_two_edits(editor, saved):
    mix = editor.node("mix")
    InPort(mix, 1).connect(OutPort(editor.build.constant(np.float64(W)).producer))
    for use in (saved, lambda: graphwright.evaluate(editor.model, {"x": X})):
        with pytest.raises(InvalidModel, match=r"node 'mix'.*f32 and f64"):
            use()
    editor.insert_after(editor.tensor("x"), lambda x: editor.build.cast(x, DType.f64))
    assert graphwright.evaluate(editor.model, {"x": X})["y"].dtype == np.float64


BRANCHING = """(float[n, 2, 2] x, bool c) => (float[?, ?, ?] y) {
    [turn] t = Transpose<perm = [0, 2, 1]>(x)
    u = Add(t, w)
    [gap] v = Sub(u, t)
    y = If(c) <then_branch = a () => (float[?, ?, ?] r) { r = Exp(v) },
               else_branch = b () => (float[?, ?, ?] s) { s = Neg(v) }>
}"""


@pytest.mark.parametrize(
    ("old", "new", "weight", "message"),
    [
        ("float[n,", "float[m,", 1, None),
        ("[0, 2, 1]", "[0, 1, 2]", 1, r"'turn'.*perm is \(0, 2, 1\) in the first, but \(0, 1, 2\)"),
        ("", "", 2, r"'w'.*the values of its f32\[2\] differ"),
        ("Sub(u, t)", "Mul(u, t)", 1, "'gap'.*op is Subtract in the first, but Multiply"),
        ("Sub(u, t)", "Sub(u, x)", 1, "'gap'.*input 1 is 't' in the first, but 'x'"),
        ("Neg(v)", "Abs(v)", 1, "If.*in its body.*Negative in the first, but Abs"),
        ("[n, 2, 2]", "[3, 2, 2]", 1, r"the input 'x'.*f32\[\?, 2, 2\].*f32\[3, 2, 2\]"),
        ("bool c", "bool c, bool d", 1, "the first has 2 inputs, and the second 3"),
    ],
)
def test_the_first_difference_is_named(old, new, weight, message):
    first = graphwright.load(onnx_model(BRANCHING, w=np.float32([1, 1])))
    second = graphwright.load(onnx_model(BRANCHING.replace(old, new), w=np.float32([1, weight])))
    found = first_difference(first, second)
    assert re.search(message, found) if message else found is None


def test_inner_names_are_compared_on_request():
    first, second = (graphwright.load(onnx_model(t, w=W)) for t in (NET, NET.replace("ive", "")))
    assert first_difference(first, second) is None
    assert "['active'] in the first, but ['act']" in first_difference(first, second, names=True)


def test_bounds():
    b = Editor().build
    scalar, vector = b.input("p", Fact(DType.i64, [])), b.input("v", Fact(DType.i64, [4]))
    x = b.input("x", Fact(DType.f32, [b.graph.symbols.named("n", 2, 8), 64]))
    assert value_bounds(scalar) == [(None, None)]
    assert value_bounds(b.constant(27)) == [(27, 27)]
    assert value_bounds(b.minimum(27, scalar)) == [(None, 27)]
    assert value_bounds(b.minimum(b.mul(b.shape_of(x), 2), 27)) == [(4, 16), (27, 27)]
    narrow = b.cast(b.concat([vector, b.constant([37] * 4)], 0), DType.i32)
    least = b.cast(b.reduce(ReduceMin, narrow, [0]), DType.i64)
    assert value_bounds(b.squeeze(b.unsqueeze(least, 0), 0))[0].high == 37
    with pytest.raises(UsageError, match="need integers"):
        value_bounds(x)


def test_the_documented_example(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "graph-api.md").read_text()
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx_model(NET, w=W), "model.onnx")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    hidden = X / 255 @ W
    wanted = {"y": -1 / (1 + np.exp(-hidden)), "hidden": hidden}
    assert_same(openvino_runner(tmp_path / "edited.xml")({"x": X}), wanted)
