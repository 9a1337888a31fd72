"""Quantised models: their results, and the kernels that the runtimes choose for them."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

import graphwright
from tests.formats.tflite.cases import lstm_weights
from tests.formats.tflite.nets import (
    Net,
    check,
    integers,
    interpreter,
    normal,
    options,
    record,
    schema,
)
from tests.support.invoking import invoke
from tests.support.routes import layer_counts, onnx_counts
from tests.support.runtimes import assert_same, openvino_core, openvino_runner, run_onnxruntime

UNIT = {"stride_h": 1, "stride_w": 1}


def weights(net, *shape, axis=None, dtype="int8", seed=0):
    """Constant weights, and their scales. Seven bits keep a processor without VNNI exact."""
    scale = 0.004 if axis is None else np.linspace(0.002, 0.005, shape[axis])
    zero = 128 if dtype == "uint8" else 0
    stored = integers(*shape, low=zero - 63, high=zero + 64, dtype=dtype, seed=seed)
    return net.constant(stored, (scale, zero, axis or 0)), scale


def residual_network(dtype):
    """Per-channel for the signed types, and per-tensor for uint8, as the converters make them."""
    net, shift = Net(), {"int8": 0, "uint8": 128, "int16": 0}[dtype]

    def levels(scale, zero):
        return (scale / 256, 0) if dtype == "int16" else (scale, zero + shift)

    def layer(kind, x, scale, shape, axis, opt, result):
        kernel = "uint8" if dtype == "uint8" else "int8"
        w, steps = weights(net, *shape, axis=None if shift else axis, dtype=kernel)
        bias = integers(
            shape[axis], low=-900, high=900, dtype="int64" if dtype == "int16" else "i4"
        )
        bias = net.constant(bias, (np.float32(steps) * np.float32(levels(scale, 0)[0]), 0))
        return net.op(kind, x, w, bias, opt=opt, levels=levels(*result))

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = net.fed(integers(2, 8, 8, 16, low=low, high=high, dtype=dtype), levels(0.011, 5))
    opt = options("Conv2D", act="RELU6", **UNIT)
    first = layer("CONV_2D", x, 0.011, (16, 3, 3, 16), 0, opt, (6 / 255, -128))
    opt = options("DepthwiseConv2D", act="RELU", depth_multiplier=1, **UNIT)
    y = layer("DEPTHWISE_CONV_2D", first, 6 / 255, (1, 3, 3, 16), 3, opt, (0.021, -60))
    y = net.op(
        "ADD", first, y, opt=options("Add", pot_scale_int16=False), levels=levels(0.041, -99)
    )
    opt = options("Pool2D", filter_height=2, filter_width=2, stride_h=2, stride_w=2)
    y = net.op("MAX_POOL_2D", y, opt=opt, levels=levels(0.041, -99))
    y = net.op("RESHAPE", y, [8, 64], levels=levels(0.041, -99))
    y = layer("FULLY_CONNECTED", y, 0.041, (16, 64), 0, options("FullyConnected"), (0.093, 3))
    net.output(y)
    return net


def converted(net, folder):
    """The results of each route, with onnxruntime's optimiser on."""
    xml, file = folder / "net.xml", folder / "net.onnx"
    for path in xml, file:
        graphwright.convert(net.content(), path)
    yield graphwright.evaluate(graphwright.load(net.content()), net.feeds)
    yield openvino_runner(xml)(net.feeds)
    yield run_onnxruntime(str(file), net.feeds, optimising=True)


def assert_near(net, folder, steps):
    wanted = interpreter(net.content())(net.feeds)
    for got in converted(net, folder):
        for name, want in wanted.items():
            assert (got[name].dtype, got[name].shape) == (want.dtype, want.shape), name
            assert len(np.unique(want)) > 4, name
            assert abs(got[name].astype(float) - want).max() <= steps, name


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_every_layer_runs_in_integers(dtype, tmp_path):
    assert_near(residual_network(dtype), tmp_path, 2)
    compiled = openvino_core().compile_model(tmp_path / "net.xml", "CPU")
    layers = (op.get_rt_info() for op in compiled.get_runtime_model().get_ops())
    kernels = Counter(
        (info["layerType"].astype(str), info["runtimePrecision"].astype(str)[1:]) for info in layers
    )
    assert (kernels["Convolution", "8"], kernels["FullyConnected", "8"]) == (2, 1)
    assert layer_counts(tmp_path / "net.xml")["Transpose"] == 2

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    onnxruntime.InferenceSession(tmp_path / "net.onnx", settings)
    kernels = onnx_counts(onnx.load(tmp_path / "optimised.onnx"))
    assert (kernels["QLinearConv"], kernels["QLinearAdd"], kernels["QGemm"]) == (2, 1, 1)


