import numpy as np
import openvino.opset1 as ov1
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphwright
from graphwright.errors import InvalidModel
from graphwright.ops.dynamic_axes import SqueezeDynamic, UnsqueezeDynamic
from graphwright.ops.shape import Flatten, Range, Tile
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.nodes import check_nodes, model_of
from tests.support.routes import check_onnx, onnx_counts, written_onnx
from tests.support.runtimes import run_onnxruntime

X = floats(2, 3, 4)
shapes = st.lists(st.integers(0, 3), max_size=4)


@pytest.mark.parametrize(
    ("nodes", "inputs"),
    [
        ("y = Reshape(x, to)", {"x": X, "to": ints(0, -1, 2)}),
        ("y = Reshape<allowzero=1>(x, to)", {"x": floats(0, 3, 4), "to": ints(3, 4, 0)}),
        ("y = Flatten<axis=-1>(x)", {"x": X}),
        ("y = Flatten<axis=1>(x)", {"x": floats(0, 3, 2)}),
        ("y = Flatten<axis=0>(x)", {"x": X, "opset": 7}),
        ("y = Size(x)", {"x": X}),
        ("y = Shape<start=-2, end=9>(x)", {"x": X}),
        ("y = Squeeze(x, axes)", {"x": floats(1, 3, 1, 1), "axes": ints(-1, 0)}),
        ("y = Unsqueeze(x, axes)", {"x": X, "axes": ints(4, -4)}),
        ("y = Unsqueeze<axes=[0, 2]>(x)", {"x": X, "opset": 9}),
        ("y = Expand(x, to)", {"x": floats(3, 1), "to": ints(2, 1, 4)}),
        ("y = Tile(x, times)", {"x": floats(2, 3, 4, 5), "times": ints(3, 2, 4, 2)}),
        ("y = Tile(x, times)", {"x": X, "times": ints(1, 0, 2)}),
        ("y = ConstantOfShape<value=int32[1] {7}>(to)", {"to": ints(2, 3)}),
        ("y = Range(start, stop, by)", {"start": 10, "stop": -3, "by": -4}),
        ("y = Range(start, stop, by)", {"start": 5, "stop": 1, "by": 2}),
        ("y = Range(a, b, c)", {"a": np.float32(0.5), "b": np.float32(2), "c": np.float32(0.4)}),
    ],
)
def test_onnx_op(nodes, inputs):
    check_nodes(nodes, **inputs)


def test_squeeze_without_axes_follows_the_sizes():
    model = onnx_model("(float[n, 1, m] x) => (float[] y) { y = Squeeze(x) }")
    # OpenVINO's CPU plugin refuses an unknown rank.
    check_onnx(model, {"x": floats(1, 1, 3)}, {"x": floats(2, 1, 3)}, skip=["ir"])


def test_constant_fill():
    fill = "ConstantFill<input_as_shape=1, extra_shape=[2], value=1.5>"
    model = onnx_model(f"(int64[1] x) => (float[?, 2] y) {{ y = {fill}(x) }}", 7)
    y = graphwright.evaluate(graphwright.load(model), {"x": ints(3)})["y"]
    np.testing.assert_array_equal(y, np.full((3, 2), 1.5, np.float32), strict=True)


@pytest.mark.parametrize(
    ("nodes", "settings"),
    [
        ("y = Flatten<axis=2>(x)", {}),
        ("y = Size(x)", {}),
        ("y = Shape<start=1>(x)", {}),
        ("y = Unsqueeze(x, s)", {"s": ints(1)}),
        ("y = Pad(x, s)", {"s": ints(0, 1, 0, 1, 0, 1)}),
        ("y = Slice(x, s, s, s, s)", {"s": ints(1)}),
        ("y, z = Split<num_outputs=2, axis=1>(x)", {}),
        ("y = RandomNormalLike(x)", {}),
    ],
)
def test_one_onnx_node_stays_one(tmp_path, nodes, settings):
    feeds = {"x": X, **settings}
    outputs = run_onnxruntime(model_of(nodes, feeds), feeds)
    model = model_of(nodes, feeds, outputs, dynamic=["x"])
    assert onnx_counts(written_onnx(model, tmp_path / "out.onnx")) == onnx_counts(model)


