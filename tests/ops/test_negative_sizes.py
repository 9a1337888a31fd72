"""OpenVINO infers wrong bounds for differences of sizes."""

import numpy as np
import onnx.parser
import pytest

from tests.support.models import floats
from tests.support.workarounds import check_workaround

CROP = "pads = Concat<axis=0>(zero, zero, zero, zero, zero, gap)"


@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("negative-size", "d = Sub(ramp, n) y = Abs(d)"),
        ("negative-size", "i = Min(gap, zero) y = Gather<axis=2>(table, i)"),
        ("pad-by-negative-size", CROP + ' p = Pad<mode="edge">(table, pads) y = Conv(p, kernel)'),
        ("backward-slice-by-size", "e = Neg(n) y = Slice(table, back, e, two, back)"),
        (
            "negative-lower-bound",
            "few = Min(n, five) size = Sub(few, two) one = Gather(x, zero) y = Expand(one, size)",
        ),
    ],
)
def test_a_difference_of_sizes(name, nodes):
    source = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 19]>
    g (float[n] x, float[1, 2, 6] table) => (y) <
        int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] five = {{5}}, int64[1] back = {{-1}},
        int64[4] ramp = {{0, 2, 4, 6}}, float[1, 2, 1] kernel = {{2, -3}}
    > {{ n = Shape(x) gap = Sub(n, five) {nodes} }}""")
    feeds = ({"x": np.ones(n, np.float32), "table": floats(1, 2, 6)} for n in (9, 2, 5))
    check_workaround(name, source, *feeds)
