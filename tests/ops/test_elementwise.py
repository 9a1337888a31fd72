"""Arithmetic, comparison, logic and the maths functions."""

import numpy as np
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from openvino.utils.node_factory import NodeFactory

import graphwright
from graphwright.formats.onnx.writer import OnnxTarget
from graphwright.graph import DType, Fact, Model
from graphwright.ops import elementwise, math
from graphwright.ops.builder import Builder
from graphwright.ops.onnx.arithmetic import Mean, MixedPower
from graphwright.pipeline import stages
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes, needs_opset
from tests.support.runtimes import assert_same, run_onnxruntime
from tests.support.sketches import check_newest, side_by_side


def test_functions_of_floats():
    names = """Abs Ceil Exp Floor Log Neg Sqrt Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Atanh
        Reciprocal Sign"""
    calls = [f"{name}(x)" for name in names.split()] + ["Acosh(y)", "Round(y)"]
    feeds = {"x": np.float32([0.1, 0.5, 0.9]), "y": np.float32([1.5, 2.5, 3.2])}
    check_onnx(side_by_side(calls, feeds), feeds)


@pytest.mark.parametrize("opset", [10, 21])
def test_binary_and_variadic_ops_broadcast(opset):
    calls = [f"{name}(x, y)" for name in ("Add", "Sub", "Mul", "Div", "Less", "Greater", "Max")]
    calls += [f"{name}(x, y, x)" for name in ("Max", "Min", "Sum", "Mean")]
    calls += ["Mod<fmod=1>(x, y)", "Sum(x)", "Where(c, x, y)", "Xor(c, c)", "Not(c)"]
    feeds = [
        {"x": floats(n, 3), "y": floats(m, 1, seed=1), "c": floats(3) > 0}
        for n, m in [(2, 2), (1, 4), (0, 1)]
    ]
    check_onnx(side_by_side(calls, feeds[0], opset), *feeds)


def test_infinities_and_nans_are_told_apart():
    calls = ["IsNaN(x)", "IsInf(x)", "IsInf<detect_negative=0>(x)", "IsInf<detect_positive=0>(x)"]
    feeds = {"x": np.float32([1, np.nan, np.inf, -np.inf])}
    check_onnx(side_by_side(calls, feeds), feeds)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division_is_exact_beyond_f32(dtype):
    random = np.random.default_rng(0)
    x = random.integers(-(2**31) + 1, 2**31, 4000)
    y = (random.integers(1, 2**31, 4000) >> random.integers(0, 31, 4000)).clip(1)
    y[::2] *= -1
    x[:500] -= np.fmod(x[:500], y[:500])
    x[500:1000] = (x - np.fmod(x, y) - np.sign(x))[500:1000]
    feeds = {"x": x.astype(dtype), "y": y.astype(dtype)}
    calls = ["Div(x, y)", "Mod(x, y)", "Mod<fmod=1>(x, y)", "Div(x, seven)", "Mod(x, prime)"]
    model = side_by_side(calls, feeds, seven=dtype(7), prime=dtype(1_000_000_007))
    check_onnx(model, feeds)


def test_sizes_are_divided_by_one_layer():
    model = onnx_model(
        "(float[n, m] x) => (int64[2] y) { s = Shape(x)  y = Div(s, three) }", three=np.int64(3)
    )
    assert check_onnx(model, {"x": floats(7, 2)}) == {"ShapeOf": 1, "Divide": 1}


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16])
def test_short_integers_wrap_around(dtype):
    most = np.iinfo(dtype).max
    feeds = {"x": np.array([most, most - 20, 67, 0], dtype), "y": np.array([9, most, 38, 5], dtype)}
    x, y = feeds.values()
    model = onnx_model(
        f"""({dtype.__name__}[n] x, {dtype.__name__}[n] y) => (float[n] wide) {{
            a = Add(x, y)  m = Mul(a, y)  s = Sub(y, m)  d = Div(s, y)  wide = Cast<to=1>(d) }}"""
    )
    wanted = np.trunc((y - (x + y) * y) / y).astype(np.float32)
    check_routes(model, [(feeds, {"wide": wanted})])


def test_powers_of_mixed_types():
    feeds = {"i": ints(3, -3, 2, 10), "e": ints(19, 19, 0, 9), "f": np.float32([2, 3, 0.5, 1])}
    calls = ["Pow(i, e)", "Pow(f, i)", "Pow(e, f)", "Pow(f, two)", "Pow(i, two)"]
    check_onnx(side_by_side(calls, feeds, two=np.int64(2)), feeds)


@needs_opset(18)
def test_bits():
    feeds = {
        "x": np.uint8([200, 1, 255]),
        "n": np.uint8([1, 7, 0]),
        "i": np.int32([-5, 7, 1 << 30]),
    }
    calls = [f"Bitwise{name}(x, n)" for name in ("And", "Or", "Xor")] + ["BitwiseNot(i)"]
    calls += ['BitShift<direction="LEFT">(x, n)', 'BitShift<direction="RIGHT">(x, n)']
    check_onnx(side_by_side(calls, feeds), feeds)


