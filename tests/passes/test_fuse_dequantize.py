"""Quantised IR goes back to ONNX in a form that a default onnxruntime session gets right."""

from itertools import product

import numpy as np
import onnx
import onnxruntime as ort
import pytest

import graphwright
from graphwright.graph import DType
from graphwright.ops.convolution import Conv, ConvTranspose
from graphwright.ops.quantization import FakeQuantize
from graphwright.ops.support.windows import Window
from tests.support.models import floats
from tests.support.quantized import codes
from tests.support.routes import onnx_counts
from tests.support.rules import built
from tests.support.runtimes import run_onnxruntime

STEP = 0.0317
SCALES = np.array([0.0011, 0.0023, 0.0007, 0.9], np.float32)  # one scale would lose most channels
IMAGE, ROWS = [1, 4, 5, 5], [2, 3, 4]


def rounded(b, x):
    return b.apply(FakeQuantize(256), x, *[-128 * STEP, 127 * STEP] * 2)


def levels_along(axis, *shape):
    """Integers, and their scales. The channel with the large scale has only small integers."""
    levels = np.maximum(codes(np.int8, *shape), -127)
    np.moveaxis(levels, axis, 0)[-1] //= 64
    return levels, SCALES.reshape([-1 if a == axis else 1 for a in range(len(shape))])


def cast(b, axis, *shape):
    levels, scales = levels_along(axis, *shape)
    return b.mul(b.cast(b.constant(levels), DType.f32), b.constant(scales))


def unsigned(b, axis, *shape):
    levels, scales = levels_along(axis, *shape)
    zeros = np.full(scales.shape, 128, np.uint8)
    stored = (b.cast(b.constant(x), DType.f32) for x in (levels.view(np.uint8) ^ 128, zeros))
    return b.mul(b.sub(*stored), b.constant(scales))


def trained(b, axis, *shape):
    levels, scales = levels_along(axis, *shape)
    ends = [b.constant(end * scales) for end in (-127, 127, -127, 127)]
    return b(FakeQuantize(255), b.constant((levels + np.float32(0.2)) * scales), *ends)


LAYERS = {
    "conv": (IMAGE, lambda b, x, w: b(Conv(Window.of(2)), x, w(b, 0, 4, 4, 3, 3))),
    "depthwise": (
        IMAGE,
        lambda b, x, w: b(
            Conv(Window.of(2), 4), x, b.reshape(w(b, 0, 4, 1, 1, 3, 3), [4, 1, 3, 3])
        ),
    ),
    "biased": (
        IMAGE,
        lambda b, x, w: b.add(
            b(Conv(Window.of(2)), x, w(b, 0, 4, 4, 1, 1)), b.constant(floats(4, 1, 1))
        ),
    ),
    "transposed": (IMAGE, lambda b, x, w: b(ConvTranspose(Window.of(2)), x, w(b, 1, 4, 4, 2, 2))),
    "product": (ROWS, lambda b, x, w: b.matmul(x, w(b, 1, 4, 4))),
    "by rows": (ROWS, lambda b, x, w: b.matmul(x, w(b, 0, 4, 4), transpose_b=True)),
    "dense": (
        [3, 4],
        lambda b, x, w: b.add(b.matmul(x, w(b, 0, 4, 4), transpose_b=True), b.constant(floats(4))),
    ),
}


def way_back(build, shape, folder, **options):
    """The ONNX model and the rules that fired, once a default session is within a step."""
    source = built(lambda b, x: rounded(b, build(b, rounded(b, x))), shape)
    graphwright.save(source, folder / "m.xml")
    report = graphwright.convert(folder / "m.xml", folder / "m.onnx", **options)
    feeds = {"x0": floats(*shape)}
    got = run_onnxruntime(folder / "m.onnx", feeds, optimising=True)["y0"]
    np.testing.assert_allclose(got, graphwright.evaluate(source, feeds)["y0"], 0, 1.01 * STEP)
    return onnx.load(folder / "m.onnx"), report.rules_fired


