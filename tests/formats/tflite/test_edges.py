"""Rare types and options, zeros that must be exact, and state that does not start at zero."""

import numpy as np
import pytest

import graphwright
from graphwright.errors import Unsupported
from tests.formats.tflite.nets import Net, check, integers, interpreter, normal, options
from tests.formats.tflite.test_kernels import LEVELS, OTHER, POOL, image
from tests.formats.tflite.test_quantization import assert_near, nibbles, weights
from tests.formats.tflite.test_state import handle
from tests.support.runtimes import assert_same, openvino_runner, run_onnxruntime


def test_some_kernels_work_on_the_stored_integers():
    net = Net()
    x, rows = image(net), net.fed(np.int32([5, 0]))
    divisor = net.constant(integers(8, low=1, high=99, dtype="int8"), LEVELS)
    net.show("NEG", divisor, levels=OTHER)
    for kind in "FLOOR_DIV", "FLOOR_MOD":
        net.show(kind, x, divisor, levels=OTHER)
    for y in x, net.fed(net.feeds["x0"]):
        opt = options("BatchMatMul", adj_y=True)
        net.show("BATCH_MATMUL", y, y, opt=opt, out="int32")
    net.show("EMBEDDING_LOOKUP", rows, weights(net, 6, 4)[0], out="int8", levels=OTHER)
    table = nibbles(net, 6, 4, levels=(0.1, 0))
    net.show("GATHER", table, rows, opt=options("Gather"), out="int8", levels=(0.1, 0))
    check(net)


def test_images_of_16_bits_with_no_scale():
    net = Net()
    x = image(net, None, "int16")
    net.show("MAX_POOL_2D", x, opt=POOL)
    net.show("RESIZE_NEAREST_NEIGHBOR", x, [8, 8], opt=options("ResizeNearestNeighbor"))
    check(net)


def test_an_average_of_integers_needs_a_scale(tmp_path):
    net = Net()
    net.show("AVERAGE_POOL_2D", image(net, None), opt=POOL)
    with pytest.raises(Unsupported, match="has no scale"):
        graphwright.convert(net.content(), tmp_path / "net.xml")


@pytest.mark.parametrize(("dtype", "levels"), [("int8", OTHER), ("int32", (1e-4, 0))])
def test_16_bits_are_quantised_again(dtype, levels, tmp_path):
    net = Net()
    net.show("QUANTIZE", image(net, (1.2e-4, 0), "int16"), out=dtype, levels=levels)
    assert_near(net, tmp_path, 1)


def test_weights_of_two_bits(tmp_path):
    net, stored = Net(), integers(128, low=0, high=256, dtype="uint8")
    matrix = net.tensor("int2", (8, 64), data=stored, levels=(np.linspace(0.1, 0.2, 8), 0))
    opt = options("FullyConnected")
    net.show("FULLY_CONNECTED", net.fed(normal(2, 64)), matrix, None, opt=opt, version=14)
    assert_near(net, tmp_path, 0.05)


@pytest.mark.parametrize("zero", [9, -37])
def test_a_quantised_zero_stays_zero(zero):
    net, values = Net(), abs(normal(4, 8)) * np.float32([[1], [0], [1], [1]])
    for kind in "SIGN", "SQRT", "L2_NORMALIZATION", "WHERE":
        stored = net.op("QUANTIZE", net.fed(values), out="int8", levels=(0.0317, zero))
        x = net.op("TRANSPOSE", net.op("DEQUANTIZE", stored, out="float32"), [0, 1])
        net.show(kind, x, out="int64" if kind == "WHERE" else None)
    check(net)


def test_a_mean_with_far_finer_levels(tmp_path):
    net, opt = Net(), options("Reducer", keep_dims=True)
    half = normal(1, 2, 4, 8)
    centred = np.concatenate([half, -half], 1)
    x = net.op("QUANTIZE", net.fed(centred), out="int8", levels=(2**-5, 0))
    mean = net.op("MEAN", x, [1, 2], opt=opt, levels=(1e-8, 0))
    net.show("SUB", x, mean, opt=options("Sub"), levels=LEVELS)
    assert_near(net, tmp_path, 1)


