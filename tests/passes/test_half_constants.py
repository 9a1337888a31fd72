"""A constant that is stored as f16 or bf16 gets the care that it would get in f32."""

import ml_dtypes
import numpy as np
import pytest

import graphwright
from tests.support.models import floats, ints, onnx_model, port_like
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

N = 160  # a cast of fewer elements is folded
ONES = np.ones(N)
NEAR = floats(3, N, 2) / 100 + 30016


def model_of(nodes, x, half=np.float16, **constants):
    """Each array of floats is stored in the type `half`, and cast where the model starts."""
    stored = {k: v for k, v in constants.items() if v.ndim and v.dtype.kind == "f"}
    casts = " ".join(f"{name} = Cast<to=1>({name}_half)" for name in stored)
    weights = {k: v for k, v in constants.items() if k not in stored}
    weights |= {f"{name}_half": value.astype(half) for name, value in stored.items()}
    model = onnx_model(f"(float[] x) => (float[] y) {{ {casts} {nodes} }}", **weights)
    model.graph.input[0].CopyFrom(port_like("x", x, static=True))
    return model


RECTIFIED = "r = Relu(x) n = Neg(x) m = Relu(n)"
MISREAD = {
    "slopes": (
        f"{RECTIFIED} k = Neg(m) s = Mul(k, a) y = Add(r, s)",
        floats(1, N, N),
        {"a": floats(N)},
    ),
    "derived slopes": (
        f"{RECTIFIED} k = Neg(a) s = Mul(m, k) y = Add(r, s)",
        floats(1, N, N),
        {"a": floats(N)},
    ),
    "slopes that are divided by their peak": (
        f"""{RECTIFIED} peak = ReduceMax<keepdims=0>(a) d = Div(a, peak)
        k = Neg(m) s = Mul(k, d) y = Add(r, s)""",
        floats(1, N, N),
        {"a": floats(N)},
    ),
    "a scale from a variance": (
        """e = Add(v, one) d = Sqrt(e) i = Reciprocal(d) s = Mul(g, i)
        p = Mul(x, s) y = Conv<pads=[1,1,1,1]>(p, w)""",
        floats(1, 16, 3, 3),
        {
            "g": floats(16, 3, 3),
            "v": abs(floats(16, 3, 3, seed=1)),
            "w": floats(8, 16, 3, 3),
            "one": np.float32(1),
        },
    ),
    "a term for each channel after a product": (
        "a = Abs(c) m = ReduceMax(a) r = Sqrt(m) k = Div(c, r) p = MatMul(x, w) y = Add(p, k)",
        floats(1, N, 2, N),
        {"c": floats(1, N, 1, 1), "w": floats(N, N)},
    ),
    "a term that a loop captures": (
        f"""y = Loop(trips, , x) <
            body = step (int64 i, bool go, float[1,{N},2,{N}] h) => (bool on, float[] next) {{
                on = Identity(go) p = MatMul(h, w) next = Add(p, c)
            }}
        >""",
        floats(1, N, 2, N),
        {"c": floats(1, N, 1, 1), "w": floats(N, N) / 12, "trips": np.int64(2)},
    ),
    "a scale across pixels": (
        "p = Mul(x, s) y = Conv<pads=[1,1,1,1]>(p, w)",
        floats(1, 16, 3, 3),
        {"s": floats(16, 3, 3), "w": floats(8, 16, 3, 3)},
    ),
    "a widening scale": (
        "p = Mul(x, s) y = Conv(p, w)",
        floats(1, 1, 5, 5),
        {"s": floats(1, N, 1, 1), "w": floats(4, N, 3, 3)},
    ),
    "a gain with more axes": (
        """q = Mul(x, x) v = ReduceMean(q, last) e = Add(v, one) s = Sqrt(e) r = Div(one, s)
        n = Mul(x, r) y = Mul(n, gain)""",
        floats(3, N),
        {"gain": floats(1, 1, N), "last": ints(-1), "one": np.float32(1)},
    ),
    "an epsilon": (
        "p = Add(x, k) q = Add(p, e) y = Log(q)",
        np.full((3, N), -8, np.float32),
        {"k": ONES * 8, "e": ONES * 1e-7},
    ),
    "a large bias": (
        "p = Conv(x, w, c) y = Mul(p, s)",
        NEAR[:1, :1],
        {"w": np.ones((N, 1, 1)), "c": ONES * -30016, "s": ONES[:, None] * 0.3},
    ),
}


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("case", MISREAD)
def test_openvino_does_not_misread_it(tmp_path, case, half):
    nodes, x, constants = MISREAD[case]
    source, path = model_of(nodes, x, half, **constants), tmp_path / "m.xml"
    graphwright.convert(source, path)
    assert_same(openvino_runner(path)({"x": x}), run_onnxruntime(source, {"x": x}))


def test_a_large_mean_is_subtracted_first(tmp_path):
    nodes = "y = BatchNormalization<epsilon=0.0>(x, ones, zeros, mean, variance)"
    source = model_of(nodes, NEAR, ones=ONES, zeros=0 * ONES, mean=ONES * 30016, variance=ONES * 3)
    wanted = {"y": (NEAR - 30016) / np.float32(3**0.5)}
    graphwright.convert(source, tmp_path / "m.xml")
    graphwright.convert(source, tmp_path / "m.onnx")
    assert_same(openvino_runner(tmp_path / "m.xml")({"x": NEAR}), wanted)
    assert_same(run_onnxruntime(tmp_path / "m.onnx", {"x": NEAR}), wanted)


@pytest.mark.parametrize(
    ("nodes", "x", "constants"),
    [
        ("r = Relu(x) y = Sub(r, k)", floats(3, N) + 1013, {"k": ONES * 1013}),
        ("y = Sub(x, k)", floats(3, N) / 100 + 3, {"k": ONES * 3}),
        ("y = Mul(x, k)", floats(3, N) * 1e5, {"k": ONES * 1e-4}),
        ("y = Gemm(x, w, c)", floats(3, N) + 1000, {"w": np.eye(N) / 8, "c": ONES * -125}),
    ],
)
def test_fp16_keeps_what_it_makes_sensitive(tmp_path, nodes, x, constants):
    source, path = model_of(nodes, x, **constants), tmp_path / "m.onnx"
    graphwright.convert(source, path, fp16=True)
    got = graphwright.evaluate(graphwright.load(path), {"x": x})
    assert_same(got, run_onnxruntime(source, {"x": x}), 2e-3)


def test_it_does_not_hide_features_in_their_own_units(tmp_path):
    matrix = floats(N, 48) / np.where(np.arange(N) < 3, 800, 8)[:, None]
    source = model_of("a = Mul(x, k) y = MatMul(a, w)", floats(3, N), k=ONES / 2, w=matrix)
    conversion = graphwright.convert(source, tmp_path / "m.xml", weights="int8")
    assert not conversion.weights
    assert any("differ too much" in note for note in conversion.notes)
