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