def test_a_product_of_a_dynamic_width_has_slopes(tmp_path):
    net = Net()
    net.feeds["x"] = integers(1, 4, 4, 8, low=-99, high=99, dtype="int8")
    x = net.input("x", (None, None, None, 8), "int8", LEVELS)
    net.graph.tensors[x.index].shape = [1, 4, 4, 8]
    y = net.op("BATCH_MATMUL", x, x, opt=options("BatchMatMul", adj_y=True), levels=(0.2, 3))
    net.show("PRELU", y, net.constant(np.int8([-90, 20, 50, 99]), (0.006, 0)), levels=(0.2, 3))
    assert_near(net, tmp_path, 2)


def test_a_product_of_a_dynamic_width_has_a_bias():
    net = Net()
    x = net.input("x", (None, 8))
    y = net.op("BATCH_MATMUL", x, x, opt=options("BatchMatMul", adj_y=True))
    net.show("ADD", y, normal(4), opt=options("Add"))
    check(net, {"x": normal(4, 8)}, {"x": normal(1, 8)})


def test_an_overlap_of_zero_keeps_one_box():
    net, corners = Net(), np.float32([[n, n, n + 1, n + 1] for n in range(4)])
    operands = net.fed(corners), net.fed(np.float32([0.3, 0.9, 0.5, 0.4])), 3
    for overlap in 0.0, net.fed(np.float32(0)), net.fed(np.float32(0.5)):
        net.show("NON_MAX_SUPPRESSION_V4", *operands, overlap, 0.1, out=["int32"] * 2)
    check(net)


def test_a_selection_of_scalars_is_a_scalar():
    net = Net()
    net.show("SELECT", net.fed(np.array([True])), net.fed(np.float32(1)), 2.0, out="float32")
    check(net)


def test_an_integer_svdf_saturates_and_is_not_rectified(tmp_path):
    net = Net()
    x = net.fed(integers(2, 8, low=-60, high=60, dtype="int8"), (0.04, 3))
    taps = net.constant(integers(8, 3, low=-6000, high=6000, dtype="int16"), (1e-4, 0))
    bias = net.constant(integers(8), (1e-4 * 1e-5, 0))
    state, opt = net.state(2, 24, dtype="int16", levels=(1e-5, 0)), options("SVDF", rank=1, act=1)
    net.show("SVDF", x, weights(net, 8, 8)[0], taps, bias, state, opt=opt, levels=(0.002, 0))
    graphwright.convert(net.content(), file := tmp_path / "net.onnx")
    (got, *_) = run_onnxruntime(
        str(file), net.feeds | {f"t{state.index}": np.zeros((2, 24), "int16")}
    ).values()
    (want,) = interpreter(net.content())(net.feeds).values()
    assert want.min() < -9
    assert abs(got.astype(int) - want).max() <= 1


def test_the_summary_tells_how_state_inputs_start(tmp_path):
    net, values = Net(), {"plain": [0.0] * 3, "even": [2.5] * 3, "mixed": [1.0, 2.0, 3.0]}
    start, x = Net(net), net.fed(normal(3))
    net.op("CALL_ONCE", opt=options("CallOnce", init_subgraph_index=start.index), out=[])
    for name, value in values.items():
        start.op("ASSIGN_VARIABLE", handle(start, name), value, out=[])
        old = net.op("READ_VARIABLE", handle(net, name), out="float32")
        new = net.show("ADD", old, x, opt=options("Add"), shape=[3])
        net.op("ASSIGN_VARIABLE", handle(net, name), new, out=[])
    (note,) = graphwright.convert(net.content(), file := tmp_path / "net.onnx").notes
    assert "'even' filled with 2.5" in note
    assert "'mixed' as the constant output 'initial_mixed'" in note
    assert "any other state input as zeros" in note
    feeds = net.feeds | {name: np.float32(value) for name, value in values.items()}
    want = interpreter(net.content())(net.feeds) | {"initial_mixed": feeds["mixed"]}
    assert_same(run_onnxruntime(str(file), feeds), want)


