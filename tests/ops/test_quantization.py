import ml_dtypes
import numpy as np
import openvino.opset13 as opset13
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwright
from graphwright.graph import DType
from graphwright.ops.quantization import Dequantize, Quantize
from tests.support.facts import check_inference
from tests.support.ir import check_ir, check_ir_file, save_ir
from tests.support.models import floats, onnx_model
from tests.support.quantized import codes, scales
from tests.support.routes import check_onnx, check_routes, onnx_counts, written_onnx

GRANULARITIES = {"axis = 0": (), "axis = -1": (6,), "axis = 1, block_size = 2": (4, 3)}
GRANULARITIES["axis = 1, block_size = 4"] = (4, 2)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("attributes", GRANULARITIES)
def test_quantize(attributes, dtype):
    shape = GRANULARITIES[attributes]
    model = onnx_model(
        f"(float[4,6] x) => ({dtype}[4,6] y) {{ y = QuantizeLinear <{attributes}> (x, s, z) }}",
        s=scales(*shape),
        z=codes(dtype, *shape) // 4,
    )
    check_onnx(model, {"x": floats(4, 6)}, {"x": floats(4, 6) * 1e3})


def test_ties_round_to_even_before_the_zero_point_is_added():
    text = "(float[N] x) => (uint8[N] y) { y = QuantizeLinear(x, s, z) }"
    model = onnx_model(text, 10, s=np.float32(2), z=np.uint8(3))
    check_onnx(model, {"x": np.arange(-9, 9, dtype=np.float32)})


@pytest.mark.parametrize("dtype", [np.int8, np.uint16, ml_dtypes.int4, ml_dtypes.uint4])
@pytest.mark.parametrize("attributes", GRANULARITIES)
def test_weights_stay_quantised(attributes, dtype, tmp_path):
    shape = GRANULARITIES[attributes]
    model = onnx_model(
        f"""(float[N,4,6] x) => (float[N,4,6] y) {{
            wide = DequantizeLinear <{attributes}> (w, s, z)  y = Add(x, wide) }}""",
        w=codes(dtype, 4, 6),
        s=scales(*shape),
        z=codes(dtype, *shape),
    )
    check_onnx(model, {"x": floats(2, 4, 6)})
    assert onnx_counts(written_onnx(model, tmp_path / "out.onnx"))["DequantizeLinear"] == 1


@pytest.mark.parametrize(
    ("code", "low", "high"), [(17, -448, 448), (21, 0, 15), (22, -8, 7), (23, -6, 6), (25, 0, 3)]
)
def test_narrow_types_saturate(code, low, high):
    model = onnx_model(
        f"""(float[4] x) => (float[4] y) {{
            q = QuantizeLinear <output_dtype = {code}> (x, s)  y = DequantizeLinear(q, s) }}""",
        25,
        s=np.float32(0.5),
    )
    x, y = np.array([[-1e4, 0, 0.51, 1e4], [low / 2, 0, 0.5, high / 2]], np.float32)
    check_routes(model, [({"x": x}, {"y": y})], skip=["onnx"])  # onnxruntime lacks some of them


def test_precision_and_output_type():
    model = onnx_model(
        """(float[1] x) => (int16[1] q, float16[1] y) {
            q = QuantizeLinear <output_dtype = 5, precision = 10> (x, s)
            y = DequantizeLinear <output_dtype = 10> (q, s) }""",
        23,
        s=np.float32(1),
    )
    results = graphwright.evaluate(graphwright.load(model), {"x": np.array([4097], np.float32)})
    assert (results["q"].item(), results["y"].dtype) == (4096, np.float16)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=3), st.integers(1, 3), st.data())
