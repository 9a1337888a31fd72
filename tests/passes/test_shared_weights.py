"""A weight that several nodes read is stored once."""

import numpy as np
import pytest

import graphwright
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import onnx_counts, written_onnx
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

TABLE = floats(256, 64)
TOKENS = {"ids": ints([3, 255, 0])}
HEAD = "(int64[b, t] ids) => (float[b, t, 256] y) {{ e = Gather(w, ids) h = Tanh(e) {} }}"


def copies(model, feeds, folder, **options):
    """How many times the table's bytes each format stores. The results are checked too."""
    wanted = run_onnxruntime(model, feeds)
    xml, weights = graphwright.convert(model, folder / "m.xml", **options).files
    (onnx,) = graphwright.convert(model, folder / "m.onnx", **options).files
    assert_same(openvino_runner(xml)(feeds), wanted)
    assert_same(run_onnxruntime(onnx, feeds, optimising=True), wanted)
    return {round(path.stat().st_size / TABLE.nbytes, 1) for path in (weights, onnx)}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize(
    "nodes",
    [
        "u = Transpose(w) y = MatMul(h, u)",
        "u = Transpose(w) g = Mul(h, gains) p = MatMul(g, u) y = Mul(p, half)",
        "s = Mul(w, half) u = Transpose(s) y = MatMul(h, u)",
        "u = Reshape(w, shape) y = MatMul(h, u)",
    ],
)
def test_a_table_is_not_folded_into_a_copy(nodes, optimize, tmp_path):
    constants = {"gains": floats(64), "half": np.float32(0.5), "shape": ints(64, 256)}
    model = onnx_model(HEAD.format(nodes), w=TABLE, **constants)
    assert copies(model, TOKENS, tmp_path, optimize=optimize) == {1}


@pytest.mark.parametrize("optimize", [True, False])
def test_a_square_matrix_that_is_read_both_ways(optimize, tmp_path):
    text = """(float[n, 128] x) => (float[n, 128] y) {
        p = MatMul(x, w) h = Relu(p) u = Transpose(w) y = MatMul(h, u) }"""
    model = onnx_model(text, w=TABLE.reshape(128, 128))
    assert copies(model, {"x": floats(3, 128)}, tmp_path, optimize=optimize) == {1}


def test_a_transposed_copy_in_the_source_is_dropped(tmp_path):
    text, head = HEAD.format("g = Mul(h, gains) y = MatMul(g, u)"), TABLE.T.copy()
    model = onnx_model(text, w=TABLE, u=head, gains=floats(64))
    assert copies(model, TOKENS, tmp_path) == {1}
    assert copies(model, TOKENS, tmp_path, skip=["share-tied-weights"]) == {2}
    head[-1, -1] += 1
    assert copies(onnx_model(text, w=TABLE, u=head, gains=floats(64)), TOKENS, tmp_path) == {2}


def test_a_weight_is_folded_where_its_readers_meet_again(tmp_path):
    text = """(float[n, t, 256] x) => (float[n, t, 64] y) {
        squares = Mul(w, w) total = ReduceSum(squares, axis) norm = Sqrt(total)
        unit = Div(w, norm) y = MatMul(x, unit) }"""
    model = onnx_model(text, w=TABLE, axis=ints(0))
    assert onnx_counts(written_onnx(model, tmp_path / "m.onnx")) == {"MatMul": 1}


def test_readers_that_need_no_more_than_the_weight_are_folded(tmp_path):
    text = """(float[n, t, 64] x) => (float[n, t, 128] y, int64[2] size) {
        top = Slice(w, start, middle) rest = Slice(w, middle, end) size = Shape(w)
        u = Transpose(top) again = Transpose(top) v = Transpose(rest)
        p = MatMul(x, u) h = Tanh(x) q = MatMul(h, again) r = MatMul(x, v) y = Max(p, q, r) }"""
    model = onnx_model(text, w=TABLE, start=ints(0), middle=ints(128), end=ints(256))
    counts = onnx_counts(written_onnx(model, tmp_path / "m.onnx"))
    assert not {"Slice", "Split", "Transpose"} & counts.keys()