def test_a_state_grows_from_the_shape_in_the_summary(tmp_path):
    net = Net()
    start = Net(net)
    net.op("CALL_ONCE", opt=options("CallOnce", init_subgraph_index=start.index), out=[])
    start.op("ASSIGN_VARIABLE", handle(start, "rows"), np.zeros((2, 3), "float32"), out=[])
    old = net.op("READ_VARIABLE", handle(net, "rows"), out="float32")
    opt = options("Concatenation")
    new = net.show(
        "CONCATENATION", old, net.fed(normal(1, 3)), opt=opt, shape=[None, 3], name="all"
    )
    net.op("ASSIGN_VARIABLE", handle(net, "rows"), new, out=[])
    (note,) = graphwright.convert(net.content(), tmp_path / "net.onnx").notes
    assert "'rows' with the shape [2, 3] and filled with 0" in note
    graphwright.convert(net.content(), xml := tmp_path / "net.xml")
    run, rows = openvino_runner(xml), np.zeros((2, 3), "float32")
    for _ in range(3):
        fed = run_onnxruntime(str(tmp_path / "net.onnx"), net.feeds | {"rows": rows})
        rows = np.concatenate([rows, net.feeds["x0"]])
        assert_same(fed, {"all": rows, "next_rows": rows})
        assert_same(run(net.feeds), {"all": rows})


def test_an_output_has_the_key_of_an_input(tmp_path):
    net, value = Net(), normal(3)
    x = net.fed(value)
    net.sign("step", {"cache": x}, {"cache": net.show("NEG", x)})
    (note,) = graphwright.convert(net.content(), file := tmp_path / "net.onnx").notes
    assert "'cache' is named 'cache_output'" in note
    assert_same(run_onnxruntime(str(file), {"cache": value}), {"cache_output": -value})


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_an_8_bit_resize_picks_pixels_in_fixed_point(dtype):
    net, opt = Net(), options("ResizeNearestNeighbor")

    def picture(*size):
        return integers(1, *size, 2, low=0, high=99, dtype=dtype)

    fixed, x = net.fed(picture(26, 2), LEVELS), net.input("x", (1, None, None, 2), dtype, LEVELS)
    net.show("RESIZE_NEAREST_NEIGHBOR", fixed, [44, 1000], opt=opt, levels=LEVELS)
    for size in [46, 641], net.input("size", [2], "int32"):
        net.show("RESIZE_NEAREST_NEIGHBOR", x, size, opt=opt, levels=LEVELS)
    runs = ((14, 480), [46, 3]), ((1, 1), [1, 5]), ((2, 1999), [3, 4001])
    check(net, *({"x": picture(*old), "size": np.int32(new)} for old, new in runs))


def test_an_8_bit_resize_by_a_whole_factor_stays_a_resize():
    net, opt = Net(), options("ResizeNearestNeighbor")
    net.show("RESIZE_NEAREST_NEIGHBOR", image(net), [8, 12], opt=opt, levels=LEVELS)
    assert check(net)["Interpolate"] == 1


def test_casts_and_shifts_saturate():
    net = Net()
    x = net.fed(np.float32([-7e4, -200, -3.5, -0.5, 2.7, 255.9, 256, 7e4]))
    for to in "uint8", "int8", "int16", "uint16", "uint32":
        net.show("CAST", x, out=to)
    for dtype in "int32", "uint8":
        operands = np.int32([[200, -7, 99, 200], [-1, 40, 32, 3]]).astype(dtype)
        net.show("RIGHT_SHIFT", *map(net.fed, operands))
    net.show("CONCATENATION", 1, 2, opt=options("Concatenation"))
    check(net)


def test_a_cast_to_4_bits_truncates_and_saturates(tmp_path):
    net = Net()
    for to in "int4", "uint4":
        net.show("CAST", net.op("CAST", net.fed(normal(40, scale=9)), out=to), out="float32")
    assert_near(net, tmp_path, 0)


def test_only_a_uint8_concatenation_rescales(tmp_path):
    net = Net()
    for dtype in "uint8", "int16":
        parts = image(net, (0.03, 0), dtype), image(net, (0.01, 0), dtype)
        net.show("CONCATENATION", *parts, opt=options("Concatenation"), levels=(0.03, 0))
    assert_near(net, tmp_path, 1)


def test_the_quantised_logarithm_of_a_negative_value(tmp_path):
    net = Net()
    net.show("LOG", image(net), levels=OTHER)
    assert_near(net, tmp_path, 1)


@pytest.mark.parametrize(
    ("inputs", "is_noted"), [("x{f32}", True), ("x{u8}", True), ("t{f32}", True), ("x{i8}", False)]
)
def test_a_new_type_for_a_quantised_input_is_noted(inputs, is_noted):
    net = Net()
    t = net.op("TANH", net.input("x", [3], "int8", (0.1, 5)), levels=(1 / 128, 0), name="t")
    net.show("DEQUANTIZE", t, out="float32")
    notes = graphwright.load(net.content(), inputs=inputs).notes
    assert any("not quantised" in note for note in notes) == is_noted
