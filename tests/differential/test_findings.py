"""Faults that random graphs found, each in its smallest form."""

import numpy as np
import onnx.parser
import pytest

import graphwright
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround


def model(text):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> g {text}')


@pytest.mark.parametrize("arithmetic", ["Sub(wide, x)", "Mul(x, wide)", "Max(wide, x)"])
def test_arithmetic_on_an_empty_broadcast_is_empty(arithmetic):
    source = model(f"""(int64[2] shape, float[1, 3] x) => (float[n, 3] y) <float three = {{3}}> {{
        wide = Expand(three, shape)
        y = {arithmetic}
    }}""")
    x = np.array([[1, 2, 5]], np.float32)
    feeds = ({"shape": np.array([rows, 3]), "x": x} for rows in (0, 1, 4))
    check_workaround("arithmetic-on-empty-broadcast", source, *feeds)


@pytest.mark.parametrize("rows", ["2", "n"])
@pytest.mark.parametrize("shape", [[4, 6], [1, 4, 6], [3, 4, 6]])
@pytest.mark.parametrize("function", ["Identity", "Sin"])
def test_a_product_reads_the_current_state(tmp_path, rows, shape, function):
    source = model(f"""(float[{rows}, 4] x, float{shape} s) => (float[] y, float{shape} next) {{
        weights = {function}(s)
        y = MatMul(x, weights)
        peak = ReduceMax(x)
        next = Add(s, peak)
    }}""")
    summary = graphwright.convert(source, tmp_path / "model.xml", state="s->next")
    assert "variable-as-weights" in summary.rules_fired
    run, state = openvino_runner(tmp_path / "model.xml"), np.zeros(shape, np.float32)
    for x in np.random.default_rng(0).normal(size=(3, 2, 4)).astype(np.float32):
        want = run_onnxruntime(source, {"x": x, "s": state})
        state = want.pop("next")
        assert_same(run({"x": x}), want)
