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
