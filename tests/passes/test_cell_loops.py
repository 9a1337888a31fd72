"""Loops around LSTM and GRU cells become sequence ops, however they are spelled."""

import numpy as np
import pytest

from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx

HIDDEN = 3
LSTM_END = """
    gi = Sigmoid(i) gf = Sigmoid(f) gg = Tanh(g) go = Sigmoid(o)
    kept = Mul(gf, c) added = Mul(gi, gg) c2 = Add(kept, added) squashed = Tanh(c2)
    h2 = Mul(go, squashed)"""
KERAS_LSTM = f"""
    xw = MatMul(xt, w4) hr = MatMul(h, r4) sum = Add(xw, hr) all = Add(sum, b4)
    i, f, g, o = Split<axis=1, num_outputs=4>(all) {LSTM_END}"""
JOINED_LSTM = f"""
    both = Concat<axis=1>(h, xt) all = Gemm<transB=1>(both, joined, b4)
    o, g, f, i = Split<axis=1, num_outputs=4>(all) {LSTM_END}"""
GRU_START = """
    c2 = Identity(c) xw = Gemm(xt, w3, b3) hr = Gemm(h, r3, more3)
    xr, xz, xn = Split<axis=1, num_outputs=3>(xw) hr1, hz, hn = Split<axis=1, num_outputs=3>(hr)
    sr = Add(xr, hr1) r = Sigmoid(sr) sz = Add(hz, xz) z = Sigmoid(sz)"""
TORCH_GRU = f"""{GRU_START} recalled = Mul(hn, r) sn = Add(xn, recalled) n = Tanh(sn)
    change = Sub(h, n) kept = Mul(change, z) h2 = Add(kept, n)"""
EARLY_RESET_GRU = f"""{GRU_START} part = Mul(r, h) recalled = MatMul(part, r1)
    sn = Add(xn, recalled) n = Tanh(sn)
    rest = Sub(one, z) kept = Mul(rest, h) added = Mul(z, n) h2 = Add(kept, added)"""


def check(cell, steps="steps", row="h2"):
    """The states are declared with sizes, which onnxruntime needs where there are no steps."""
    state = f"float[2, {HIDDEN}]"
    model = onnx_model(
        f"""(float[2, {steps}, 5] x, {state} h0, {state} c0)
        => ({state} last, {state} cell, float[?, 2, {HIDDEN}] rows) {{
            shape = Shape(x) count = Gather(shape, first)
            last, cell, rows = Loop(count, "", h0, c0) <body = step (
                int64 t, bool going, {state} h, {state} c
            ) => (bool more, {state} h2, {state} c2, {state} row) {{
                more = Identity(going) xt = Gather<axis=1>(x, t) {cell} row = Identity({row})
            }}>
        }}""",
        **{f"w{gates}": floats(5, gates * HIDDEN) for gates in (3, 4)},
        **{f"r{gates}": floats(HIDDEN, gates * HIDDEN) for gates in (1, 3, 4)},
        **{f"b{gates}": floats(gates * HIDDEN) for gates in (3, 4)},
        more3=floats(1, 3 * HIDDEN, seed=1),
        joined=floats(4 * HIDDEN, HIDDEN + 5),
        one=np.float32(1),
        first=ints(1)[0],
    )
    states = {"h0": floats(2, HIDDEN), "c0": floats(2, HIDDEN, seed=1)}
    counts = (4, 0, 1) if steps == "steps" else (steps,)
    return check_onnx(model, *({"x": floats(2, count, 5), **states} for count in counts))


@pytest.mark.parametrize(
    ("cell", "layer"),
    [
        (KERAS_LSTM, "LSTMSequence"),
        (JOINED_LSTM, "LSTMSequence"),
        (TORCH_GRU, "GRUSequence"),
        (EARLY_RESET_GRU, "GRUSequence"),
    ],
    ids=["keras", "joined", "torch", "early reset"],
)
def test_a_cell_in_a_loop(cell, layer):
    counts = check(cell)
    assert (counts[layer], counts["Loop"]) == (1, 0)


def test_a_known_length_needs_no_guard():
    counts = check(KERAS_LSTM, steps=4)
    assert (counts["LSTMSequence"], counts["If"]) == (1, 0)


@pytest.mark.parametrize(
    ("cell", "row"),
    [
        (KERAS_LSTM, "c2"),
        (KERAS_LSTM.replace("Tanh(c2)", "Tanh(c)"), "h2"),
        (KERAS_LSTM.replace("MatMul(h, r4)", "MatMul(c, r4)"), "h2"),
        (KERAS_LSTM.replace("Add(kept, added)", "Sub(kept, added)"), "h2"),
        ("moved = Add(xt, one)" + KERAS_LSTM.replace("MatMul(xt,", "MatMul(moved,"), "h2"),
        (TORCH_GRU.replace("Mul(hn, r)", "Mul(xr, r)"), "h2"),
        (TORCH_GRU.replace("Add(xn, recalled)", "Add(hz, recalled)"), "h2"),
    ],
    ids=[
        "scans c",
        "shows the old c",
        "gates see c",
        "subtracts",
        "shifts x, which could cancel in the bias",
        "resets x",
        "h passes the reset",
    ],
)
def test_a_cell_that_differs_stays_in_its_loop(cell, row):
    assert check(cell, steps=3, row=row)["Loop"] == 1
