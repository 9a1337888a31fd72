"""Reductions."""

import numpy as np
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

from graphwright.ops.reductions import REDUCTIONS, ReduceOver
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes, onnx_counts, written_onnx
from tests.support.sketches import assert_stays_whole, side_by_side


def positive(*shape):
    return np.abs(floats(*shape)) + 0.5


@pytest.mark.parametrize("form", ["<axes=[0, -1]>(x)", "<keepdims=0>(x)"])
def test_axes_as_an_attribute(form):
    feeds = [{"x": positive(*shape)} for shape in [(2, 3, 4), (1, 1, 2)]]
    check_onnx(side_by_side([name + form for name in REDUCTIONS], feeds[0], 11), *feeds)


@pytest.mark.parametrize("keep_dims", [0, 1])
def test_axes_that_arrive_at_run_time(keep_dims):
    feeds = [{"x": positive(2, 3, 4), "axes": ints(*axes)} for axes in [(0, 1), (-1, 0), (2, 1)]]
    calls = [f"{name}<keepdims={keep_dims}>(x, axes)" for name in REDUCTIONS]
    model = side_by_side(calls, feeds[0], static=["axes"])
    check_onnx(model, *feeds)
    assert_stays_whole(model)


def test_any_number_of_axes_at_run_time():
    feeds = [{"x": floats(2, 3), "axes": ints(*axes)} for axes in [(), (1,), (1, 0)]]
    calls = ["ReduceSum(x, axes)", "ReduceSum<noop_with_empty_axes=1>(x, axes)"]
    check_onnx(side_by_side(calls, feeds[0]), *feeds)


def test_without_axes_each_element_is_reduced_alone():
    x = np.float32([-2, 3])
    calls = [f"Reduce{name}<noop_with_empty_axes=1>(x)" for name in ("Max", "L2", "SumSquare")]
    wanted = {"y0": x, "y1": np.abs(x), "y2": x * x}
    check_routes(side_by_side(calls, {"x": x}), [({"x": x}, wanted)])


def test_empty_sets():
    feeds = {"x": floats(2, 0)}
    calls = [f"{name}(x, axes)" for name in REDUCTIONS if name != "ReduceMean"]
    check_onnx(side_by_side(calls, feeds, axes=ints(1)), feeds)


def test_the_maximum_of_a_masked_row_is_infinite():
    model = onnx_model(
        """(float[2, 2] x, bool[2, 2] keep) => (float[2, 1] y) {
            masked = Where(keep, x, fill)  y = ReduceMax<axes=[1]>(masked) }""",
        13,
        fill=np.float32(-np.inf),
    )
    feeds = {"x": np.float32([[1, 2], [3, 4]]), "keep": np.array([[True, False], [False, False]])}
    check_routes(model, [(feeds, {"y": np.float32([[1], [-np.inf]])})])


def test_log_sum_exp_does_not_overflow():
    feeds = {"x": np.float32([[1000, 1000], [-1000, -1001]])}
    check_onnx(side_by_side(["ReduceLogSumExp(x, axes)"], feeds, axes=ints(1)), feeds)


def test_integers_and_booleans():
    feeds = {"i": np.int32([[-7, 2, 1], [3, 4, 1]]), "b": np.array([[True, False], [True, True]])}
    calls = [f"Reduce{name}(i, axes)" for name in ("Sum", "Mean", "Prod", "Min", "L1", "L2")]
    calls += ["ReduceMax(b, axes)", "ReduceMin(b, axes)"]
    check_onnx(side_by_side(calls, feeds, axes=ints(1)), feeds)


@pytest.mark.parametrize("name", ["Sum", "Mean", "Prod", "Max", "Min"])
def test_arithmetic_after_a_reduction_of_integers(name):
    text = (
        f"(int32[n, 4, 5] x) => (int32[n, 1, 5] y) {{ r = Reduce{name}(x, axes)  y = Add(r, k) }}"
    )
    model = onnx_model(text, axes=ints(1), k=np.int32(3))
    check_onnx(model, {"x": (floats(3, 4, 5) * 4).astype(np.int32)})


def test_ir_layers():
    def build(x):
        names = "sum", "prod", "mean", "max", "min", "l1", "l2"
        signs = ov.less(x, np.float32(1))
        return [
            *(getattr(ov, f"reduce_{name}")(x, ints(-1, 0), True) for name in names),
            ov.reduce_logical_and(signs, 1),
            ov.reduce_logical_or(signs, 1),
        ]

    check_ir(build, floats(2, 3, 4))


@given(st.sampled_from(list(REDUCTIONS.values())), array_shapes(min_side=0, max_side=3), st.data())
def test_inference_and_run_time_axes_agree(kind, shape, data):
    axes = data.draw(st.lists(st.integers(-len(shape), -1), unique=True))
    keep_dims, x = data.draw(st.booleans()), positive(*shape)
    (fixed,) = check_inference(lambda b, x: b(kind(tuple(axes), keep_dims), x), x)
    op = ReduceOver(kind, keep_dims)

    def both_ways(b, x, axes):
        return b(op, x, axes), op.decompose(b, x, axes)

    for late in check_inference(both_ways, x, ints(*axes), dynamic=()):
        np.testing.assert_allclose(late, fixed, 1e-5, strict=True)


@pytest.mark.parametrize("name", ["GlobalAveragePool", "GlobalMaxPool"])
def test_a_global_pool_is_written_back_as_one(name, tmp_path):
    model = onnx_model(f"(float[n, 3, 4, 4] x) => (float[n, 3, 1, 1] y) {{ y = {name}(x) }}")
    assert onnx_counts(written_onnx(model, tmp_path / "m.onnx")) == {name: 1}
