"""Matrix products, and the losses."""

import numpy as np
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import graphwright
from graphwright.errors import InvalidModel
from graphwright.ops.matmul import MatMul
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.loops import branch
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes
from tests.support.sketches import assert_stays_whole, check_newest, side_by_side


def test_matmul_of_vectors_and_batches():
    feeds = {"v": floats(5), "x": floats(2, 1, 2, 5), "y": floats(3, 5, 4)}
    calls = ["MatMul(v, v)", "MatMul(v, y)", "MatMul(x, v)", "MatMul(x, y)"]
    check_onnx(side_by_side(calls, feeds), feeds)


def test_a_product_over_nothing_is_zero():
    feeds = {"x": floats(2, 3, 0)}
    check_onnx(side_by_side(["MatMul(x, w)"], feeds, w=floats(0, 2)), feeds)


def test_a_product_of_integers_is_divided_as_integers():
    text = "(int32[n, 5] x) => (int32[n, 2] y) { p = MatMul(x, w)  q = Div(p, k)  y = Mul(q, k) }"
    model = onnx_model(text, w=np.ones((5, 2), np.int32), k=np.int32(3))
    check_onnx(model, {"x": (floats(4, 5) * 4).astype(np.int32)})


@pytest.mark.parametrize("opset", [9, 21])
def test_gemm(opset):
    feeds = {"x": floats(3, 3), "y": floats(3, 3, seed=1), "c": floats(3, 1)}
    settings = "transA=1", "transB=1", "alpha=0.5, beta=2.0", "beta=0.0"
    model = side_by_side([f"Gemm<{setting}>(x, y, c)" for setting in settings], feeds, opset)
    check_onnx(model, feeds)
    assert_stays_whole(model)


def test_gemm_of_any_rank():
    x, v, y, c = floats(2, 3, 4), floats(3), floats(3, 5), floats(5)
    feeds = {"x": x, "v": v, "y": y, "c": c}
    model = side_by_side(["Gemm<transA=1>(x, y, c)", "Gemm<transA=1>(v, y)"], feeds, 29)
    check_newest(model, feeds, {"y0": x.swapaxes(1, 2) @ y + c, "y1": v @ y})


def test_an_older_gemm_takes_only_a_matrix():
    model = side_by_side(["Gemm(x, w)"], {"x": floats(2, 1, 3)}, w=floats(3, 2))
    with pytest.raises(InvalidModel, match="the first input of Gemm"):
        graphwright.load(model)


def test_gemm_settles_the_rank_of_a_squeeze_that_may_not_happen():
    squeezed = branch("is_one", "t = Squeeze(x, one)", "e = Identity(x)", "float[]")
    text = f"""(float[n, m, 3] x) => (float[n, 2] y) {{ size = Shape<start=1, end=2>(x)
        is_one = Equal(size, one)  rows = {squeezed}  y = Gemm(rows, w) }}"""
    model = onnx_model(text, w=floats(3, 2), one=ints(1))
    assert "If" not in check_onnx(model, {"x": floats(2, 1, 3)})


@pytest.mark.parametrize(("rows", "picks", "static"), [(3, 2, ""), (0, 2, ""), (3, 0, "xwgb")])
def test_grouped_matmul(rows, picks, static):
    x, w, bias = floats(rows, 4), floats(5, 2, 4), floats(5, 2)
    groups = ints([0, 4], [2, 2], [1, 0])[:rows, :picks]
    feeds = {"x": x, "w": w, "g": groups, "b": bias}
    wanted = np.einsum("mk,msnk->msn", x, w[groups]) + bias[groups]
    model = side_by_side(["GroupedMatMul<transB=1>(x, w, g, b)"], feeds, 29, list(static))
    if wanted.size or "g" not in static:
        check_newest(model, feeds, {"y0": wanted})
    else:  # known to be empty, so it folds
        assert not check_routes(model, [(feeds, {"y0": wanted})], skip=["onnx"])


@pytest.mark.parametrize("name", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
def test_losses(name):
    feeds = {"x": floats(2, 4, 3), "labels": ints([0, 3, 1], [1, 2, 2]), "w": floats(4) ** 2}
    calls = [
        f'{name}<reduction="{reduction}"{ignoring}>(x, labels{weights})'
        for reduction in ("none", "sum", "mean")
        for ignoring in ("", ", ignore_index=1")
        for weights in ("", ", w")
    ]
    model = side_by_side(calls, feeds)
    check_onnx(model, feeds)
    assert_stays_whole(model)


def test_ir_transposes():
    def build(x, m, v):
        pairs = (x, m), (m, m), (v, x)
        return [
            ov.matmul(a, b, *flags) for a, b in pairs for flags in [(True, False), (True, True)]
        ]

    check_ir(build, floats(2, 3, 3), floats(3, 3), floats(3))


@given(
    mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0, max_side=3),
    st.booleans(),
)
def test_inference(shapes, transposed):
    x, y = (floats(*shape) for shape in shapes.input_shapes)
    stored = y.swapaxes(-1, -2) if transposed and y.ndim > 1 else y
    (result,) = check_inference(lambda b, x, y: b(MatMul(transpose_b=transposed), x, y), x, stored)
    np.testing.assert_allclose(result, x @ y, atol=1e-5, strict=True)
