"""Where TFLite's kernels differ from what a file declares, and where the runtimes need help."""

import numpy as np
import pytest

import graphwright
from tests.formats.tflite.nets import Net, check, integers, interpreter, normal, options
from tests.formats.tflite.test_quantization import UNIT, assert_near, weights
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime

LEVELS, OTHER = (0.031, 9), (0.023, -20)
POOL = options("Pool2D", filter_height=2, filter_width=2, **UNIT)


def image(net, levels=LEVELS, dtype="int8", seed=0):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return net.fed(integers(1, 4, 4, 8, low=low, high=high, dtype=dtype, seed=seed), levels)


def conv(net, x, bias_levels=(0.031 * 0.004, 0)):
    bias = net.constant(integers(8, low=-9000, high=9000), bias_levels)
    opt = options("Conv2D", **UNIT)
    return net.op("CONV_2D", x, weights(net, 8, 1, 1, 8)[0], bias, opt=opt, levels=LEVELS)


def test_a_bias_has_the_scale_of_the_sums(tmp_path):
    net = Net()
    x, stale = image(net), (0.031 * 0.004 * 2, 0)
    net.output(conv(net, x, stale), conv(net, x, None))
    assert_near(net, tmp_path, 1)


@pytest.mark.parametrize("rank", [2, 3])
def test_a_bias_beyond_32_bits(rank, tmp_path):
    net, opt = Net(), options("FullyConnected", keep_num_dims=True)
    x = net.fed(integers(*[2] * (rank - 1), 8, dtype="int16"), (1e-4, 0))
    matrix = net.constant(integers(5, 8, dtype="int8"), (1e-6, 0))
    bias = net.constant(np.int64([5e9, -8e9, 1e9, 3e9, 0]), (1e-10, 0))
    net.show("FULLY_CONNECTED", x, matrix, bias, opt=opt, levels=(1e-4, 0))
    assert_near(net, tmp_path, 1)


def test_some_kernels_do_not_rescale(tmp_path):
    net = Net()
    x, y = image(net), image(net, OTHER, seed=1)
    net.show("MAX_POOL_2D", x, opt=POOL, levels=OTHER)
    net.show("RESIZE_BILINEAR", x, [8, 8], opt=options("ResizeBilinear"), levels=OTHER)
    net.show("MAXIMUM", x, y, levels=OTHER)
    net.show("SELECT_V2", net.fed(normal(1, 4, 4, 8) > 0), x, y, out="int8", levels=OTHER)
    assert_near(net, tmp_path, 1)


