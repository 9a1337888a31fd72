"""OpenVINO packs a weight once for all its readers, wherever the weight comes from."""

import numpy as np
import pytest

import graphwright
from tests.support.models import floats, ints, onnx_model
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime
from tests.support.workarounds import check_workaround, converted

X = {"x": floats(4, 32)}
MATRIX = floats(32, 32) / 6
HALF = MATRIX.astype(np.float16)
TALL = floats(64, 32)
TIED = "a = MatMul(x, w) y = Gemm<transB=1>(a, w)"
HALVES = "w, v = Split<num_outputs=2>(c) z = MatMul(x, v)"


@pytest.mark.parametrize(
    ("nodes", "constants"),
    [
        ("c = Cast<to=1>(h) w = Tanh(c) z = Neg(x)", {"h": HALF}),
        ("c = Cast<to=1>(h) w = Reshape(c, s) z = Neg(x)", {"h": HALF.ravel(), "s": ints(32, 32)}),
        (f"c = Cast<to=1>(h) {HALVES}", {"h": TALL.astype(np.float16)}),
        (
            f"c = DequantizeLinear(q, s) {HALVES}",
            {"q": (TALL * 9).astype(np.int8), "s": np.float32(0.1)},
        ),
        ("c = Cast<to=1>(h) d = MatMul(c, c) w = Add(c, d) z = Neg(x)", {"h": HALF}),
    ],
)
def test_a_weight_that_is_computed_from_others(nodes, constants):
    model = onnx_model(f"(float[4,32] x) => (y, z) {{ {nodes} {TIED} }}", **constants)
    check_workaround("tied-weight", model, X)


def loop(result, first, nodes):
    """`nodes` compute `next` from `last`."""
    nodes = nodes.replace("next", f"next_{result}").replace("last", f"last_{result}")
    return f"""{result} = Loop(trips, , {first}) <
        body = step (int64 i_{result}, bool go_{result}, float[4,32] last_{result})
            => (bool on_{result}, float[4,32] next_{result}) {{
            on_{result} = Identity(go_{result})
            {nodes}
        }}
    >"""


PLAIN, TRANSPOSED = "next = MatMul(last, w)", "next = Gemm<transB=1>(last, w)"
BOTH = "a = MatMul(last, w) next = Gemm<transB=1>(a, w)"


@pytest.mark.parametrize(
    ("nodes", "constants"),
    [
        ("w = Cast<to=1>(h) " + loop("y", "x", BOTH), {"h": HALF}),
        ("p = MatMul(x, w) " + loop("y", "p", TRANSPOSED), {"w": MATRIX}),
        (loop("p", "x", PLAIN) + loop("y", "p", TRANSPOSED), {"w": MATRIX}),
        (
            "p = MatMul(x, v) " + loop("y", "p", TRANSPOSED),
            {"w": MATRIX, "v": MATRIX.copy()},
        ),
    ],
)
def test_a_weight_that_a_loop_reads(nodes, constants):
    model = onnx_model(f"(float[4,32] x) => (y) {{ {nodes} }}", trips=np.int64(2), **constants)
    check_workaround("tied-weight", model, X)


def test_a_weight_that_is_expanded_to_a_declared_size(tmp_path):
    text = """(float[1,4,32] x) => (y) {
        batch = Shape<end=1>(x) shape = Concat<axis=0>(batch, square) v = Expand(w, shape)
        a = MatMul(x, v) t = Transpose<perm=[0,2,1]>(v) y = MatMul(a, t)
    }"""
    model, feeds = onnx_model(text, w=MATRIX, square=ints(32, 32)), {"x": X["x"][None]}
    graphwright.convert(model, tmp_path / "m.xml", reshapeable=True)
    assert_same(openvino_runner(tmp_path / "m.xml")(feeds), run_onnxruntime(model, feeds))


def test_data_that_two_products_read_is_not_copied(tmp_path):
    model = onnx_model(f"(float[4,32] x, float[32,32] v) => (y) {{ w = Tanh(v) {TIED} }}")
    assert "tied-weight" not in converted(model, tmp_path / "m.xml")
