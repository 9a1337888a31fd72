import json
import subprocess
import sys

import numpy as np
import pytest

import graphwright
from tests.support.invoking import invoke, saved
from tests.support.models import floats, onnx_model

NET = """(float[n,4] x) => (float[n,4] y) {
    a = MatMul(x, w)
    b = Relu(a)
    c = Softmax<axis=1>(b)
    y = Tanh(c)
}"""
W = floats(4, 4)
CAPTURED = {"capture_output": True, "text": True}


@pytest.fixture
def against(tmp_path):
    """The paths of NET and of another model."""
    first = saved(onnx_model(NET, w=W), tmp_path / "first.onnx")
    return lambda text, w=W: (first, saved(onnx_model(text, w=w), tmp_path / "second.onnx"))


def report(paths, *options):
    status, text = invoke("diff", *paths, "--json", *options)
    found = json.loads(text)
    assert status == (not found["same"])
    return {key: value for key, value in found.items() if value}


def test_inner_names_and_formats_do_not_count(against, tmp_path):
    first, second = against(NET.replace("b =", "z =").replace("(b)", "(z)").replace("[n", "[m"))
    assert report([first, second]) == {"same": True}
    graphwright.save(graphwright.load(second), tmp_path / "second.xml")
    assert report([first, tmp_path / "second.xml"]) == {"same": True}


def test_each_place_is_listed_from_the_earliest_though_a_later_op_differs(against):
    found = report(against(NET.replace("Tanh", "Abs").replace("axis=1", "axis=0")))
    earlier, later = found["structure"]
    assert "'c': its axis is 1 in the first, but 0" in earlier
    assert "'y': its op is Tanh in the first, but Abs" in later
    assert [[*row.values()] for row in found["ops"]] == [["Abs", 0, 1], ["Tanh", 1, 0]]


def test_an_added_node_is_one_difference_until_it_is_optimised_away(against):
    paths = against(NET.replace("b = Relu(a)", "r = Relu(a)  t = Transpose(r)  b = Transpose(t)"))
    assert len(report(paths)["structure"]) == 1
    assert report(paths, "--optimize") == {"same": True}


@pytest.mark.parametrize(("change", "gap"), [(0.25, pytest.approx(0.25)), (np.nan, None)])
def test_a_changed_weight_is_measured(against, change, gap):
    w = W.copy()
    w[2, 3] += change
    (row,) = report(against(NET, w))["weights"]
    assert (row["name"], row["largest_difference"]) == ("w", gap)


def test_an_unknown_op_is_compared_by_its_attributes(tmp_path):
    def custom(name, level):
        text = f"(float[n] x) => (y) {{ y = Frobnicate<tensors = {level}>(x) }}"
        return saved(onnx_model(text), tmp_path / name)

    first = custom("a.onnx", 1)
    assert report([first, custom("b.onnx", 1)]) == {"same": True, "unknown_ops": ["Frobnicate"]}
    (place,) = report([first, custom("b.onnx", 2)])["structure"]
    assert "i: 1" in place
    assert "i: 2" in place


def test_the_command_prints_tables_and_exits_as_diff_does(against):
    first, second = against(NET.replace("[n,4] x", "[2,4] x, bool more"), W * 2)
    runs = [
        subprocess.run([sys.executable, "-m", "graphwright", "diff", first, other], **CAPTURED)
        for other in (first, second, "missing.onnx")
    ]
    assert [run.returncode for run in runs] == [0, 1, 2]
    text = " ".join(runs[1].stdout.split())
    assert "x f32[n, 4] f32[2, 4] more absent boolean[]" in text
    assert f"w f32[4, 4] f32[4, 4] {np.abs(W).max():.3g}" in text
    assert "the first has 1 inputs, and the second 2" in text
