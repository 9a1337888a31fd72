"""Where algebra over the reals would change a result, a fusion keeps the source's."""

import numpy as np
import pytest
from onnx import TensorProto

import graphwright
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import onnx_counts, written_onnx
from tests.support.runtimes import openvino_runner, run_onnxruntime


def f32(*values):
    return np.array(values, np.float32)


@pytest.fixture
def check(tmp_path):
    """Compare each element with onnxruntime's on the source. Returns the ops that are left."""

    def run(text, feeds, *, to="ir", rtol=1e-4, atol=0, **constants):
        arrays = {k: np.float32(v) if type(v) is float else v for k, v in constants.items()}
        source = onnx_model(text, **arrays)
        model = graphwright.optimize(graphwright.load(source.SerializeToString()), to)
        path = tmp_path / ("model.xml" if to == "ir" else "model.onnx")
        graphwright.save(model, path)
        got = openvino_runner(path)(feeds) if to == "ir" else run_onnxruntime(str(path), feeds)
        want = run_onnxruntime(source, feeds)["y"]
        np.testing.assert_allclose(got["y"], want, rtol, atol, strict=True)
        return model.op_counts()

    return run


def unary(body, ports="float[n] x"):
    return f"({ports}) => (y) {{ {body} }}"


ERF = "a = Mul(x, root) e = Erf(a) g = Add(e, one)"


@pytest.mark.parametrize(
    ("body", "x"),
    [
        (f"{ERF} h = Mul(x, g) t = Mul(x, tiny) s = Add(h, t) y = Mul(s, half)", [-30]),
        ("a = Mul(x, root) e = Erf(a) g = Add(e, above) h = Mul(x, g) y = Mul(h, half)", [-30]),
        ("a = Mul(x, half) s = Add(a, vast) d = Sub(s, vast) y = Max(x, d)", [-3, -20]),
        ("h = Mul(x, half) s = Mul(h, x) a = Div(s, x) y = Max(a, x)", [0, 1]),
        ("a = Sub(x, base) s = Mul(a, third) y = Clip(s, zero, one)", [101325.01, 101325.5]),
        ("a = Neg(x) e = Exp(a) d = Add(e, one) s = Div(one, d) y = Log(s)", [-30, -16]),
        ("a = Neg(x) e = Exp(a) d = Add(e, one) y = Div(vast, d)", [-30, -16]),
        ("a = Div(x, many) m = Max(x, a) y = Ceil(m)", -41 * np.arange(50)),
    ],
    ids=[
        "an epsilon beside 1",
        "1 and a little",
        "a term that a large one absorbs",
        "0 over 0",
        "a large offset",
        "the log of a sigmoid",
        "a magnified sigmoid",
        "exact multiples",
    ],
)
def test_an_activation_that_only_the_reals_would_allow(check, body, x):
    numbers = {"root": 0.5**0.5, "one": 1.0, "half": 0.5, "tiny": 1e-8, "above": 1.0000005}
    numbers |= {"vast": 1e8, "base": 101325.0, "third": 1 / 3, "zero": 0.0, "many": 41.0}
    left = check(unary(body), {"x": f32(*x)}, to="onnx", **numbers)
    assert not {"Gelu", "LeakyRelu"} & left.keys()
    assert left["Sigmoid"] == body.count("Sigmoid")


def test_a_hard_sigmoid_that_is_floored(check):
    body = "a = Add(x, three) c = Clip(a, zero, six) d = Div(c, six) m = Mul(d, six) y = Floor(m)"
    feeds = {"x": f32(*range(-3, 4))}
    assert "HardSigmoid" not in check(unary(body), feeds, to="onnx", three=3.0, zero=0.0, six=6.0)


@pytest.mark.parametrize(
    "body",
    [
        "a = Mul(x, k) y = Max(x, a)",
        "a = Mul(x, k) s = Sigmoid(a) y = Mul(x, s)",
        "a = Mul(x, k) s = Add(a, k) y = Clip(s, zero, one)",
    ],
)
def test_f64_constants_keep_their_precision(check, body):
    numbers = {"k": np.float64(0.1), "zero": np.float64(0), "one": np.float64(1)}
    feeds = {"x": np.array([-3.0, 2.0])}
    left = check(unary(body, "double[n] x"), feeds, to="onnx", rtol=1e-12, **numbers)
    assert not {"LeakyRelu", "Swish", "HardSigmoid"} & left.keys()


