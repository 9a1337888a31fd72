import numpy as np
import openvino.opset1 as ov1
import openvino.opset16 as ov
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import graphwright
from graphwright.ops.pooling import AveragePool, LpPool, MaxPool
from tests.support.facts import check_inference
from tests.support.ir import check_ir, save_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, needs_opset
from tests.support.windows import image_model, images, windows

GEOMETRIES = [
    (2, "kernel_shape=[3,2], strides=[2,1], pads=[1,0,2,1]"),
    (2, "kernel_shape=[3,3], strides=[3,3], pads=[1,1,1,1], ceil_mode=1"),
    (2, "kernel_shape=[2,3], strides=[3,2], dilations=[2,2], pads=[0,1,1,0], ceil_mode=1"),
    (1, 'kernel_shape=[4], strides=[3], auto_pad="SAME_LOWER"'),
    (3, 'kernel_shape=[2,3,2], strides=[2,2,1], auto_pad="SAME_UPPER"'),
]


@pytest.mark.parametrize(("rank", "geometry"), GEOMETRIES)
@pytest.mark.parametrize(
    "pool", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad=1,", "LpPool<p=3,"]
)
@needs_opset(21)
def test_pools(pool, rank, geometry):
    check_onnx(image_model(f"{pool}{geometry}>(x)", rank), *images(rank))


@pytest.mark.parametrize("opset", [11, 19, 22])
def test_the_last_window_is_dropped_at_a_known_size(opset):
    geometry = GEOMETRIES[1][1]
    text = f"""(float[1,2,8,9] x) => (float[?,?,?,?] y, float[?,?,?,?] z) {{
        y = MaxPool<{geometry}>(x)
        z = AveragePool<{geometry}, count_include_pad=1>(x)
    }}"""
    check_onnx(onnx_model(text, opset), {"x": floats(1, 2, 8, 9)})


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize(
    "geometry", [GEOMETRIES[2][1], 'kernel_shape=[3,4], strides=[2,3], auto_pad="SAME_UPPER"']
)
def test_indices_of_the_first_maximum(order, geometry):
    text = f"""(float[n,4,h,w] x) => (float[?,?,?,?] y, int64[?,?,?,?] at) {{
        y, at = MaxPool<{geometry}, storage_order={order}>(x)
    }}"""
    check_onnx(onnx_model(text), *({"x": np.round(feeds["x"])} for feeds in images(2)))


@pytest.mark.parametrize("pool", ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool<p=3>"])
def test_global_pools(pool):
    check_onnx(image_model(f"{pool}(x)", 2), *images(2))


def test_max_unpool():
    text = """(float[n,4,h,w] x) => (float[?,?,?,?] y, float[?,?,?,?] z) {
        pooled, at = MaxPool<kernel_shape=[2,3], strides=[2,2]>(x)
        shape = Shape(x)
        y = MaxUnpool<kernel_shape=[2,3], strides=[2,2]>(pooled, at, shape)
        z = MaxUnpool<kernel_shape=[2,3], strides=[2,2]>(pooled, at)
    }"""
    check_onnx(onnx_model(text), {"x": floats(2, 4, 6, 7)}, {"x": floats(1, 4, 2, 3)})


@pytest.mark.parametrize("rounding", ["floor", "ceil", "ceil_torch"])
@pytest.mark.parametrize("auto_pad", ["explicit", "valid", "same_upper"])
def test_ir_pools(rounding, auto_pad):
    window = {"strides": [2, 3], "pads_begin": [1, 0], "pads_end": [1, 1], "kernel_shape": [3, 4]}
    window |= {"rounding_type": rounding, "auto_pad": auto_pad}

    def build(x):
        return [
            ov.max_pool(x, dilations=[1, 1], axis=2, index_element_type="i32", **window),
            ov.avg_pool(x, exclude_pad=True, dilations=[1, 1], **window),
            ov.avg_pool(x, exclude_pad=False, dilations=[1, 1], **window),
        ]

    # On unknown sizes, OpenVINO itself gets automatic padding wrong where it finds indices.
    check_ir(build, floats(2, 3, 8, 10), dynamic=() if auto_pad == "same_upper" else None)


def test_ir_ceil_keeps_a_window_that_starts_in_the_padding():
    check_ir(lambda x: ov1.avg_pool(x, [3], [1], [1], [3], False, "ceil"), floats(1, 2, 8))


def strided_pool(x):
    """Its last window is all padding, so the ReLU hides which low number that gives."""
    return ov1.relu(ov1.max_pool(x, [4, 3], [0, 0], [0, 0], [2, 3], "ceil", "same_upper"))


def test_ir_ceil_adds_a_window_to_automatic_padding_if_the_stride_is_above_the_kernel():
    check_ir(strided_pool, floats(1, 2, 8, 7), dynamic=())


def test_ir_ceil_with_such_a_stride_needs_the_sizes(tmp_path):
    source = save_ir(tmp_path / "m.xml", strided_pool, floats(1, 2, 8, 7), dynamic=[0])
    with pytest.raises(graphwright.GraphwrightError, match="padding depends on sizes"):
        graphwright.convert(source, tmp_path / "m.onnx")


@pytest.mark.parametrize("sizes", [(3, 4), (1, 9)])
def test_ir_adaptive_pools(sizes):
    def build(x):
        return [ov.adaptive_avg_pool(x, ints(*sizes)), ov.adaptive_max_pool(x, ints(*sizes), "i32")]

    check_ir(build, np.round(floats(2, 3, 8, 7)))


@given(windows(), st.sampled_from(["floor", "ceil", "ceil_all"]), st.booleans())
def test_inference(geometry, rounding, count_pads):
    window, kernel, sizes = geometry
    mean = AveragePool(kernel, window, rounding, count_pads)
    assume(min(mean.floor_window.output_sizes(sizes, kernel)) >= 0)

    def build(b, x):
        largest = b.node(MaxPool(kernel, window, rounding, "row_major"), x).outputs
        return [*largest, b(mean, x), b(LpPool(kernel, window, rounding), x)]

    x = floats(1, 2, *sizes)
    largest, at, *_ = check_inference(build, x)
    np.testing.assert_array_equal(largest[at >= 0], x.ravel()[at[at >= 0]])


@given(windows(), st.sampled_from(["floor", "ceil", "ceil_all"]), st.booleans())
def test_padding_first_gives_the_same_mean(geometry, rounding, count_pads):
    window, kernel, sizes = geometry
    op = AveragePool(kernel, window, rounding, count_pads)
    assume(min(*sizes, *op.floor_window.output_sizes(sizes, kernel)) >= 1)
    x = floats(1, 2, *sizes)
    (mean,) = check_inference(op.on_padded_input, x, dynamic=())
    np.testing.assert_allclose(mean, op.evaluate(x), atol=1e-5)
