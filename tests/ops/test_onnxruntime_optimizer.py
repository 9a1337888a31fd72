"""What onnxruntime's default optimiser gets wrong, and the workarounds for it."""

import numpy as np
import onnxruntime as ort
import pytest

import graphwright
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, run_onnxruntime

F32 = np.float32
SQUARE = {"x": floats(4, 4)}
NORM = "p = Pow(d, e) v = {}(p, last) a = Add(v, eps) r = Sqrt(a) n = Div(d, r) g = Mul(n, w)"
NORM_CONSTANTS = {"last": ints(-1), "eps": F32(1e-5), "w": floats(4)}

CASES = [
    (
        "transposed-times-vector",
        "t = Transpose(x) y = MatMul(t, z)",
        SQUARE | {"z": floats(4)},
        {},
    ),
    (
        "shared-scale",
        "a = Div(x, c) b = Mul(a, d) m = MatMul(b, x) y = MatMul(m, a)",
        SQUARE,
        {"c": F32(3), "d": F32(5)},
    ),
    (
        "gather-by-range",
        "top = Add(n, back) r = Range(top, back, back) y = Gather(x, r)",
        SQUARE | {"n": np.array(4)},
        {"back": np.int64(-1)},
    ),
    *(
        ("nearly-neutral-f64", f"a = Abs(x) b = {sum_} y = Log(b)", {"x": np.zeros(2)}, {"c": c})
        for sum_, c in (("Add(c, a)", 1e-300), ("Sub(a, c)", -1e-300))
    ),
    *(
        ("nearly-neutral-f64", f"a = Abs(x) b = {op}(a, c) y = Log(b)", {"x": np.ones(2)}, {"c": c})
        for op, c in (("Mul", 1 + 1e-9), ("Div", 1 - 1e-9))
    ),
    (
        "reciprocal-with-more-axes",
        "d = Div(one, x) y = Mul(d, z)",
        {"x": floats(4), "z": floats(4, seed=1)},
        {"one": F32([[1]])},
    ),
    (
        "norm-lookalike",
        f"m = ReduceMean(x, last) d = Sub(x, m) {NORM.format('ReduceMean')} y = Add(g, w)",
        SQUARE,
        NORM_CONSTANTS | {"e": F32(4)},
    ),
    (
        "norm-lookalike",
        f"d = Sin(x) {NORM.format('ReduceMean<keepdims=0>')} y = Sin(g)",
        SQUARE,
        NORM_CONSTANTS | {"e": F32(2)},
    ),
    (
        "norm-lookalike",
        f"d = Sin(x) {NORM.format('ReduceMean')} y = Sin(g)",
        SQUARE,
        NORM_CONSTANTS | {"e": F32(2), "eps": np.full((1, 1, 1), 1e-5, F32)},
    ),
    (
        "result-scaled-by-channel",
        "c = QuantizeLinear(x, s, z) q = DequantizeLinear(c, s, z) w = DequantizeLinear(k, s) "
        "v = Conv(q, w) d = QuantizeLinear(v, each, zs) y = DequantizeLinear(d, each, zs)",
        {"x": floats(1, 2, 3, 3)},
        {"s": F32(0.0317), "z": np.uint8(128), "each": F32([0.03, 0.02]), "zs": np.uint8([99, 128])}
        | {"k": (floats(2, 2, 1, 1) * 30).astype(np.int8)},
    ),
    *(
        (
            "int8-overhang",
            "c = QuantizeLinear(x, s, z) q = DequantizeLinear(c, s, z) a = AveragePool"
            f"<{window}, strides=[2,2], ceil_mode=1, count_include_pad=1>(q) "
            "d = QuantizeLinear(a, t, z) y = DequantizeLinear(d, t, z)",
            {"x": floats(1, 2, size, size)},
            {"s": F32(0.0317), "t": F32(0.0231), "z": np.uint8(128)},
        )
        for size, window in ((5, "kernel_shape=[2,2]"), (6, "kernel_shape=[3,3], pads=[1,1,1,1]"))
    ),
    (
        "norm-of-sum",
        "a = Add(x, z) y = LayerNormalization<axis=1>(a, w, w)",
        {"x": floats(2, 4, 4), "z": floats(2, 4, 4, seed=1)},
        {"w": floats(4)},
    ),
    (
        "scales-of-other-axis",
        "c = QuantizeLinear(x, s, z) q = DequantizeLinear(c, s, z) w = DequantizeLinear(k, each) "
        "v = Conv(q, w) d = QuantizeLinear(v, s, z) y = DequantizeLinear(d, s, z)",
        {"x": floats(1, 2, 3, 3)},
        {"s": F32(0.0317), "z": np.uint8(128), "each": F32([0.003, 0.02])}
        | {"k": (floats(2, 2, 1, 1) * 30).astype(np.int8)},
    ),
    (
        "resize-after-transpose",
        "t = Transpose<perm=[0,3,1,2]>(x) r = Resize<axes=[2,3]>(t, , s) "
        "y = Transpose<perm=[0,2,3,1]>(r)",
        {"x": floats(1, 2, 3, 4)},
        {"s": F32([2, 3])},
    ),
    (
        "resize-after-transpose",
        't = Transpose<perm=[0,3,1,2]>(x) r = Resize<axes=[2,3], mode="cubic">(t, , , s) '
        "y = Transpose<perm=[0,2,3,1]>(r)",
        {"x": floats(1, 6, 6, 3)},
        {"s": ints(4, 9)},
    ),
    (
        "resize-after-transpose",
        't = Transpose<perm=[0,2,3,1]>(x) r = Resize<mode="linear">(t, , s) '
        "y = Transpose<perm=[0,3,1,2]>(r)",
        {"x": floats(1, 2, 3, 4)},
        {"s": F32([1, 1, 2, 2])},
    ),
]


