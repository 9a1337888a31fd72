import ml_dtypes
import numpy as np
import onnx
import pytest

from tests.support.contrib import check_contrib, contrib_model
from tests.support.models import floats, ints
from tests.support.quantized import codes, product_input_types, scales
from tests.support.routes import check_onnx
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

X = [codes(np.uint8, 2, 3, 4, 5), np.float32(0.0213), np.uint8(120)]
OTHER = [codes(np.uint8, 2, 3, 1, 5), np.float32(0.0137), np.uint8(31)]
OUT = [np.float32(0.031173), np.uint8(100)]
ROWS, W = codes(np.uint8, 3, 8), codes(np.int8, 8, 5) // 2


@pytest.mark.parametrize(
    ("node", "inputs"),
    [
        ("QuantizeLinear <axis = 0>", [floats(2, 3), scales(2), codes(np.uint8, 2)]),
        ("QLinearAdd", X + OTHER + OUT),
        ("QLinearMul", X + OTHER + OUT[:1]),
        ("QLinearSigmoid", X + OUT),
        ("QLinearLeakyRelu <alpha = 0.2>", X + OUT),
        ("QLinearSoftmax <axis = 2, opset = 13>", [*X, np.float32(1 / 256), np.uint8(0)]),
        ("QLinearSoftmax <axis = 2, opset = 11>", [*X, np.float32(1 / 256), np.uint8(0)]),
        ("QLinearGlobalAveragePool <channels_last = 1>", X + OUT),
        ("QLinearAveragePool <kernel_shape = [2,3], pads = [0,1,1,0]>", X + OUT),
        ("QLinearConcat <axis = 2>", OUT + X + OTHER),
        (
            "QGemm <alpha = 0.1, transB = 1>",
            [ROWS, *X[1:], W.T, scales(5), W[0] // 8, np.arange(5, dtype=np.int32) * 99, *OUT],
        ),
    ],
)
def test_quantised_results(node, inputs):
    check_contrib(node, inputs, ["uint8"], dynamic=3 if "Concat" in node else 1)


@pytest.mark.parametrize(
    ("node", "inputs"),
    [
        ("DequantizeLinear", X),
        ("QGemm", [ROWS, *X[1:], W, scales(), np.int8(3)]),
        ("DynamicQuantizeMatMul", [floats(2, 3, 8), W, scales(5), W[0] // 8, floats(5)]),
        ("MatMulIntegerToFloat", [ROWS, W, X[1], scales(5), X[2], W[0] // 8, floats(5)]),
    ],
)
def test_float_results(node, inputs):
    check_contrib(node, inputs)


def few_bits(bits, depth, zeros):
    blocks = -(-depth // 32)
    node = f"MatMulNBits <K = {depth}, N = 16, bits = {bits}, block_size = 32>"
    points = {"packed": codes(np.uint8, 16, -(-blocks * bits // 8)), "float": floats(16, blocks)}
    weights = [codes(np.uint8, 16, blocks, 4 * bits), scales(16, blocks), points.get(zeros)]
    return node, [floats(2, 3, depth), *weights, None, floats(16)]


@pytest.mark.parametrize(
    ("bits", "depth", "zeros"),
    [(4, 64, None), (4, 96, "packed"), (4, 40, "float"), (8, 64, "packed"), (2, 96, "packed")],
)
def test_products_with_few_bits(bits, depth, zeros):
    check_contrib(*few_bits(bits, depth, zeros))


def test_few_bits_in_groups_that_arrive_at_run_time():
    node, inputs = few_bits(4, 64, None)  # with groups, onnxruntime ignores zero points
    inputs[4] = np.arange(64, dtype=np.int32) % 2
    check_contrib(node, inputs, dynamic=2)


@pytest.mark.parametrize("zeros", [None, "packed"])
def test_openvino_keeps_four_bits(zeros, tmp_path):
    model, feeds = contrib_model(*few_bits(4, 96, zeros))
    path, wanted = tmp_path / "in.onnx", run_onnxruntime(model, feeds)
    onnx.save(model, path, save_as_external_data=True, size_threshold=0)
    assert product_input_types(path, tmp_path) == [("f32", "u4")]
    assert_same(openvino_runner(tmp_path / "model.xml")(feeds), wanted)


@pytest.mark.parametrize(
    ("table", "zeros"),
    [
        (codes(ml_dtypes.int4, 5, 32), None),
        (codes(ml_dtypes.uint4, 5, 32), codes(ml_dtypes.uint4, 5, 2)),
        (codes(np.uint8, 5, 16), None),
        (codes(np.uint8, 5, 16), codes(np.uint8, 5, 1)),
    ],
)
def test_gather_of_blocks(table, zeros):
    model, _ = contrib_model(
        "GatherBlockQuantized <block_size = 16>", [table, ints([0]), scales(5, 2), zeros], dynamic=0
    )
    del model.graph.initializer[1]
    model.graph.input.append(onnx.helper.make_tensor_value_info("x1", 7, ["B", "L"]))
    check_onnx(model, {"x1": ints([4, 0, -1], [2, 5, -6])})
