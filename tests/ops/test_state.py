"""Variables, against OpenVINO over several calls."""

import numpy as np
import openvino as ov
import openvino.opset3 as opset3
import openvino.opset6 as opset6
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.support.ir import save_ir
from tests.support.models import floats
from tests.support.runtimes import openvino_core


def running_sum(x):
    total = opset3.add(opset3.read_value(opset3.constant(floats(2, 3, seed=1)), "sum"), x)
    return ov.Model([opset3.result(total)], [opset3.assign(total, "sum")], [x])


def growing_cache(x):
    """No output needs what is assigned."""
    past = opset6.read_value(x, "cache", np.float32, ov.PartialShape([-1, 3]))
    stored = opset6.assign(opset6.concat([past, opset6.negative(x)], 0), "cache")
    return ov.Model([opset6.result(opset6.abs(past))], [stored], [x])


def calls(path, count):
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    request = openvino_core().compile_model(path, "CPU", settings).create_infer_request()
    return [request.infer([floats(2, 3, seed=seed)])[0].copy() for seed in range(count)]


@pytest.mark.parametrize("build", [running_sum, growing_cache])
def test_a_variable_keeps_its_value_between_calls(build, tmp_path):
    source = save_ir(tmp_path / "source.xml", build, floats(2, 3))
    graphwright.convert(source, tmp_path / "again.xml")
    wanted = calls(source, 3)
    for got, want in zip(calls(tmp_path / "again.xml", 3), wanted, strict=True):
        np.testing.assert_allclose(got, want, strict=True)
    first = graphwright.evaluate(graphwright.load(source), {"x0": floats(2, 3)})
    np.testing.assert_allclose(first["y0"], wanted[0], rtol=1e-6, strict=True)


def test_onnx_has_no_variables(tmp_path):
    source = save_ir(tmp_path / "source.xml", running_sum, floats(2, 3))
    with pytest.raises(Unsupported, match=r"no state, and the model keeps 'sum'\nWrite it as"):
        graphwright.convert(source, tmp_path / "model.onnx")
