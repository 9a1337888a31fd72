import numpy as np
import openvino.opset13 as opset13
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwright
from graphwright.errors import InvalidModel
from graphwright.ops.attention import ScaledDotProductAttention
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes, onnx_counts, written_onnx
from tests.support.runtimes import assert_same
from tests.support.sketches import side_by_side

Q, K, V = floats(2, 4, 3, 8), floats(2, 4, 5, 8), floats(2, 4, 5, 6)


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("mask", [floats(3, 5), floats(2, 1, 1, 5), floats(1, 4, 3, 5) > -1])
def test_ir_attention(mask, causal):
    def build(*inputs):
        return opset13.scaled_dot_product_attention(*inputs, np.float32(0.3), causal=causal)

    assert check_ir(build, Q, K, V, mask, dynamic=())["ScaledDotProductAttention"] == 1


def test_ir_attention_of_unknown_width_with_a_masked_row():
    mask = np.array([[-np.inf] * 5, [np.finfo(np.float32).min] * 5, [0] * 5], np.float32)
    check_ir(opset13.scaled_dot_product_attention, Q[0], K[0], V[0], mask)


@given(st.lists(st.integers(0, 2), max_size=2), st.integers(0, 3), st.integers(1, 3), st.booleans())
def test_attention_inference(batch, queries, keys, causal):
    q, k, v = floats(*batch, queries, 4), floats(keys, 4), floats(*batch, keys, 2)
    (y,) = check_inference(lambda b, *xs: b(ScaledDotProductAttention(causal), *xs), q, k, v)
    hidden = causal & ~np.tri(queries, keys, dtype=bool)
    np.testing.assert_allclose(y, softmax(np.where(hidden, -np.inf, q @ k.T / 2)) @ v, atol=1e-5)


@pytest.mark.parametrize(
    "attributes", ["scale = 0.2", "is_causal = 1", "softcap = 1.5, softmax_precision = 1"]
)
def test_grouped_heads_with_a_cache(attributes, tmp_path):
    model = onnx_model(
        f"""(float[B,L,16] q, float[B,L,8] k, float[B,L,12] v, float[B,1,L,T] mask,
             float[B,2,P,4] past_k, float[B,2,P,6] past_v)
            => (float[B,L,24] y, float[B,2,T,4] keys, float[B,2,T,6] values) {{
            y, keys, values = Attention <q_num_heads = 4, kv_num_heads = 2, {attributes}>
                (q, k, v, mask, past_k, past_v) }}""",
        23,
    )
    feeds = [
        {
            "q": floats(batch, new, 16),
            "k": floats(batch, new, 8),
            "v": floats(batch, new, 12),
            "mask": floats(batch, 1, new, past + new),
            "past_k": floats(batch, 2, past, 4),
            "past_v": floats(batch, 2, past, 6),
        }
        for batch, new, past in [(2, 3, 2), (1, 1, 4), (1, 2, 0)]
    ]
    layers = check_onnx(model, *feeds)
    assert layers["ScaledDotProductAttention"] == ("softcap" not in attributes)
    assert onnx_counts(written_onnx(model, tmp_path / "out.onnx")) == {"Attention": 1}