@pytest.mark.parametrize(
    "body", ["a = Mul(x, k) s = Sigmoid(a) y = Mul(x, s)", "a = Mul(x, k) y = Max(x, a)"]
)
def test_a_constant_of_higher_rank_gives_the_result_its_rank(check, body):
    check(unary(body, "float[2,3] x"), {"x": floats(2, 3)}, k=f32([[0.7]]))


CENTRED = "m = ReduceMean(x, last) c = Sub(x, m)"
DIVIDED = "e = Add(v, eps) d = Sqrt(e) y = Div(c, d)"
NORM = f"{CENTRED} s = Mul(c, c) v = ReduceMean(s, last) {DIVIDED}"


def test_an_f64_norm_keeps_its_epsilon(check):
    text, feeds = unary(NORM, "double[2,4] x"), {"x": floats(2, 4).astype(np.float64)}
    check(text, feeds, to="onnx", rtol=1e-12, last=ints(-1), eps=np.float64(0.1))


def test_a_difference_of_moments_is_not_a_variance(check):
    moments = "s = Mul(x, x) q = ReduceMean(s, last) mm = Mul(m, m) v = Sub(q, mm)"
    text, feeds = unary(f"{CENTRED} {moments} {DIVIDED}", "float[1,2] x"), {"x": f32([8191, 8193])}
    check(text, feeds, to="onnx", last=ints(-1), eps=0.01)


def test_an_epsilon_outside_the_root_stays_there(check):
    body = NORM.replace(DIVIDED, "d = Sqrt(v) e = Add(d, eps) y = Div(c, e)")
    check(unary(body, "float[2,4] x"), {"x": floats(2, 4) / 1000}, last=ints(-1), eps=1e-5)


@pytest.mark.parametrize("to", ["ir", "onnx"])
def test_a_group_norm_of_data_with_an_offset(check, to):
    body = "g = Reshape(x, groups) i = InstanceNormalization(g, ones, zeros) y = Reshape(i, shape)"
    shapes = {"groups": ints(2, 2, -1), "shape": ints(2, 4, 8)}
    text, feeds = unary(body, "float[2,4,8] x"), {"x": floats(2, 4, 8) + 1000}
    check(text, feeds, to=to, atol=2e-3, ones=f32(1, 1), zeros=f32(0, 0), **shapes)


def test_a_norm_over_an_axis_that_may_be_empty(check):
    text = unary(NORM, "float[2,n] x")
    assert "LayerNorm" not in check(text, {"x": floats(2, 3)}, to="onnx", last=ints(-1), eps=0.1)


GUARD = "p = Softmax(s) n = IsNaN(p) y = Where(n, zero, p)"
UNIT_ROWS = "t = ReduceL2(x, last) u = Div(x, t)"


@pytest.mark.parametrize(
    ("body", "row", "is_needed"),
    [
        (f"{UNIT_ROWS} s = MatMul(u, w)", 0, True),
        (f"{UNIT_ROWS} l = LayerNormalization(u, gain) s = MatMul(l, w)", 0, True),
        ("s = MatMul(x, w)", 3e38, True),
        ("m = MatMul(x, w) t = Mul(m, tiny) s = MatMul(t, w)", 3e38, True),
        ("l = LayerNormalization(x, gain) s = MatMul(l, w)", 0, False),
    ],
)
def test_a_nan_guard_stays_where_it_is_needed(check, body, row, is_needed):
    text, feeds = unary(f"{body} {GUARD}", "float[2,3] x"), {"x": f32([1, 2, 3], [row] * 3)}
    numbers = {"zero": 0.0, "tiny": 1e-30, "last": ints(-1), "gain": floats(3)}
    left = check(text, feeds, to="onnx", w=1 + abs(floats(3, 3)), **numbers)
    assert ("IsNaN" in left) == is_needed


ATTEND = "p = Softmax(s) y = MatMul(p, x)"
TOKENS = "float[1,3,4] x"
SCORES = "k = Transpose<perm=[0,2,1]>(u) r = MatMul(x, k)"