def kernels(folder):
    options = ort.SessionOptions()
    options.optimized_model_filepath = str(folder / "run.onnx")
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    ort.InferenceSession(folder / "m.onnx", options)
    return onnx_counts(onnx.load(folder / "run.onnx"))


@pytest.mark.parametrize(
    ("layer", "weights"),
    [*product(LAYERS, [cast, trained]), ("conv", unsigned), ("dense", unsigned)],
)
def test_weights_keep_their_scales(layer, weights, tmp_path):
    shape, build = LAYERS[layer]
    model, fired = way_back(lambda b, x: build(b, x, weights), shape, tmp_path)
    assert "fuse-dequantize" in fired
    assert not {"Cast", "Mul"} & onnx_counts(model).keys()
    if layer != "transposed":  # which has no int8 kernel
        assert {"QLinearConv", "QLinearMatMul", "QGemm"} & kernels(tmp_path).keys()


@pytest.mark.parametrize("layer", ["conv", "transposed", "dense"])
def test_float_weights_are_not_quantised_again(layer, tmp_path):
    shape, build = LAYERS[layer]
    _, fired = way_back(lambda b, x: build(b, x, cast), shape, tmp_path, skip=["fuse-dequantize"])
    assert "float-weights" in fired


def test_large_trained_weights_become_stored_integers(tmp_path):
    model, _ = way_back(lambda b, x: b.matmul(x, trained(b, 1, 8192, 4)), [1, 8192], tmp_path)
    assert onnx_counts(model).keys() == {"QuantizeLinear", "DequantizeLinear", "MatMul"}


def test_the_bias_of_a_pruned_channel(tmp_path):
    def build(b, x):
        scales = b.constant(np.float32([1e-12, 1e-3]).reshape(2, 1, 1, 1))
        w = b.mul(b.cast(b.constant(codes(np.int8, 2, 4, 3, 3)), DType.f32), scales)
        return b.add(b(Conv(Window.of(2)), x, w), b.constant(np.float32([[[2]], [[1]]])))

    assert "wide-bias" in way_back(build, IMAGE, tmp_path)[1]


@pytest.mark.parametrize("layer", ["conv", "depthwise"])
def test_activations_with_a_scale_for_each_channel(layer, tmp_path):
    def build(b, x):
        steps = STEP * np.float32([1, 0.7, 1.3, 2.1]).reshape(1, 4, 1, 1)
        ends = [b.constant(end * steps) for end in (-128, 127, -128, 127)]
        return LAYERS[layer][1](b, b(FakeQuantize(256), x, *ends), cast)

    assert "input-scaled-by-channel" in way_back(build, IMAGE, tmp_path)[1]


def test_integers_at_the_ends_of_a_model(tmp_path):
    def build(b, x):
        steps = b.apply(FakeQuantize(256), x, -128, 127, -255 * STEP, 0)
        y = b.matmul(steps, cast(b, 1, 4, 4))
        return b.apply(FakeQuantize(256), y, -100 * STEP, 155 * STEP, 0, 255)

    source, feeds = built(build, ROWS), {"x0": codes(np.int8, *ROWS).astype(np.float32)}
    graphwright.save(source, tmp_path / "m.xml")
    graphwright.convert(tmp_path / "m.xml", tmp_path / "m.onnx")
    got = run_onnxruntime(tmp_path / "m.onnx", feeds, optimising=True)["y0"]
    np.testing.assert_allclose(got, graphwright.evaluate(source, feeds)["y0"], 0, 1.01)
    assert "QLinearMatMul" in kernels(tmp_path)


def test_compressed_weights_of_a_float_layer_stay_as_they_are(tmp_path):
    source = tmp_path / "m.xml"
    graphwright.save(built(lambda b, x: b.matmul(x, cast(b, 1, 4, 4)), ROWS), source)
    assert "fuse-dequantize" not in graphwright.convert(source, tmp_path / "m.onnx").rules_fired