def test_activations_of_16_bits(tmp_path):
    assert_near(residual_network("int16"), tmp_path, 3)


def test_ops_that_do_not_round_are_exact():
    net, levels = Net(), (0.037, -25)
    pixels = net.fed(integers(2, 4, 5, 3, low=0, high=256, dtype="uint8"), (0.037, 103))
    x = net.op("QUANTIZE", pixels, out="int8", levels=levels)
    padded = net.show("PAD", x, [[0, 0], [1, 1], [2, 0], [0, 0]], levels=levels)
    opt = options("Pool2D", filter_height=2, filter_width=2, **UNIT)
    net.show("MAX_POOL_2D", padded, opt=opt, levels=levels)
    there = net.op("TRANSPOSE", x, [0, 3, 1, 2], levels=levels)
    back = net.op("TRANSPOSE", there, [0, 2, 3, 1], levels=levels)
    net.show("CONCATENATION", back, x, opt=options("Concatenation", axis=1), levels=levels)
    net.show("RESHAPE", x, [-1], levels=(0.5, 0))  # copies the integers
    net.show("CAST", x, out="float32")
    net.show("ARG_MAX", x, 3, opt=options("ArgMax", output_type=2), out="int32")
    table = net.constant(integers(7, 3, dtype="int8"), levels)
    rows = net.op("GATHER", table, net.fed(np.int32([6, 1])), opt=options("Gather"), levels=levels)
    net.show("DEQUANTIZE", rows, out="float32")
    check(net)


def test_other_ops_are_within_a_step(tmp_path):
    net, levels = Net(), (0.031, 9)
    x = net.op("QUANTIZE", net.fed(normal(2, 4, 4, 8)), out="int8", levels=levels)
    net.show("LOGISTIC", x, levels=(1 / 256, -128))
    net.show("TANH", x, levels=(1 / 128, 0))
    net.show("SOFTMAX", x, opt=options("Softmax", beta=1.0), levels=(1 / 256, -128))
    net.show("HARD_SWISH", x, levels=(0.017, -100))
    net.show("MEAN", x, [1, 2], opt=options("Reducer"), levels=(0.013, 0))
    factor = net.constant(integers(8, low=-99, high=99, dtype="int8"), (0.01, 4))
    product = net.op("MUL", x, factor, opt=options("Mul"), levels=levels)
    net.show("DEQUANTIZE", product, out="float32")
    net.show("BATCH_MATMUL", x, x, opt=options("BatchMatMul", adj_y=True), levels=(0.13, -20))
    opt = options("FullyConnected", keep_num_dims=True)
    net.show("FULLY_CONNECTED", x, weights(net, 5, 8, axis=0)[0], None, opt=opt, levels=levels)
    operands = [2, 8, 8, 4], weights(net, 4, 3, 3, 8, axis=0)[0], x
    opt = options("TransposeConv", stride_h=2, stride_w=2)
    net.show("TRANSPOSE_CONV", *operands, opt=opt, out="int8", levels=levels)
    assert_near(net, tmp_path, 1)


def test_a_dilated_convolution_pads_with_the_zero_point(tmp_path):
    net, levels = Net(), (0.031, -40)
    x = net.op("QUANTIZE", net.fed(normal(1, 6, 6, 8)), out="int8", levels=levels)
    y = net.op("SPACE_TO_BATCH_ND", x, [2, 2], [[2, 2], [2, 2]], levels=levels)
    bias = net.constant(integers(8), (0.031 * 0.004, 0))
    opt = options("Conv2D", padding="VALID", **UNIT)
    y = net.op("CONV_2D", y, weights(net, 8, 3, 3, 8)[0], bias, opt=opt, levels=levels)
    net.show("BATCH_TO_SPACE_ND", y, [2, 2], [[0, 0], [0, 0]], levels=levels)
    assert_near(net, tmp_path, 1)


