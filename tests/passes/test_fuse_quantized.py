import numpy as np
import pytest

from tests.support.models import floats, onnx_model
from tests.support.quantized import codes, product_input_types, scales
from tests.support.routes import check_onnx

STEP = {"s": np.float32(0.0213), "z": np.uint8(121)}
PAIR = "q = QuantizeLinear(x, s, z)  d = DequantizeLinear(q, s, z)"


@pytest.mark.parametrize(
    ("product", "x", "w", "axis"),
    [("Conv", (1, 16, 6, 6), (16, 16, 3, 3), 0), ("MatMul", (2, 3, 32), (32, 16), 1)],
)
def test_products_between_pairs_run_in_int8(product, x, w, axis, tmp_path):
    model = onnx_model(
        f"""(float{list(x)} x) => (float[] y) {{ {PAIR}
            wide = DequantizeLinear <axis = {axis}> (w, ws)  y = {product}(d, wide) }}""",
        w=codes(np.int8, *w) // 2,  # 7 bits, or a CPU without VNNI saturates
        ws=scales(16),
        **STEP,
    )
    assert check_onnx(model, {"x": floats(*x)})["FakeQuantize"] == 1
    assert product_input_types(model, tmp_path) == [("u8", "i8")]


def test_a_chain_of_quantised_ops_runs_in_int8(tmp_path):
    model = onnx_model(
        """(float[1,8,4,4] x) => (float[1,8,4,4] y) {
            q = QuantizeLinear(x, s, z)
            a = QLinearConv(q, s, z, w, ws, wz, s, z)
            b = QLinearConv(a, s, z, w, ws, wz, s, z)
            y = DequantizeLinear(b, s, z) }""",
        w=codes(np.int8, 8, 8, 1, 1) // 2,
        ws=scales(8) / 4,
        wz=np.zeros(8, np.int8),
        **STEP,
    )
    assert check_onnx(model, {"x": floats(1, 8, 4, 4)})["FakeQuantize"] == 3
    assert product_input_types(model, tmp_path) == [("u8", "i8")] * 2


@pytest.mark.parametrize(
    ("back", "changes", "fused"),
    [
        ("s, z", {"s": scales(3), "z": codes(np.int8, 3) // 4}, True),
        ("other", {"other": np.float32(2)}, True),
        ("s, z", {"s": np.float32(-0.02)}, False),
        ("given, z", {}, False),
    ],
)
def test_pairs(back, changes, fused):
    model = onnx_model(
        f"""(float[N,3,5] x, float given) => (float[N,3,5] y) {{
            q = QuantizeLinear(x, s, z)  y = DequantizeLinear(q, {back}) }}""",
        **STEP | changes,
    )
    feeds = {"x": floats(2, 3, 5) * 2, "given": np.array(0.5, np.float32)}
    assert check_onnx(model, feeds)["FakeQuantize"] == fused


def dynamic_model(zero="z", scale="s", outputs="", shape=(16,)):
    return onnx_model(
        f"""(float[N,32] x) => (float[N,16] y{outputs}) {{
            q, s, z = DynamicQuantizeLinear(x)
            sums = MatMulInteger(q, w, {zero}, wz)
            wide = Cast <to = 1> (sums)  both = Mul({scale}, ws)  y = Mul(wide, both) }}""",
        w=codes(np.uint8, 32, 16),
        wz=codes(np.uint8, 16),
        ws=scales(*shape),
        other_z=np.uint8(3),
        other_s=np.float32(0.1),
    )


@pytest.mark.parametrize("shape", [(), (16,)])
def test_a_dynamic_product_keeps_its_weights_small(shape, tmp_path):
    model, x = dynamic_model(shape=shape), floats(3, 32)
    layers = check_onnx(model, *({"x": values} for values in (x, abs(x), -abs(x), 0 * x)))
    assert not layers["Equal"]
    assert product_input_types(model, tmp_path) == [("f32", "u8")]


@pytest.mark.parametrize(
    "change",
    [
        {"zero": "other_z"},
        {"scale": "other_s"},
        {"outputs": ", int32[N,16] sums"},
        {"shape": (3, 1)},
    ],
)
def test_near_misses_of_a_dynamic_product(change):
    """The exact form tests for an empty range, and corrects each of its three quotients."""
    layers = check_onnx(dynamic_model(**change), {"x": floats(3, 32)})
    assert (layers["Equal"], layers["Abs"]) == (1, 3)
