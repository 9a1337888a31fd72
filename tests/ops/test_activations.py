"""Activation functions, Clip and Dropout."""

from math import erf

import numpy as np
import openvino.opset15 as ov
import pytest

import graphwright
from tests.support.ir import check_ir
from tests.support.models import floats, onnx_model
from tests.support.routes import check_onnx
from tests.support.runtimes import openvino_runner, run_onnxruntime
from tests.support.sketches import assert_stays_whole, check_newest, side_by_side

CALLS = [
    *(f"{name}(x)" for name in ("Relu", "Sigmoid", "Tanh", "Erf", "Softplus", "Softsign", "Mish")),
    *(f"{name}(x)" for name in ("HardSwish", "Gelu", "Selu", "Elu", "Celu", "HardSigmoid")),
    *(f"{name}<alpha=0.7>(x)" for name in ("LeakyRelu", "Elu", "Celu", "ThresholdedRelu", "Swish")),
    'Gelu<approximate="tanh">(x)',
    "Selu<alpha=2.0, gamma=3.0>(x)",
    "HardSigmoid<alpha=0.3, beta=0.4>(x)",
    "HardSigmoid<alpha=0.3, beta=0.0>(x)",
    "HardSigmoid<alpha=0.0, beta=0.4>(x)",
    "Shrink<lambd=1.0, bias=0.25>(x)",
]


def test_every_activation():
    feeds = [{"x": floats(n, 5) * 3} for n in (4, 0)]
    model = side_by_side(CALLS, feeds[0], 24)
    check_onnx(model, *feeds)
    assert_stays_whole(model)


def test_a_vector_of_slopes_lies_along_the_last_axis():
    feeds = {"x": floats(2, 3, 3), "s": floats(3, seed=1)}
    calls = ["PRelu(x, s)", "PRelu(x, last)", "PRelu(x, channels)"]
    model = side_by_side(calls, feeds, last=floats(3), channels=floats(3, 1))
    assert check_onnx(model, feeds)["PReLU"] == 2


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.int8])
def test_clip(dtype):
    feeds = {"x": np.arange(-4, 5).astype(dtype), "bound": np.array(1, dtype)}
    bounds = ["low, high", "high, low", "low", '"", high', "bound, high", '"", bound']
    model = side_by_side([f"Clip(x, {b})" for b in bounds], feeds, low=dtype(-2), high=dtype(3))
    check_onnx(model, feeds)
    assert_stays_whole(model)


@pytest.mark.parametrize("call", ["Clip<max=1.0>(l)", 'Clip(l, "", one)'])
def test_clip_without_a_bound_still_stops_an_infinity(call):
    text = f"(float[2] x) => (float[2] y) {{ l = Log(x)  y = {call} }}"
    model = onnx_model(text, 10 if "<" in call else 13, one=np.float32(1))
    check_onnx(model, {"x": np.float32([0, 9])})


def test_gated_units():
    feeds = {"a": floats(2, 3), "b": floats(2, 3, seed=1)}
    a, b = feeds.values()
    gelu = a * (1 + np.vectorize(erf, [np.float32])(a / 2**0.5)) / 2
    wanted = {"y0": a / (1 + np.exp(-2 * a)) * b, "y1": gelu * b}
    check_newest(side_by_side(["SwiGLU<alpha=2.0>(a, b)", "GeGLU(a, b)"], feeds, 29), feeds, wanted)


def test_retired_affine():
    model = onnx_model("(float[3] x) => (float[3] y) { y = Affine<alpha=2.0, beta=0.5>(x) }", 8)
    check_onnx(model, {"x": floats(3)})


def test_dropout_in_inference_keeps_everything():
    model = onnx_model("(float[n] x) => (float[n] y, bool[n] mask) { y, mask = Dropout(x) }")
    assert "RandomUniform" not in check_onnx(model, {"x": floats(4)})


def test_dropout_that_may_train(tmp_path):
    model = onnx_model(
        """(float[n] x, float ratio, bool training) => (float[n] y, bool[n] mask) {
            y, mask = Dropout<seed=3>(x, ratio, training) }"""
    )
    idle = {"x": floats(2000), "ratio": np.array(0.75, np.float32), "training": np.array(False)}
    check_onnx(model, idle)
    feeds = idle | {"training": np.array(True)}
    graphwright.convert(model, tmp_path / "m.xml")
    graphwright.convert(model, tmp_path / "m.onnx")
    for results in (
        graphwright.evaluate(graphwright.load(model), feeds),
        openvino_runner(tmp_path / "m.xml")(feeds),
        run_onnxruntime(tmp_path / "m.onnx", feeds),
    ):
        assert 0.2 < results["mask"].mean() < 0.3
        np.testing.assert_allclose(results["y"], feeds["x"] * results["mask"] * 4, 1e-6)


def test_ir_layers():
    def build(x, factor):
        plain = ov.relu, ov.hsigmoid, ov.hswish, ov.mish, ov.softplus, ov.softsign, ov.erf, ov.swish
        a, b = np.float32(0.3), np.float32(1.5)
        return [
            *(layer(x) for layer in plain),
            *(ov.gelu(x, mode) for mode in ("erf", "tanh")),
            *(layer(x, a, b) for layer in (ov.selu, ov.hard_sigmoid)),
            *(ov.prelu(x, floats(*shape)) for shape in [(1,), (3,), (4,), (3, 1)]),
            ov.elu(x, 0.4),
            ov.swish(x, b),
            ov.swish(x, factor),
            ov.clamp(x, -0.5, 1.5),
            ov.clamp(ov.convert(x, np.int32), -1.5, 1.5),
        ]

    check_ir(build, floats(2, 3, 4) * 3, np.array(0.7, np.float32), dynamic=())


def test_ir_slopes_find_their_axis_at_run_time():
    check_ir(lambda x: ov.prelu(x, floats(3)), floats(2, 3, 3))