def test_a_masked_fill_hides_the_nan_of_a_padded_key(check):
    text = unary(f"{UNIT_ROWS} {SCORES} s = Where(seen, r, low) {ATTEND}", TOKENS)
    feeds = {"x": floats(1, 3, 4) * f32([1], [1], [0])}
    check(text, feeds, last=ints(-1), seen=np.array([True, True, False]), low=-np.inf)


def test_attention_layers_with_masked_fills_all_fuse(check):
    layer = """k{x} = Transpose<perm=[0,2,1]>({x}) r{x} = MatMul({x}, k{x})
        s{x} = Where(seen, r{x}, low) p{x} = Softmax(s{x}) {y} = MatMul(p{x}, {x}) """
    text = unary(layer.format(x="x", y="h") + layer.format(x="h", y="y"), TOKENS)
    left = check(text, {"x": floats(1, 3, 4)}, seen=np.tri(3, dtype=bool), low=-np.inf)
    assert left["ScaledDotProductAttention"] == 2


def test_a_guard_on_the_weights_hides_no_nan_of_the_values(check):
    guarded = "p = Softmax(s) n = IsNaN(p) g = Where(n, zero, p) y = MatMul(g, u)"
    text = unary(f"{UNIT_ROWS} k = Transpose<perm=[0,2,1]>(x) s = MatMul(x, k) {guarded}", TOKENS)
    check(text, {"x": floats(1, 3, 4) * f32([1], [1], [0])}, last=ints(-1), zero=0.0)


def test_a_tiny_scale_stays_before_the_product(check):
    scores = "u = Mul(x, tiny) t = Transpose<perm=[0,2,1]>(x) k = Mul(t, tiny) s = MatMul(u, k)"
    check(unary(f"{scores} {ATTEND}", TOKENS), {"x": floats(1, 3, 4) * 1e25}, tiny=1e-25)


def test_masks_that_cancel_are_not_summed():
    body = f"u = Neg(x) {SCORES} a = Add(r, up) s = Add(a, down) {ATTEND}"
    up = np.full((3, 3), 1e9, np.float32)
    model = graphwright.load(onnx_model(unary(body, TOKENS), up=up, down=-up))
    assert "ScaledDotProductAttention" not in graphwright.optimize(model, "ir").op_counts()


def test_a_mask_that_stretches_one_key(check):
    text = unary(f"r = MatMul(x, k) s = Add(r, mask) {ATTEND}", TOKENS)
    check(text, {"x": floats(1, 3, 4)}, k=floats(1, 4, 1), mask=floats(3, 3))


PAIR = "q = QuantizeLinear(h, step, zero) d = DequantizeLinear(q, step, zero)"


@pytest.mark.parametrize("zero", [np.uint16(0), np.int16(-32768)])
def test_16_bit_quantisation_keeps_its_clamp(check, zero):
    text = unary(f"h = MatMul(x, w) {PAIR} y = MatMul(d, w)", "float[n,4] x")
    check(text, {"x": floats(3, 4)}, atol=2e-3, w=floats(4, 4), step=2e-4, zero=zero)


@pytest.mark.parametrize(
    ("step", "zero", "is_fused"),
    [(2.0, np.uint8(121), False), (10.0, np.int8(0), False), (2.0, np.int8(0), True)],
)
def test_whole_numbers_that_tie_round_to_even(check, step, zero, is_fused):
    text = unary(f"{PAIR} y = Identity(d)", "float[n] h")
    left = check(text, {"h": f32(*range(-200, 200))}, atol=1e-3, step=step, zero=zero)
    assert ("FakeQuantize" in left) == is_fused


@pytest.mark.parametrize("to", [TensorProto.UINT4, TensorProto.INT4])
def test_4_bit_quantisation_keeps_its_levels(check, to):
    pair = f"q = QuantizeLinear<output_dtype={to}>(h, step) d = DequantizeLinear(q, step)"
    text = unary(f"h = MatMul(x, w) {pair} y = MatMul(d, w)", "float[n,4] x")
    check(text, {"x": floats(3, 4)}, atol=1e-5, w=floats(4, 4), step=0.213)


def test_a_gemm_does_not_rely_on_the_name_of_a_dim(tmp_path):
    text = "(float[n,4] x, float[n,3] z) => (float[n,3] y) { p = MatMul(x, w) y = Add(p, z) }"
    written = written_onnx(onnx_model(text, w=floats(4, 3)), tmp_path / "model.onnx")
    assert "Gemm" not in onnx_counts(written)
