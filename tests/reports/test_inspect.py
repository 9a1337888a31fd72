import json
import re

import numpy as np
import pytest

import graphwright
from graphwright.reports.cost import Cost
from tests.support.invoking import invoke, saved
from tests.support.models import floats, onnx_model

NET = """(float[n,3,h,9] image) => (float[n,?,?,?] y) {
    features = Conv(image, kernel)
    y = Relu(features)
}"""
LOOP = """(float[n,4] x, bool go) => (float[n,4] y) {
    five = Constant<value=int64 {5}>()
    yes = Constant<value=bool {1}>()
    y = Loop(five, GOING, x) <body = g (int64 i, bool c, float[n,4] s) => (bool d, float[n,4] t) {
        d = Identity(c)
        t = MatMul(s, w)
    }>
}"""


def cost_of(text, **shapes):
    weights = {name: floats(*shape) for name, shape in shapes.items()}
    return Cost(graphwright.load(onnx_model(text, 23, **weights)).graph)


@pytest.mark.parametrize(
    ("inputs", "call", "weights", "expected"),
    [
        ("float[2,n,4] x", "MatMul(x, w)", {"w": (4, 5)}, "2 * n * 4 * 5"),
        ("uint8[n,999] x, uint8[999,2] z", "MatMulInteger(x, z)", {}, "n * 999 * 2"),
        ("float[n] x", "MatMul(x, x)", {}, "n"),
        ("float[4,n] x", "Gemm<transA=1, transB=1>(x, w)", {"w": (5, 4)}, "n * 4 * 5"),
        ("float[1,4,n] x", "Conv<group=2>(x, w)", {"w": (6, 2, 3)}, "(n - 2) * 6 * 2 * 3"),
        ("float[1,4,n] x", "ConvTranspose<strides=[2]>(x, w)", {"w": (4, 5, 3)}, "n * 4 * 5 * 3"),
        ("float[2,n,4] x", 'Einsum<equation="...i,ij->...j">(x, w)', {"w": (4, 5)}, "2*n*4*5"),
        ("float[n,4] x", 'Einsum<equation="ab,bc,cd->ad">(x, w, w)', {"w": (4, 4)}, "2 * n*4*4"),
        ("float[n,4] x", 'Einsum<equation="ab->ba">(x)', {}, "0"),
        ("float[n,2,3] x", "LSTM<hidden_size=5>(x, w, r)", {"w": (1, 20, 3), "r": (1, 20, 5)},
         "n * 2 * 4 * 5 * (3 + 5)"),
        ("float[1,2,n,8] x", "Attention(x, x, x)", {}, "2 * (2 * n * n * 8)"),
    ],
)  # fmt: skip
def test_the_cost_is_a_formula(inputs, call, weights, expected):
    cost = cost_of(f"({inputs}) => (y) {{ y = {call} }}", **weights)
    assert not cost.uncounted
    for n in (3, 10):
        assert eval(str(cost.total), {"n": n}) == eval(expected, {"n": n})


def test_a_loop_costs_its_body_for_each_iteration():
    assert str(cost_of(LOOP.replace("GOING", "yes"), w=(4, 4)).total) == "80 * n"
    unknown = cost_of(LOOP.replace("GOING", "go"), w=(4, 4)).total
    assert eval(str(unknown), {"n": 2, "iterations1": 3}) == 3 * 2 * 16


def test_an_if_costs_its_dearer_branch():
    text = """(float[2,4] x, bool c) => (y) {
        y = If(c) <then_branch = a () => (p) { p = MatMul(x, w) },
                   else_branch = b () => (r) { q = MatMul(x, w)  r = MatMul(q, w) }>
    }"""
    assert cost_of(text, w=(4, 4)).total == 2 * 2 * 16


def test_what_cannot_be_counted_is_named(tmp_path):
    model = onnx_model("(float[n] x) => (y) { t = Frobnicate(x)  y = MatMul(t, t) }")
    _, text = invoke("inspect", saved(model, tmp_path / "m.onnx"))
    assert "not counting 1 ONNX.Frobnicate, 1 MatMul" in text


def test_the_tables(tmp_path):
    path = saved(onnx_model(NET, kernel=floats(8, 3, 3, 3)), tmp_path / "m.onnx")
    lines = [re.split("  +", line) for line in invoke("inspect", path)[1].splitlines()]
    assert ["y", "f32[n, 8, h - 2, 7]"] in lines
    assert ["kernel", "f32[8, 3, 3, 3]", "864 bytes"] in lines
    assert any(line[0] == "h >= 3" and "Conv" in line[1] for line in lines)
    formula = next(line[1] for line in lines if line[0] == "multiply-adds")
    assert eval(formula, {"n": 2, "h": 5}) == 2 * 8 * 3 * 7 * 27
    assert json.loads(invoke("inspect", path, "--json")[1])["multiply_adds"] == formula


def test_a_model_can_be_cut_and_shaped_first(tmp_path):
    path = saved(onnx_model(NET, kernel=floats(8, 3, 3, 3)), tmp_path / "m.onnx")
    _, text = invoke("inspect", path, "--graph", "--input=image[1,3,9,9]", "--output=features")
    assert "features: f32[1, 8, 7, 7] = Conv" in text
    assert "Relu" not in text


def test_names_are_neither_markup_nor_terminal_commands(tmp_path):
    model = onnx_model("(float[2] x) => (y) { y = Add(x, w) }", w=np.float32([1, 2]))
    model.graph.initializer[0].name = model.graph.node[0].input[1] = "[/bold]:smile:\x1b[2J\nops"
    assert r"[/bold]:smile:\x1b[2J\nops" in invoke("inspect", saved(model, tmp_path / "m.onnx"))[1]