def test_verify_allows_for_rounding_but_not_for_a_fault(tmp_path):
    hybrid, net, out = Net(), residual_network("int8"), tmp_path / "net.xml"
    operands = hybrid.fed(normal(3, 64)), weights(hybrid, 8, 64)[0], normal(8)
    hybrid.show("FULLY_CONNECTED", *operands, opt=options("FullyConnected"))
    for each in hybrid, net:
        graphwright.convert(path := each.save(tmp_path / "net.tflite"), out)
        assert invoke("verify", path, out, "--runs", 2)[0] == 0
    net.graph.tensors[-1].quantization.zeroPoint += 40
    assert invoke("verify", net.save(path), out, "--runs", 2)[0] == 1


def test_an_integer_lstm(tmp_path):
    net, hidden = Net(), (1 / 128, -3)
    x = net.fed(integers(2, 5, 3, low=-99, high=99, dtype="int8"), (0.03, 7))
    matrices = [weights(net, 4, 3 if seed < 4 else 4, seed=seed)[0] for seed in range(8)]
    biases = [
        net.constant(integers(4, low=-4000, high=4000, seed=seed), (0.03 * 0.004, 0))
        for seed in range(4)
    ]
    states = [
        net.state(2, 4, dtype="int8", levels=hidden),
        net.state(2, 4, dtype="int16", levels=(2**-12, 0)),
    ]
    operands = *matrices, *[None] * 3, *biases, None, None, *states, *[None] * 4
    opt = options("UnidirectionalSequenceLSTM", act="TANH", cell_clip=10.0)
    net.show("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, opt=opt, levels=hidden)
    inner = [net.tensor("int8", levels=hidden).index for _ in range(5)]
    net.graph.operators[-1].intermediates = inner
    assert_near(net, tmp_path, 2)


def nibbles(net, *shape, **fields):
    values = integers(*shape, low=-7, high=8, dtype="int8").ravel().view("u1") & 15
    return net.tensor("int4", shape, data=values[::2] | values[1::2] << 4, **fields)


def blockwise(net, rows, columns):
    scales = net.constant(np.float16(abs(normal(rows, columns // 32)) / 9 + 0.01))
    details = record("BlockwiseQuantization", scales=scales.index, zeroPoints=-1, blockSize=32)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    levels = record("QuantizationParameters", detailsType=kind, details=details)
    return nibbles(net, rows, columns, quantization=levels)


def test_compressed_weights_stay_compressed(tmp_path):
    """TFLite's kernels also round the activations, which the tolerance allows for."""
    net = Net()
    x, ids = net.fed(normal(3, 64)), net.fed(np.int32([5, 0, 2]))
    legacy = net.constant(integers(8, 64, dtype="int8").view("u1"), (0.03, 0))
    by_row = nibbles(net, 8, 64, levels=(np.linspace(0.02, 0.05, 8), 0))
    tables = weights(net, 8, 64)[0], weights(net, 8, 64, axis=0, seed=1)[0], by_row
    for table in *tables, legacy, blockwise(net, 8, 64):
        net.show("FULLY_CONNECTED", x, table, normal(8), opt=options("FullyConnected"), version=12)
        net.show("EMBEDDING_LOOKUP", ids, table, out="float32")
    image, kernel = net.fed(normal(1, 5, 5, 8)), weights(net, 8, 3, 3, 8, axis=0)[0]
    net.show("CONV_2D", image, kernel, normal(8), opt=options("Conv2D", **UNIT))
    operands = [
        w if w is None or w.ndim == 1 else weights(net, *w.shape, seed=seed)[0]
        for seed, w in enumerate(lstm_weights())
    ]
    operands += [net.state(2, 4), net.state(2, 4)]
    opt = options("UnidirectionalSequenceLSTM", act="TANH")
    net.show("UNIDIRECTIONAL_SEQUENCE_LSTM", net.fed(normal(2, 5, 3)), *operands, opt=opt)
    wanted = interpreter(net.content())(net.feeds)
    for got in converted(net, tmp_path):
        assert_same(got, wanted, 3e-2)
    stored = graphwright.load(tmp_path / "net.xml").graph.walk()
    large = (node.output for node in stored if node.outputs and node.outputs[0].weight)
    assert {str(w.dtype) for w in large if w.fact.size > 256} == {"i8", "i4"}