def test_a_shift_past_the_width_leaves_only_the_sign():
    feeds = {"x": np.int32([-8, -8, -8, 8, 8]), "n": np.int32([1, 32, -1, 40, 2])}
    calls = ['BitShift<direction="LEFT">(x, n)', 'BitShift<direction="RIGHT">(x, n)']
    wanted = {"y0": np.int32([-16, 0, 0, 0, 32]), "y1": np.int32([-4, -1, -1, 0, 2])}
    check_newest(side_by_side(calls, feeds, 28), feeds, wanted)


def test_floored_remainder_of_floats():
    feeds = {"x": np.float32([5, -5, 5, -6, 3]), "y": np.float32([3, 3, -3, 3, np.inf])}
    wanted = {"y0": np.float32([2, 1, -1, 0, 3])}
    check_newest(side_by_side(["Mod(x, y)"], feeds, 28), feeds, wanted)


@pytest.mark.parametrize(("name", "function"), [("Expm1", np.expm1), ("Log1p", np.log1p)])
def test_tiny_arguments_keep_their_precision(name, function):
    x = np.float32([1e-8, -1e-8, 1e-4, 0.4, -0.9, 20])
    text = f"(float[n] x) => (float[n] y) {{ f = {name}(x)  y = Div(f, right) }}"
    check_newest(onnx_model(text, 29, right=function(x)), {"x": x}, {"y": np.ones(6, np.float32)})


def test_ir_layers():
    def build(x, y):
        binary = ov.add, ov.subtract, ov.multiply, ov.divide, ov.squared_difference, ov.floor_mod
        binary += ov.mod, ov.minimum, ov.not_equal, ov.less_equal, ov.greater_equal
        unary = ov.negative, ov.ceiling, ov.sign, ov.cos, ov.is_finite, ov.is_inf
        return [
            *(layer(x, y) for layer in binary),
            *(layer(x) for layer in unary),
            *(ov.round(y, mode) for mode in ("half_to_even", "half_away_from_zero")),
            ov.select(ov.less(x, y), ov.greater(x, y), ov.logical_not(ov.equal(x, y))),
            ov.convert_like(x, np.int32(0)),
        ]

    check_ir(build, floats(2, 3) * 4, np.float32([0.5, -2.5, 1.4]))


def test_ir_layers_on_integers():
    def build(x, y):
        truncating = NodeFactory("opset1").create("Divide", [x, y], {"m_pythondiv": False})
        return truncating, ov.divide(x, y), ov.floor_mod(x, y), ov.mod(x, y), ov.bitwise_xor(x, y)

    check_ir(build, np.int32([7, -7, 7, -7, 6]), np.int32([2, 2, -2, -2, -3]))


def test_ir_broadcasting_from_an_axis():
    def build(x, y):
        rule = {"auto_broadcast": "pdpd", "auto_broadcast.auto_broadcast_axis": 1}
        return NodeFactory("opset1").create("Add", [x, y], rule)

    check_ir(build, floats(2, 3, 3), floats(3), dynamic=())


@pytest.mark.parametrize("opset", [7, 9, 11])
def test_size_arithmetic_can_be_written_in_old_opsets(opset, tmp_path):
    feeds = {"x": ints(-5, 2, 7, 2**40), "y": ints(2, 2, 3, 1)}
    b = Builder()
    x, y = (b.input(name, Fact(DType.i64, [4])) for name in feeds)
    kinds = elementwise.Maximum, elementwise.Minimum, elementwise.LessEqual, elementwise.NotEqual
    for kind in (*kinds, elementwise.Mod, elementwise.FloorMod, elementwise.FloorDivide):
        b.output(kind.__name__, b(kind(), x, y))
    model = Model(b.graph)
    wanted = graphwright.evaluate(model, feeds)
    stages.write(model, OnnxTarget(opset=opset), tmp_path / "m.onnx")
    assert_same(run_onnxruntime(tmp_path / "m.onnx", feeds), wanted)


@given(
    st.sampled_from(
        [
            *(elementwise.Subtract, elementwise.Multiply, elementwise.Divide, elementwise.Mod),
            *(elementwise.FloorDivide, elementwise.FloorMod, elementwise.Maximum, elementwise.Less),
            *(math.BitwiseXor, math.ShiftRight, MixedPower, Mean),
        ]
    ),
    mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=2, max_dims=3),
)
def test_inference(kind, shapes):
    x, y = (floats(*shape) * 5 for shape in shapes.input_shapes)
    operands = x.astype(np.int64), np.abs(y).astype(np.int64) + 1
    (result,) = check_inference(lambda b, x, y: b(kind(), x, y), *operands)
    assert result.shape == shapes.result_shape


def test_clip_with_one_computed_bound_still_stops_an_infinity():
    feeds = {"x": np.float32([-np.inf, 0, np.inf]), "bound": np.array(1, np.float32)}
    check_onnx(side_by_side(["Clip(x, bound)", 'Clip(x, "", bound)'], feeds), feeds)
