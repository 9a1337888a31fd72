"""`--weights`: matrices that reach their product through other ops."""

import ml_dtypes
import numpy as np
import pytest

import graphwright
from tests.support.compressed import TARGETS, error_of, learned, weight_bytes
from tests.support.models import floats, ints, onnx_model

pytestmark = pytest.mark.parametrize("suffix", TARGETS)


def assert_compressed(source, path, count, feeds):
    conversion = graphwright.convert(source, path, weights="int8")
    assert conversion.weights == {"int8": count}
    assert not any("stay floats" in note for note in conversion.notes)
    assert weight_bytes(path) < 1.5 * count
    assert error_of(path, source, feeds) < 0.015


@pytest.mark.parametrize(
    ("equation", "x", "w"),
    [
        ("ebk,ekn->ebn", (3, 5, 64), (3, 64, 48)),
        ("ebk,enk->bne", (1, 5, 64), (3, 48, 64)),
        ("bek,ekn->ben", (5, 3, 64), (1, 64, 48)),
        ("hk,hkn->hn", (4, 32), (4, 32, 16)),
        ("bghk,hgnk->nghb", (5, 2, 3, 32), (3, 2, 8, 32)),
    ],
)
def test_an_einsum_with_a_matrix_for_each_head(tmp_path, suffix, equation, x, w):
    text = f"""(float[n, {str(x[1:])[1:-1].rstrip(",")}] x) => (float[] y) {{
        y = Einsum <equation = "{equation}"> (x, w)
    }}"""
    source = onnx_model(text, w=learned(*w))
    assert_compressed(source, tmp_path / f"m.{suffix}", np.prod(w), {"x": floats(*x)})


@pytest.mark.parametrize("product", ["MatMul", "Gemm <transB = 1>"])
def test_a_loop_over_layers(tmp_path, suffix, product):
    text = f"""(float[3, 64] x, int64 count) => (float[3, 64] y) {{
        y = Loop(count, , x) <
            body = step (int64 i, bool going, float[3, 64] h) => (bool on, float[3, 64] next) {{
                on = Identity(going)
                layer = Gather(w, i)
                next = {product} (h, layer)
            }}
        >
    }}"""
    source = onnx_model(text, w=learned(3, 64, 64))
    feeds = {"x": floats(3, 64), "count": np.array(3)}
    assert_compressed(source, tmp_path / f"m.{suffix}", 3 * 4096, feeds)


def test_picked_matrices_have_a_scale_for_each_output(tmp_path, suffix):
    text = """(float[n, 1, 64] x, int64[n] i, float[48] gains) => (float[n, 1, 48] y) {
        experts = Gather(w, i)
        small = MatMul(x, experts)
        y = Mul(small, gains)
    }"""
    gains = np.exp(3 * floats(48))
    source = onnx_model(text, w=learned(3, 64, 48) / gains)
    feeds = {"x": floats(4, 1, 64), "i": ints(2, -3, 1, 2), "gains": gains}
    assert_compressed(source, tmp_path / f"m.{suffix}", 3 * 64 * 48, feeds)


HALVES = {
    "scaled": "m = Mul(w, k)\ny = Gemm <transB = 1> (x, m)",
    "normalised": "n = ReduceL2 <axes = [0]> (w)\nm = Div(w, n)\ny = MatMul(x, m)",
    "split": "a, b = Split <axis = 1> (w)\np = MatMul(x, a)\nq = MatMul(x, b)\ny = Add(p, q)",
    "in an Einsum": 'm = Mul(w, k)\ny = Einsum <equation = "bk,nk->bn"> (x, m)',
}


@pytest.mark.parametrize("case", HALVES)
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_16_bit_weights_that_change_after_their_cast(tmp_path, suffix, case, dtype):
    text = f"(float[n, 64] x) => (float[] y) {{ w = Cast <to = 1> (half)\n{HALVES[case]} }}"
    source = onnx_model(text, 13, half=learned(64, 64).astype(dtype), k=np.float32(0.3))
    assert_compressed(source, tmp_path / f"m.{suffix}", 4096, {"x": floats(3, 64)})


@pytest.mark.parametrize(
    ("equation", "x", "picks"),
    [
        ("ti,taoi->tao", (5, 64), (5, 2)),
        ("tai,taio->ota", (5, 2, 64), (5, 2)),
        ("ib,eoi->ebo", (64, 3), (2,)),
        ("bi,io->bo", (3, 64), ()),
    ],
)
def test_an_einsum_with_picked_matrices(tmp_path, suffix, equation, x, picks):
    text = f"""(float{list(x)} x, int64{list(picks) or ""} i) => (float[] y) {{
        experts = Gather(w, i)
        y = Einsum <equation = "{equation}"> (x, experts)
    }}"""
    feeds = {"x": floats(*x), "i": np.resize(ints(2, 0, -2), picks)}
    source = onnx_model(text, w=learned(3, 64, 64))
    assert_compressed(source, tmp_path / f"m.{suffix}", 3 * 4096, feeds)
