"""`--weights`: the matrices that rounding would spoil stay as they are."""

import numpy as np
import pytest

import graphwright
from graphwright.graph.weights import ArrayWeight
from graphwright.passes.compression.matrices import Matrix
from graphwright.passes.compression.survey import survey
from tests.support.compressed import TARGETS, dense, error_of, learned, rounded, run
from tests.support.models import floats, onnx_model
from tests.support.quantized import codes, scales
from tests.support.runtimes import assert_same, run_onnxruntime

X = {"x": floats(3, 64)}


def changed(index, value):
    matrix = learned(64, 48)
    matrix[index] = value
    return matrix


def after_product(tail, output="float[n, 48] y"):
    text = f"(float[n, 64] x) => ({output}) {{ p = MatMul(x, w)\n{tail} }}"
    return onnx_model(text, w=learned(64, 48))


def lookup(tail, table):
    text = f"(int64[3] i, float[3, 64] x) => (float[3, 64] y) {{ rows = Gather(t, i)\n{tail} }}"
    return onnx_model(text, t=table.astype(np.float32))


def in_own_units(head, ratio=1e-4):
    text = f"(float[n, 64] x) => (float[n, 48] y) {{ {head}\ny = MatMul(a, w) }}"
    return onnx_model(text, w=changed(3, learned(48) * ratio), m=floats(64))


def read_by(op, weights):
    return onnx_model(f"(float[n, 64] x) => (float[] y) {{ {op} }}", w=weights)


ANGLES = np.outer(np.arange(64), np.linspace(0, 1, 64))
WINDOW = np.hamming(64)
BANDS = np.maximum(0, 1 - abs(np.arange(64)[:, None] - np.geomspace(2, 60, 48)) / 2.5)
CASES = {
    "NaN": (dense(changed((3, 5), np.nan)), "NaN"),
    "infinity": (dense(changed((3, 5), -np.inf)), "infinite"),
    "a fill": (dense(changed((3, 5), -1e9)), "differ too much"),
    "a feature in large units": (dense(changed(3, learned(48) * 1e-6)), "differ too much"),
    "nearer units": (in_own_units("a = Add(x, x)", 1e-2), "differ too much"),
    "centred": (in_own_units("a = Sub(x, m)"), "differ too much"),
    "imputed": (in_own_units("gap = IsNaN(x)\na = Where(gap, m, x)"), "differ too much"),
    "counted": (in_own_units("k = Cast <to = 6> (x)\na = Cast <to = 1> (k)"), "differ too much"),
    "a first operand": (read_by("t = Transpose(x)\ny = MatMul(w, t)", learned(48, 64)), "cover"),
    "an added table": (read_by("y = Add(x, w)", learned(32, 1, 64)), "cover"),
    "running sums": (dense(np.triu(np.ones((64, 64), np.float32))), "fixed table"),
    "Fourier basis": (dense(np.cos(ANGLES).astype(np.float32)), "fixed table"),
    "scaled basis": (dense(np.float32(np.cos(ANGLES) / 8)), "fixed table"),
    "windowed basis": (dense(np.float32(np.cos(ANGLES) * WINDOW[:, None])), "fixed table"),
    "inverse basis": (dense(np.float32(np.cos(ANGLES) * WINDOW)), "fixed table"),
    "a filter bank": (dense(np.float32(BANDS)), "fixed table"),
    "ids": (lookup("y = Add(x, rows)", np.arange(4096).reshape(64, 64)), "fixed table"),
    "rotations": (lookup("y = Mul(x, rows)", 1.2 * np.cos(ANGLES)), "sensitive"),
    "angles": (lookup("y = Sin(rows)", learned(64, 64)), "sensitive"),
    "a choice": (after_product("y = ArgMax <axis = 1> (p)", "int64[n, 1] y"), "sensitive"),
    "a second reader": (
        after_product("j = ArgMax <axis = 1> (x)\nr = GatherND(w, j)\ny = Add(p, r)"),
        "other ops read",
    ),
}


@pytest.mark.parametrize("suffix", TARGETS)
@pytest.mark.parametrize("case", CASES)
def test_it_stays_in_floats_with_a_note(tmp_path, suffix, case):
    (source, reason), path = CASES[case], tmp_path / f"m.{suffix}"
    conversion = graphwright.convert(source, path, weights="int4")
    assert not conversion.weights
    assert any("stay floats" in note and reason in note for note in conversion.notes)
    given = X | {"i": np.array([0, 63, 7])}
    feeds = {name: given[name] for name in conversion.inputs}
    assert_same(run(path, feeds), run_onnxruntime(source, feeds))


@pytest.mark.parametrize("suffix", TARGETS)
@pytest.mark.parametrize(("weights", "steps"), [("int8", 255), ("int4", 15)])
@pytest.mark.parametrize("fp16", [False, True])
def test_every_channel_keeps_its_own_precision(tmp_path, suffix, weights, steps, fp16):
    matrix = learned(256, 48)
    matrix[:, 0], matrix[:, 1], matrix[:, 2], matrix[:128, 3] = 0, 0.3, -0.3, 0
    matrix[:, 4] = abs(matrix[:, 4])
    for gains in (1, 1e-20, 1e6, np.tile([1e-12, 1, 1e6, 1e6], 12)):
        scaled = (matrix * gains).astype(np.float32)
        if fp16 and suffix == "onnx" and np.any(gains != 1):
            continue  # activations overflow in f16
        got = rounded(scaled, tmp_path / f"m.{suffix}", weights=weights, fp16=fp16)
        assert (abs(got - scaled) <= 4 / steps * abs(scaled).max(0)).all()
        assert abs(got[:128, 3]).max() <= 1e-6 * abs(scaled[:, 3]).max()
        np.testing.assert_allclose(got[:, :3], scaled[:, :3], rtol=2e-3)


def test_a_note_counts_convolutions_but_not_the_scales_of_quantised_weights(tmp_path):
    text = """(float[1, 16, 8, 8] x, float[3, 1024] v) => (float[] y, float[] u) {
        a = Conv(x, first)
        y = Conv(a, second)
        w = DequantizeLinear <axis = 0, block_size = 32> (q, s)
        u = MatMul(v, w)
    }"""
    filters = {"first": learned(16, 16, 3, 3), "second": learned(8, 16, 3, 3)}
    source = onnx_model(text, q=codes(np.int8, 1024, 32), s=scales(32, 32), **filters)
    for suffix in TARGETS:
        notes = graphwright.convert(source, tmp_path / f"m.{suffix}", weights="int8").notes
        (note,) = (note for note in notes if "stay floats" in note)
        assert "(Conv) and 1 more" in note


def test_what_f16_cannot_hold_is_not_dequantised_in_f16(tmp_path):
    text = "(float[2, 3, 64] x) => (float[2, 3, 48] y) { y = MatMul(x, w) }"
    source, path = onnx_model(text, 13, w=learned(2, 64, 48) * 1e7), tmp_path / "m.onnx"
    graphwright.convert(source, path, weights="int8", fp16=True)
    assert error_of(path, source, {"x": floats(2, 3, 64)}) < 0.01


def test_pruned_weights_are_not_taken_for_filters():
    weights = learned(64, 48) * (floats(64, 48, seed=1) > 1)
    assert survey(Matrix(ArrayWeight(weights), by_rows=False)).is_learned


@pytest.mark.parametrize("shape", [(64, 16), (16, 64), (64, 64), (2, 96, 17), (700, 401)])
def test_uniform_weights_are_not_taken_for_sines(shape):
    weights = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    assert survey(Matrix(ArrayWeight(weights), by_rows=False)).is_learned
