"""Weights that are stored in 16 bits and cast to f32 stay so, in the file and in the plugin."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphwright
from tests.support.models import floats, onnx_model
from tests.support.quantized import product_input_types
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

TIED = """(int64[1, n] ids) => (float[1, n, 96] y) {
    table = Cast <to = 1> (stored_table)
    dense = Cast <to = 1> (stored_dense)
    head = Transpose(table)
    rows = Gather(table, ids)
    doubled = Mul(rows, two)
    hidden = MatMul(doubled, dense)
    scaled = Mul(hidden, two)
    y = MatMul(scaled, head)
}"""


@pytest.mark.parametrize(("dtype", "name"), [(np.float16, "f16"), (ml_dtypes.bfloat16, "bf16")])
def test_half_weights_are_stored_once_and_never_widened(tmp_path, dtype, name):
    table, dense = floats(96, 64).astype(dtype), floats(64, 64).astype(dtype)
    source = onnx_model(TIED, stored_table=table, stored_dense=dense, two=np.float32(2))
    feeds, size = {"ids": np.array([[3, 95, 0]])}, table.nbytes + dense.nbytes
    wanted = run_onnxruntime(source, feeds)

    assert product_input_types(source, tmp_path) == [("f32", name)] * 2
    assert size <= (tmp_path / "model.bin").stat().st_size < size + 100
    assert_same(openvino_runner(tmp_path / "model.xml")(feeds), wanted)

    graphwright.convert(source, tmp_path / "model.onnx")
    written = onnx.load(tmp_path / "model.onnx")
    assert size <= sum(len(w.raw_data) for w in written.graph.initializer) < size + 100
    assert_same(run_onnxruntime(written, feeds, optimising=True), wanted)


def test_a_model_that_computes_in_bf16_runs_in_onnxruntime(tmp_path):
    text = """(float[n, 64] x) => (float[n, 48] y) {
        half = Cast <to = 16> (x)
        product = MatMul(half, w)
        biased = Add(product, bias)
        active = Relu(biased)
        shares = Softmax(active)
        y = Cast <to = 1> (shares)
    }"""
    w, bias = (floats(*shape).astype(ml_dtypes.bfloat16) for shape in ((64, 48), (48,)))
    source, feeds = onnx_model(text, w=w, bias=bias), {"x": floats(3, 64) / 8}
    graphwright.convert(source, tmp_path / "source.xml")
    conversion = graphwright.convert(tmp_path / "source.xml", tmp_path / "model.onnx")
    written = onnx.load(tmp_path / "model.onnx")
    assert "missing-bf16-kernel" in conversion.rules_fired
    assert sum(len(x.raw_data) for x in written.graph.initializer) < 1.1 * w.nbytes
    wanted = graphwright.evaluate(graphwright.load(source), feeds)
    assert_same(run_onnxruntime(written, feeds, optimising=True), wanted, 1e-2)


@pytest.mark.parametrize(
    ("nodes", "weights"),
    [
        ("product = MatMul(half, w)\nresult = Relu(product)", "int8"),
        ("result = PRelu(half, w)", None),
        ("result = ReverseSequence(half, lengths)", None),
        ("signal = Unsqueeze(half, last)\nresult = DFT(signal)", None),
    ],
)
def test_more_bf16_ops_run_in_onnxruntime(tmp_path, nodes, weights):
    text = f"""(float[32, 32] x) => (float[] y) {{
        half = Cast <to = 16> (x)
        {nodes}
        y = Cast <to = 1> (result)
    }}"""
    w, feeds = floats(32, 32).astype(ml_dtypes.bfloat16), {"x": floats(32, 32, seed=1)}
    source = onnx_model(text, 22, w=w, lengths=np.arange(1, 33), last=np.array([2]))
    graphwright.convert(source, tmp_path / "source.xml")
    graphwright.convert(tmp_path / "source.xml", tmp_path / "model.onnx", weights=weights)
    wanted = graphwright.evaluate(graphwright.load(source), feeds)
    assert_same(run_onnxruntime(tmp_path / "model.onnx", feeds), wanted, 2e-2)


@pytest.mark.parametrize("kind", ["ScatterElements", "ScatterND"])
@pytest.mark.parametrize(("reduction", "wanted"), [("add", [1, 10, 4]), ("mul", [1, 30, 4])])
def test_an_f16_scatter_that_reduces_runs_in_onnxruntime(tmp_path, kind, reduction, wanted):
    text = f"""(float16[3] x) => (float16[3] y) {{
        y = {kind} <reduction = "{reduction}"> (x, places, updates)
    }}"""
    places = np.array([[1], [1]] if kind == "ScatterND" else [1, 1])
    source = onnx_model(text, 18, places=places, updates=np.float16([3, 5]))
    graphwright.convert(source, tmp_path / "model.onnx")
    got = run_onnxruntime(tmp_path / "model.onnx", {"x": np.float16([1, 2, 4])})
    assert got["y"].tolist() == wanted
