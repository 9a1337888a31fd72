"""The evaluator's interface, from Python and from the command line."""

import weakref

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

import graphwright
from graphwright.cli.run import command
from graphwright.errors import Unsupported, UsageError
from graphwright.graph.execution import Program
from tests.support.models import floats, ints, onnx_model

X = floats(2, 3)
NET = """(float[n, 3] x, float[n, 3] z) => (float[n, 3] y, float[3] c) {
    inner = Exp(x)
    unused = Neg(inner)
    y = Add(inner, z)
    c = Identity(w)
}"""
SOURCE = onnx_model(NET, w=floats(3))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": X}, r"the input 'z' is missing; expected f32\[n, 3\]"),
        ({"x": X, "z": X, "zz": X}, "no input named 'zz'\nThe closest names: 'z'"),
        ({"x": np.float64(X), "z": X}, r"'x' is f64\[2, 3\]; expected f32\[n, 3\]"),
        ({"x": X.view(np.int32), "z": X}, r"'x' is i32\[2, 3\]; expected f32\[n, 3\]"),
        ({"x": X.T, "z": X}, r"'x' is f32\[3, 2\]; expected f32\[n, 3\]"),
        ({"x": X[0], "z": X}, r"'x' is f32\[3\]; expected f32\[n, 3\]"),
        ({"x": X, "z": X[:1]}, "where n is 2 as in the input 'x'"),
    ],
)
def test_a_wrong_input_is_named(inputs, message):
    with pytest.raises(UsageError, match=message):
        graphwright.evaluate(graphwright.load(SOURCE), inputs)


def test_an_inner_tensor_needs_only_its_own_inputs():
    model = graphwright.load(SOURCE)
    results = graphwright.evaluate(model, {"x": X}, ["inner"])
    np.testing.assert_array_equal(results["inner"], np.exp(X))
    with pytest.raises(UsageError, match="no tensor named 'iner'\nThe closest names: 'inner'"):
        graphwright.evaluate(model, {"x": X}, ["iner"])


def test_changing_a_result_does_not_change_the_model():
    model = graphwright.load(SOURCE)
    graphwright.evaluate(model, {}, ["c"])["c"][:] = 0
    np.testing.assert_array_equal(graphwright.evaluate(model, {}, ["c"])["c"], floats(3))


def test_a_failure_names_its_node():
    text = "(float[n] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }"
    with pytest.raises(UsageError, match=r"node 'pick' \(Gather\): it fails on these inputs"):
        graphwright.evaluate(graphwright.load(onnx_model(text)), {"x": X[0], "i": ints(3)})
    text = "(float[n] x) => (float[n] y) { [odd] y = com.microsoft.Unheard(x) }"
    with pytest.raises(Unsupported, match=r"node 'odd' \(Unheard\): it cannot be evaluated"):
        graphwright.evaluate(graphwright.load(onnx_model(text)), {"x": X[0]})


def test_a_tensor_is_freed_after_its_last_use():
    chain = " ".join(f"t{i + 1} = Exp(t{i})" for i in range(8))
    model = graphwright.load(onnx_model(f"(float[2, 3] t0) => (float[2, 3] t8) {{ {chain} }}"))
    made, alive = [], []

    def observe(tensor, value):
        made.append(weakref.ref(value))
        alive.append(sum(reference() is not None for reference in made))

    Program(model.graph).run([X], observe)
    assert alive == [1] + [2] * 7


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(SOURCE, "m.onnx")
    np.savez("in.npz", x=X, z=X)
    return lambda line: CliRunner().invoke(command, line.split(), catch_exceptions=False).stdout


def test_run_prints_the_outputs(run):
    printed = run("m.onnx --inputs in.npz")
    assert printed == f"y: f32[2, 3]\n{np.exp(X) + X}\nc: f32[3]\n{floats(3)}\n"


def test_run_saves_any_tensor(run):
    run("m.onnx --inputs in.npz --output unused --output y -o out.npz")
    saved = np.load("out.npz")
    assert list(saved) == ["unused", "y"]
    np.testing.assert_array_equal(saved["unused"], -np.exp(X))


def test_run_saves_text_without_pickling(run):
    onnx.save(onnx_model("(string[n] s) => (string[n] file) { file = Identity(s) }"), "m.onnx")
    np.savez("in.npz", s=["é", "bc"])
    run("m.onnx --inputs in.npz -o out.npz")
    assert np.load("out.npz", allow_pickle=False)["file"].tolist() == ["é", "bc"]


def test_run_refuses_what_is_no_archive_of_arrays(run):
    np.savez("objects.npz", x=np.array([{}]))
    for name, message in [
        ("objects.npz", "not an .npz file of plain arrays"),
        ("m.onnx", "not an .npz file"),
        ("absent.npz", "absent.npz: cannot read it"),
    ]:
        with pytest.raises(UsageError, match=message):
            run(f"m.onnx --inputs {name}")