def test_an_integer_cell_saturates(tmp_path):
    net, hidden = Net(), (1 / 128, -3)
    x = net.fed(integers(1, 9, 4, low=0, high=99, dtype="int8"), (0.03, 7))
    matrices = [
        net.constant(integers(4, 4, low=20, high=60, dtype="int8", seed=seed), (0.004, 0))
        for seed in range(8)
    ]
    biases = [net.constant(integers(4), (0.03 * 0.004, 0))] * 4
    h, c = (
        net.state(1, 4, dtype="int8", levels=hidden),
        net.state(1, 4, dtype="int16", levels=(2**-15, 0)),
    )
    operands = *matrices, *[None] * 3, *biases, None, None, h, c, *[None] * 4
    opt = options("UnidirectionalSequenceLSTM", act="TANH", cell_clip=10.0)
    net.show("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, opt=opt, levels=hidden)
    inner = [net.tensor("int8", levels=hidden).index for _ in range(5)]
    net.graph.operators[-1].intermediates = inner
    assert_near(net, tmp_path, 2)


def test_floors_and_masked_indices(tmp_path):
    net, opt = Net(), options("StridedSlice", begin_mask=1, shrink_axis_mask=1)
    net.show("FLOOR_DIV", net.fed(np.float32([1, 2, -1, 0.25])), 0.1)
    net.show("STRIDED_SLICE", net.fed(normal(4, 5)), [2, 1], [3, 4], [1, 1], opt=opt)
    check(net, skip=["ir"])  # OpenVINO's remainder is inexact
    assert "remainder" in str(graphwright.convert(net.content(), tmp_path / "net.xml").notes)


def test_groups_survive_symbolic_channels(tmp_path):
    net = Net()
    x = net.fed(normal(1, 4, 4, 4))
    net.show("CONV_2D", x, normal(6, 3, 3, 2), normal(6), opt=options("Conv2D", **UNIT))
    opt = options("DepthwiseConv2D", **UNIT)
    net.show("DEPTHWISE_CONV_2D", x, normal(1, 3, 3, 8), normal(8), opt=opt)
    graphwright.convert(net.content(), xml := tmp_path / "net.xml", reshapeable=True)
    assert_same(openvino_runner(xml)(net.feeds), interpreter(net.content())(net.feeds))


@pytest.mark.parametrize("kind", ["CONCATENATION", "PACK"])
def test_a_part_of_a_concat_is_also_convolved(kind):
    net = Net()
    x = net.op("TANH", net.fed(normal(1, 6, 6, 8)))
    net.show("CONV_2D", x, normal(8, 3, 3, 8), normal(8), opt=options("Conv2D", **UNIT))
    opt = options("Pack", values_count=2) if kind == "PACK" else options("Concatenation")
    net.show("SIN", net.op(kind, x, net.op("COS", x), opt=opt))
    check(net)


def _padded_input(net):
    value = net.constant(np.int8(40), LEVELS)
    net.show("PADV2", image(net), [[0, 0], [1, 1], [0, 0], [0, 0]], value, levels=LEVELS)


def _extreme_output(net):
    net.show("REDUCE_MAX", conv(net, image(net)), [1, 2], opt=options("Reducer"), levels=LEVELS)


def _shuffled_output(net):
    opt = options("DepthToSpace", block_size=2)
    net.show("DEPTH_TO_SPACE", conv(net, image(net)), opt=opt, levels=LEVELS)


def _resized_layer(net):
    opt = options("ResizeBilinear")
    y = net.op("RESIZE_BILINEAR", conv(net, image(net)), [8, 8], opt=opt, levels=LEVELS)
    net.output(conv(net, y))


def _flattened_input(net):
    x, opt = image(net), options("FullyConnected")
    net.show("FULLY_CONNECTED", x, weights(net, 8, 8)[0], None, opt=opt, levels=LEVELS)
    net.show("TANH", x, levels=(1 / 128, 0))


def _transposed_conv(net, x, dtype, zero):
    stored = integers(4, 3, 3, 8, low=zero - 30, high=zero + 30, dtype=dtype)
    bias = net.constant(np.int32([9000, -9000, 0, 4000]), (0.031 * 0.002, 0))
    operands = [1, 8, 8, 4], net.constant(stored, (0.002, zero)), x, bias
    opt = options("TransposeConv", stride_h=2, stride_w=2)
    net.show("TRANSPOSE_CONV", *operands, opt=opt, out=dtype, levels=(0.04, zero))


def _computed_crop(net):
    net.feeds["x"] = integers(1, 4, 4, 8, low=-99, high=99, dtype="int8")
    x = net.input("x", (None, None, None, 8), "int8", LEVELS)
    net.graph.tensors[x.index].shape = [1, 4, 4, 8]  # the interpreter first prepares for this one
    _transposed_conv(net, x, "int8", 0)


def _shifted_weights(net):
    _transposed_conv(net, image(net, (0.031, 0), "uint8"), "uint8", 120)


def _captured_rows(net):
    table = net.constant(integers(7, 3, dtype="int8"), LEVELS)
    rows = net.op("GATHER", table, net.fed(np.int32([6, 1])), opt=options("Gather"), levels=LEVELS)
    x = net.op("RESHAPE", net.op("DEQUANTIZE", rows, out="float32"), [6])
    for kind in "TANH", "SIN":
        body = Net(net)
        body.show(kind, body.input("x", [6]), shape=[6])
    opt = options("If", then_subgraph_index=1, else_subgraph_index=2)
    net.show("IF", net.fed(np.array([True])), x, opt=opt, out="float32")


@pytest.mark.parametrize(
    "fill",
    [
        *(_padded_input, _extreme_output, _shuffled_output, _resized_layer, _flattened_input),
        *(_computed_crop, _shifted_weights),
    ],
)
def test_the_runtimes_get_integer_layers_right(fill, tmp_path):
    fill(net := Net())
    assert_near(net, tmp_path, 2)


def test_a_branch_reads_rows_of_a_quantised_table(tmp_path):
    _captured_rows(net := Net())
    assert_near(net, tmp_path, 1e-5)


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_quantised_values_are_compared_in_fixed_point(dtype):
    net, zero = Net(), 9 if dtype == "int8" else 0
    for scales in (3e-4, 3e-4), (2**-8, 2**-9), (0.031, 0.017):
        x, y = (
            net.fed(integers(400, low=-20, high=40, dtype=dtype, seed=seed), (scale, zero))
            for seed, scale in enumerate(scales)
        )
        for kind in "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL":
            net.show(kind, x, y, out="bool")
    check(net)


def test_a_product_keeps_the_16_bits_of_its_input(tmp_path):
    net, opt = Net(), options("FullyConnected", keep_num_dims=True)
    x = net.fed(integers(2, 3, 32, low=-30000, high=30000, dtype="int16"), (1e-4, 0))
    for bias in None, net.constant(integers(8, dtype="int64"), (4e-7, 0)):
        net.show("FULLY_CONNECTED", x, weights(net, 8, 32)[0], bias, opt=opt, levels=(3e-4, 0))
    assert_near(net, tmp_path, 1)


def test_a_mean_of_integers_whose_sum_overflows():
    net, ends = Net(), np.iinfo("int32")
    large = integers(2, 3000, low=2**30, high=ends.max)
    x = net.fed(np.int32([*large, -large[0], [ends.max] * 3000, [ends.min] * 3000]))
    for axes in [1], [0], [0, 1]:
        net.show("MEAN", x, axes, opt=options("Reducer"))
    check(net)


def test_a_convolution_ignores_the_zero_point_of_an_int8_filter(tmp_path):
    net = Net()
    x, bias = image(net), net.constant(integers(8), (0.031 * 0.004, 0))
    full, thin = (net.constant(integers(n, 1, 1, 8, dtype="int8"), (0.004, 60)) for n in (8, 1))
    opt = options("DepthwiseConv2D", depth_multiplier=1, **UNIT)
    net.show("DEPTHWISE_CONV_2D", x, thin, bias, opt=opt, levels=LEVELS)
    opt = options("TransposeConv", **UNIT)
    net.show("TRANSPOSE_CONV", [1, 4, 4, 8], full, x, opt=opt, out="int8", levels=LEVELS)
    assert_near(net, tmp_path, 1)


@pytest.mark.parametrize("kind", ["REDUCE_MAX", "REDUCE_MIN"])
def test_an_extremum_over_the_steps_of_an_int8_input(kind):
    net = Net()
    x = net.fed(integers(2, 3, 32, low=-120, high=100, dtype="int8"), LEVELS)
    net.show(kind, x, [1, 2], opt=options("Reducer"), levels=LEVELS)
    check(net)


def test_int32_arithmetic_ignores_scales():
    net = Net()
    x, y = net.fed(integers(15), (2.0, 0)), net.fed(integers(15, low=1, high=4), (0.1, 0))
    for kind in "Add", "Sub", "Mul", "Div", "Pow", "SquaredDifference":
        name = kind.replace("dD", "d_D").upper()
        net.show(name, x, y, opt=options(kind), levels=(1.0, 0))
    net.show("SUM", x, [0], opt=options("Reducer"), levels=(1.0, 0))
    for kind in "LESS", "EQUAL":
        net.show(kind, x, y, out="bool")
    check(net)
    assert not graphwright.load(net.content()).notes


@pytest.mark.parametrize("declared", [None, 0])
def test_an_int8_product_over_an_empty_axis(declared, tmp_path):
    net, levels = Net(), (0.5, 7)
    x = net.input("x", [declared, 3], "int8", (0.1, 5))
    net.show("BATCH_MATMUL", x, x, opt=options("BatchMatMul", adj_x=True), levels=levels, name="y")
    rows, opt = net.op("TRANSPOSE", x, [1, 0], levels=(0.1, 5)), options("FullyConnected")
    bias = net.constant(np.int32([100, -200, 0]), (0.01, 0))
    net.show("FULLY_CONNECTED", rows, rows, bias, opt=opt, levels=levels, name="z")
    graphwright.convert(net.content(), path := tmp_path / "net.onnx")
    got = run_onnxruntime(str(path), {"x": np.zeros((0, 3), "int8")})
    assert_same(got, {"y": np.full((3, 3), 7, "int8"), "z": np.int8([[9, 3, 7]] * 3)}, 0)
