import numpy as np
import openvino.opset8 as ov
import pytest

import graphwright
from tests.support.ir import check_ir
from tests.support.models import onnx_model
from tests.support.routes import written_onnx
from tests.support.runtimes import openvino_runner, run_onnxruntime

COUNT = 20_000


@pytest.fixture(params=["evaluator", "ir", "ir-to-onnx", "onnx"])
def runner(request, tmp_path):
    def make(text):
        source, xml, onnx = onnx_model(text), tmp_path / "m.xml", tmp_path / "m.onnx"
        if request.param == "evaluator":
            model = graphwright.optimize(graphwright.load(source))
            return lambda feeds: graphwright.evaluate(model, feeds)
        if request.param != "onnx":
            graphwright.convert(source, xml)
            if request.param == "ir":
                return openvino_runner(xml)
        written = written_onnx(source if request.param == "onnx" else xml, onnx)
        return lambda feeds: run_onnxruntime(written, feeds)

    return make


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomNormalLike<mean=3.0, scale=2.0>(x)", 3, 2),
        (f"RandomNormal<shape=[{COUNT}], seed=1.0>()", 0, 1),
        ("RandomUniformLike<low=-1.0, high=5.0>(x)", 2, 3**0.5),
        ("Bernoulli(x)", 0.2, 0.4),
    ],
)
def test_distribution(request, runner, node, mean, deviation):
    if "Bernoulli" in node and request.node.callspec.params["runner"] == "onnx":
        pytest.skip("onnxruntime draws 1 with the chance 1 - x, on the source too")
    run = runner(f"(float[n] x) => (float[?] y) {{ y = {node} }}")
    y = run({"x": np.full(COUNT, 0.2, np.float32)})["y"]
    assert (y.shape, y.dtype) == ((COUNT,), np.float32)
    np.testing.assert_allclose([y.mean(), y.std()], [mean, deviation], atol=deviation / 20)


def test_multinomial(runner):
    node = f"y = Multinomial<sample_size={COUNT}>(x)"
    chances = np.float32([[0.1, 0.6, 0.3], [0.7, 0.1, 0.2]])
    y = runner(f"(float[n, 3] x) => (int32[n, ?] y) {{ {node} }}")({"x": np.log(chances) + 200})[
        "y"
    ]
    np.testing.assert_allclose([np.bincount(row) / COUNT for row in y], chances, atol=0.025)


def test_layers_without_a_seed_draw_apart(runner):
    nodes = "y = RandomNormalLike(x) z = RandomNormalLike(x)"
    run = runner(f"(float[{COUNT}] x) => (float[?] y, float[?] z) {{ {nodes} }}")
    results = run({"x": np.zeros(COUNT, np.float32)})
    assert abs(np.corrcoef(results["y"], results["z"])[0, 1]) < 0.05


def test_openvino_draws_anew_on_each_run(tmp_path):
    model = onnx_model("(float[9] x) => (float[9] y) { r = RandomUniformLike(x) y = Add(x, r) }")
    graphwright.convert(model, tmp_path / "m.xml")
    run, feeds = openvino_runner(tmp_path / "m.xml"), {"x": np.zeros(9, np.float32)}
    assert (run(feeds)["y"] != run(feeds)["y"]).all()


def test_ir_to_ir_keeps_the_numbers():
    def build(x):
        return ov.add(x, ov.random_uniform([5], np.float32(1), np.float32(3), "f32", 150, 10))

    check_ir(build, np.zeros(5, np.float32), skip=["evaluator", "onnx"])  # other generators