def model_of(nodes, feeds, constants):
    types = {"float32": "float", "float64": "double", "int64": "int64"}
    ports = (f"{types[x.dtype.name]}{list(x.shape) or ''} {name}" for name, x in feeds.items())
    return onnx_model(f"({', '.join(ports)}) => (y) {{ {nodes} }}", **constants)


@pytest.mark.parametrize(("name", "nodes", "feeds", "constants"), CASES)
def test_a_default_session_is_right_only_with_the_workaround(
    tmp_path, name, nodes, feeds, constants
):
    source, path = model_of(nodes, feeds, constants), tmp_path / "m.onnx"
    wanted = run_onnxruntime(source, feeds)
    assert name in graphwright.convert(source, path).rules_fired
    assert_same(run_onnxruntime(path, feeds, optimising=True), wanted)
    assert_same(graphwright.evaluate(graphwright.load(path), feeds), wanted)

    graphwright.convert(source, path, skip=[name])
    errors = ort.capi.onnxruntime_pybind11_state
    with pytest.raises((AssertionError, errors.InvalidArgument, errors.Fail)):
        assert_same(run_onnxruntime(path, feeds, optimising=True), wanted)


@pytest.mark.parametrize(
    ("nodes", "constants", "setting"),
    [
        (
            "w = DequantizeLinear(q, s) y = MatMul(x, w)",
            {"q": (floats(64, 32) * 30).astype(np.int8), "s": abs(floats(32))},
            "session.qdq_matmulnbits_accuracy_level",
        ),
        (
            "a = QuantizeLinear(x, s, z) b = DequantizeLinear(a, s, z) "
            "c = QuantizeLinear(b, t, z) d = DequantizeLinear(c, t, z) y = Sin(d)",
            {"s": F32(0.5), "t": F32(0.01), "z": np.uint8(100)},
            "session.disable_double_qdq_remover",
        ),
    ],
)
def test_a_warning_names_the_setting_that_cures_it(tmp_path, nodes, constants, setting):
    feeds = {"x": floats(4, 64)}
    source, path = model_of(nodes, feeds, constants), tmp_path / "m.onnx"
    assert any(f"set {setting} to 1" in note for note in graphwright.convert(source, path).notes)
    got = run_onnxruntime(path, feeds, optimising=True, settings={setting: "1"})
    assert_same(got, run_onnxruntime(source, feeds))


def test_an_ordinary_range_of_positions_is_left_alone(tmp_path):
    text = """(float[n,4] x) => (y) {
        sizes = Shape(x) n = Gather(sizes, zero) r = Range(zero, n, one) y = Gather(table, r)
    }"""
    source = onnx_model(text, zero=np.int64(0), one=np.int64(1), table=floats(9, 4))
    assert "gather-by-range" not in graphwright.convert(source, tmp_path / "m.onnx").rules_fired


def test_a_flat_channel_is_normalised_to_zeros(tmp_path):
    feeds, path = {"x": np.zeros((1, 2, 3, 3), F32)}, tmp_path / "m.onnx"
    source = model_of("y = MeanVarianceNormalization(x)", feeds, {})
    assert "mvn-without-epsilon" in graphwright.convert(source, path).rules_fired
    assert_same(run_onnxruntime(path, feeds), {"y": feeds["x"]})


@pytest.mark.parametrize("length", [3, 10])
def test_a_spectrum_is_fitted_to_the_length_of_its_inverse(tmp_path, length):
    feeds, path = {"x": floats(1, 4, 2)}, tmp_path / "m.onnx"
    source = model_of("y = DFT<inverse=1, onesided=1>(x, n)", feeds, {"n": np.int64(length)})
    wanted = np.fft.irfft(feeds["x"].view(np.complex64), length, 1).astype(F32)
    assert "spectrum-of-other-length" in graphwright.convert(source, path).rules_fired
    assert_same(run_onnxruntime(path, feeds), {"y": wanted})
