"""torch's own samples, for the ops with most arguments. `benchmarks.torch_ops` tries every op."""

import pytest

from tests.formats.pytorch import opinfo
from tests.support.routes import check_routes

LAYERS = """adaptive_avg_pool2d avg_pool2d conv1d conv_transpose2d group_norm interpolate.bicubic
    interpolate.bilinear interpolate.nearest layer_norm max_pool2d pad.constant pad.reflect
    unfold"""
CASES = {
    "f32": [
        *(f"nn.functional.{name}" for name in LAYERS.split()),
        *("__getitem__", "as_strided", "diagonal_scatter", "einsum", "index_put", "matmul"),
        *("narrow", "roll", "scatter_reduce.mean", "slice", "softmax", "tensor_split", "var_mean"),
    ],
    "i64": ["cumsum", "div.floor_rounding", "remainder", "sum", "where"],
    "dynamic": ["chunk", "movedim", "unflatten"],
    "core": ["nn.functional.layer_norm", "unfold"],
}


@pytest.mark.parametrize(("variant", "name"), [(v, name) for v in CASES for name in CASES[v]])
def test_samples(variant, name, tmp_path):
    inputs, outputs, _ = opinfo.record(name, variant, tmp_path / "model.pt2")
    skip = ["ir-read-back", "onnx-other-opset"]  # the tests of each family take these routes
    check_routes(tmp_path / "model.pt2", [(inputs, outputs)], skip=skip)