@pytest.mark.parametrize("mode", range(4))
def test_scores_windows_and_masked_rows(mode):
    model = onnx_model(
        f"""(float[2,4,L,8] q, float[2,4,S,8] k, float[2,4,S,6] v, bool[L,M] mask, int64[2] lengths)
            => (float[2,4,L,6] y, float[2,4,L,S] scores) {{
            y, "", "", scores = Attention
                <softcap = 2.0, qk_matmul_output_mode = {mode}, left_window_size = 1, is_causal = 1>
                (q, k, v, mask, "", "", lengths) }}""",
        25,
    )
    mask, lengths = np.array([[1, 1, 0, 1]] * 3, bool), ints(4, 2)
    behind = (lengths - 3)[:, None, None, None] + np.arange(3)[:, None] - np.arange(5)
    plain = Q @ K.swapaxes(2, 3) / np.float32(8**0.5)
    capped = 2 * np.tanh(plain / 2)
    biased = np.where(np.pad(mask, [(0, 0), (0, 1)]) & np.isin(behind, [0, 1]), capped, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.nan_to_num(softmax(biased))
    assert not weights[1, :, 0].any()
    wanted = {"y": weights @ V, "scores": [plain, capped, biased, weights][mode]}
    feeds = {"q": Q, "k": K, "v": V, "mask": mask, "lengths": lengths}
    check_routes(model, [(feeds, wanted)], skip=["onnx"])  # onnxruntime has no windows yet


def test_a_fully_masked_row_is_zero():
    model = onnx_model(
        """(float[2,4,3,8] q, float[2,4,5,8] k, float[2,4,5,6] v, bool[3,5] mask)
           => (float[2,4,3,6] y) { y = Attention(q, k, v, mask) }""",
        23,
    )
    check_onnx(model, {"q": Q, "k": K, "v": V, "mask": np.tri(3, 5, -1, dtype=bool)})


def test_half_a_cache_is_invalid():
    text = '(float[1,1,1,2] x) => (float[1,1,1,2] y) { y = Attention(x, x, x, "", x) }'
    with pytest.raises(InvalidModel, match="together"):
        graphwright.load(onnx_model(text, 23))


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize(("shape", "width"), [("B,L,16", 8), ("B,2,L,8", 4)])
def test_rotary_embedding(shape, width, interleaved):
    model = onnx_model(
        f"""(float[{shape}] x, int64[B,L] at) => (float[{shape}] y) {{
            y = RotaryEmbedding
                <num_heads = 2, interleaved = {interleaved}, rotary_embedding_dim = {width}>
                (x, cos, sin, at) }}""",
        23,
        cos=floats(9, width // 2),
        sin=floats(9, width // 2, seed=1),
    )
    x = floats(2, 3, 16) if width == 8 else floats(2, 2, 3, 8)
    check_onnx(model, {"x": x, "at": ints([0, 1, 2], [8, 3, 3])}, {"x": x[:1], "at": ints([4] * 3)})


def test_linear_attention():
    model = onnx_model(
        """(float[B,T,16] q, float[B,T,8] k, float[B,T,6] v, float[B,2,4,3] past,
            float[B,T,2] decay, float[B,T,1] beta) => (float[B,T,12] y, float[B,2,4,3] state) {
            y, state = LinearAttention <q_num_heads = 4, kv_num_heads = 2>
                (q, k, v, past, decay, beta) }""",
        27,
    )

    def run(tokens):
        widths = {"q": 16, "k": 8, "v": 6, "decay": 2, "beta": 1}
        feeds = {name: floats(2, tokens, width) / 2 for name, width in widths.items()}
        state, y = floats(2, 2, 4, 3), np.empty((2, tokens, 4, 3), np.float32)
        for row, token, head in np.ndindex(2, tokens, 2):
            q, k, v, decay, beta = (x[row, token] for x in feeds.values())
            key, kept = k.reshape(2, 4)[head], state[row, head] * np.exp(decay[head])
            state[row, head] = kept + np.outer(key, beta * (v.reshape(2, 3)[head] - key @ kept))
            y[row, token, 2 * head :][:2] = q.reshape(2, 2, 4)[head] @ state[row, head] / 2
        return {**feeds, "past": floats(2, 2, 4, 3)}, {
            "y": y.reshape(2, tokens, 12),
            "state": state,
        }

    check_routes(model, [run(3), run(1), run(0)], skip=["onnx"])  # newer than onnxruntime


def test_flex_attention():
    model = onnx_model(
        """(float[2,4,3,8] q, float[2,2,5,8] k, float[2,2,5,6] v) => (float[2,4,3,6] y) {
            y = ai.onnx.preview.FlexAttention(q, k, v) <scale = 0.5,
                score_mod = scores (float[] s) => (float[] t) { t = Tanh(s) },
                prob_mod = weights (float[] p) => (float[] r) { r = Mul(p, p) }> }"""
    )
    model.opset_import.add(domain="ai.onnx.preview", version=1)
    k, v = K[:, :2], V[:, :2]
    y = softmax(np.tanh(Q @ k.repeat(2, 1).swapaxes(2, 3) / 2)) ** 2 @ v.repeat(2, 1)
    check_routes(model, [({"q": Q, "k": k, "v": v}, {"y": y})])


@pytest.mark.parametrize("opset", [23, 24])
def test_a_mask_of_one_column_is_broadcast_and_in_later_opsets_padded(opset, tmp_path):
    feeds = {"q": Q, "k": K, "v": V, "mask": floats(3, 1)}
    model = side_by_side(["Attention(q, k, v, mask)"], feeds, opset, static=feeds)
    scores = Q @ K.swapaxes(2, 3) / 8**0.5
    wanted = {"y0": softmax(scores) @ V if opset == 23 else V[:, :, [0, 0, 0]]}
    check_routes(model, [(feeds, wanted)], skip=["onnx"])  # onnxruntime takes no such mask
    newer = written_onnx(model, tmp_path / "newer.onnx", opset=24)
    assert_same(graphwright.evaluate(graphwright.load(newer), feeds), wanted)
