"""Faults that random graphs found, each in its smallest form."""

import numpy as np
import onnx.parser
import pytest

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