@pytest.mark.parametrize(
    ("build", "x"),
    [
        (lambda x: ov.shape_of(x, "i32"), X),
        (lambda x: ov.reshape(x, [0, -1], True), X),
        (lambda x: ov.reshape(x, [0, -1, 2], True), floats(0, 3, 4)),
        (lambda x: ov.reshape(x, [0, -1], True), floats(2, 3, 0)),
        (lambda x: ov.squeeze(x, [0, -1]), floats(1, 3, 1)),
        (lambda x: ov.unsqueeze(x, [-1, 1]), X),
        (lambda x: ov.transpose(x, ints()), X),
        (lambda x: ov.broadcast(x, [2, 3, 4]), floats(3, 1)),
        (lambda x: ov.broadcast(x, [3, 1, 4], broadcast_spec="BIDIRECTIONAL"), floats(2, 1)),
        (lambda x: ov.broadcast(x, [2, 5, 3], [0, 2], "EXPLICIT"), floats(2, 3)),
        (lambda x: ov.tile(x, [2]), X),
        (lambda x: ov.tile(x, [2, 1, 3]), floats(2)),
        (lambda x: ov.range(x, ov.constant(7.0), ov.constant(2), "i32"), np.float32(1)),
        (lambda x: ov1.range(x, np.int32(9), np.int32(3)), np.int32(1)),
    ],
)
def test_ir_layer(build, x):
    check_ir(build, x)


def test_range_refuses_to_be_endless():
    bounds = {"one": np.float32(1), "end": np.float32(np.inf)}
    with pytest.raises(InvalidModel, match="no end"):
        graphwright.load(model_of("y = Range(one, end, one)", {}, constants=bounds))


def test_flatten_refuses_an_axis_out_of_range():
    with pytest.raises(InvalidModel, match="axis 4"):
        graphwright.load(model_of("y = Flatten<axis=4>(x)", {"x": X}, {"y": X}))


@given(shapes, st.data())
def test_inference_of_reshaping(shape, data):
    x = floats(*shape)
    axis = data.draw(st.integers(-len(shape), len(shape)))
    repeats = ints(*(data.draw(st.integers(0, 2)) for _ in shape))
    (flat,) = check_inference(lambda b, x: b(Flatten(axis), x), x)
    assert flat.shape == (np.prod(shape[:axis]), np.prod(shape[axis:]))
    check_inference(lambda b, x: b(Tile(), x, b.constant(repeats)), x)
    check_inference(
        lambda b, x: b.reshape(x, [0] * len(shape[:axis]) + [*shape[axis:]], special_zero=True), x
    )
    check_inference(lambda b, x: b.reshape(x, [-1]), x)


@given(shapes, st.data())
def test_axes_that_arrive_late(shape, data):
    rank = len(shape) + 2
    axes = data.draw(st.permutations(range(rank)))[:2]
    x, axes = floats(*shape), ints(axes[0], axes[1] - rank)

    def there_and_back(b, x, axes):
        wider = UnsqueezeDynamic().decompose(b, x, axes)
        return wider, SqueezeDynamic().decompose(b, wider, axes)

    wider, back = check_inference(there_and_back, x, axes, dynamic=[])
    assert (wider.shape, back.shape) == (np.expand_dims(x, tuple(axes)).shape, x.shape)


@given(st.integers(-9, 9), st.integers(-9, 9), st.integers(-4, 4).filter(bool), st.booleans())
def test_inference_of_range(start, stop, step, is_float):
    start, stop, step = np.float32([start, stop, step]) / 4 if is_float else ints(start, stop, step)
    (y,) = check_inference(lambda b, x: b(Range(), b.constant(start), x, b.constant(step)), stop)
    np.testing.assert_array_equal(y, np.arange(start, stop, step))