def test_blocks_inference(shape, block, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    blocks = list(shape)
    blocks[axis] = -(-shape[axis] // block)
    x, scale = floats(*shape), scales(*blocks)

    def build(b, x, scale):
        q = b(Quantize(DType.i16, axis, block), x, scale)
        return b(Dequantize(DType.f32, axis, block), q, scale)

    (y,) = check_inference(build, x, scale)
    steps = scale.repeat(block, axis).take(np.arange(shape[axis]), axis)
    np.testing.assert_allclose(y, np.rint(x / steps) * steps, rtol=1e-6)


def test_dynamic_quantize():
    model = onnx_model(
        "(float[N,5] x) => (uint8[N,5] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }"
    )
    x = floats(3, 5)
    check_onnx(model, *({"x": values} for values in (x, abs(x), -abs(x[:1]), x * 0)))


@pytest.mark.parametrize("depth", [5, 1200, 5000])
def test_integer_products_are_exact(depth):
    model = onnx_model(
        f"(uint8[N,{depth}] x) => (int32[N,3] y) {{ y = MatMulInteger(x, w, xz, wz) }}",
        w=codes(np.uint8, depth, 3) | 128,
        xz=np.uint8(2),
        wz=np.array([0, 1, 255], np.uint8),
    )
    check_onnx(model, {"x": codes(np.uint8, 4, depth) | 128})


def test_integer_convolution_pads_with_the_zero_point():
    model = onnx_model(
        """(uint8[N,4,H,5] x) => (int32[N,6,?,5] y) {
            y = ConvInteger <group = 2, pads = [1,1,0,1], strides = [2,1]> (x, w, xz, wz) }""",
        w=codes(np.uint8, 6, 2, 3, 3),
        xz=np.uint8(100),
        wz=np.uint8(7),
    )
    check_onnx(model, {"x": codes(np.uint8, 2, 4, 6, 5)})


@pytest.mark.parametrize(
    ("node", "x", "w", "y"),
    [
        ("QLinearMatMul({})", (2, 3, 4), (4, 3), "?,?,?"),
        ('QLinearConv <auto_pad = "SAME_UPPER"> ({}, bias)', (1, 2, 5), (3, 2, 2), "?,?,?"),
    ],
)
def test_quantised_products(node, x, w, y):
    node = node.format("x, xs, xz, w, ws, wz, ys, yz")
    model = onnx_model(
        f"(uint8{list(x)} x) => (uint8[{y}] y) {{ y = {node} }}",
        xs=np.float32(0.02),
        xz=np.uint8(120),
        ys=np.float32(0.3),
        yz=np.uint8(99),
        w=codes(np.int8, *w) // 2,
        ws=scales(3),
        wz=np.zeros(3, np.int8),
        bias=np.array([500, -700, 0], np.int32),
    )
    check_onnx(model, {"x": codes(np.uint8, *x)})


@pytest.mark.parametrize("levels", [2, 255, 256])
def test_fake_quantize(levels):
    low, high = -scales(1, 3, 1) * 20, scales(1, 3, 1) * 30
    ends = low, high, np.float32(-1), np.float32(3)
    layers = check_ir(lambda x: opset13.fake_quantize(x, *ends, levels), floats(2, 3, 7))
    narrowing = {"Maximum": 1} if levels == 255 else {}  # see the workaround narrow-activations
    assert layers == {"FakeQuantize": 1} | narrowing


@pytest.mark.parametrize(("below", "pairs"), [(128, 1), (0, 1), (127.5, 0), (-3, 0)])
@pytest.mark.parametrize("shape", [(), (1, 3, 1)])
def test_fake_quantize_on_a_grid_with_zero_becomes_a_pair(shape, below, pairs, tmp_path):
    ends = [scales(*shape) * np.float32(end - below) for end in (0, 255, 0, 255)]
    x = floats(2, 3, 7) * 3
    source = save_ir(tmp_path / "in.xml", lambda x: opset13.fake_quantize(x, *ends, 256), x)
    check_ir_file(source, {"x0": x})
    assert onnx_counts(written_onnx(source, tmp_path / "out.onnx"))["QuantizeLinear"] == pairs


@pytest.mark.parametrize("through", ["f8e4m3", "f8e5m2"])
def test_fake_convert(through):
    scale, shift = np.array([[300]], np.float32), np.array([[2]], np.float32)
    layers = check_ir(lambda x: opset13.fake_convert(x, scale, shift, through), floats(3, 7))
    assert layers == {"FakeConvert": 1}
