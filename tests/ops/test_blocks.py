import numpy as np
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright.ops.blocks import BatchToSpace, DepthToSpace, SpaceToBatch, SpaceToDepth
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx, check_routes, needs_opset
from tests.support.windows import image_model, images


@pytest.mark.parametrize(
    "op",
    [
        "DepthToSpace<blocksize=2>",
        'DepthToSpace<blocksize=2, mode="CRD">',
        "SpaceToDepth<blocksize=3>",
    ],
)
def test_depth_blocks(op):
    check_onnx(image_model(f"{op}(x)", 2), {"x": floats(2, 4, 3, 6)}, {"x": floats(1, 4, 9, 3)})


def test_center_crop_pad():
    model = image_model("CenterCropPad<axes=[-1,2]>(x, sizes)", 2, sizes=ints(6, 9))
    check_onnx(model, *images(2))


@pytest.mark.parametrize("source", ["initialiser", "input"])
@needs_opset(18)
def test_col2im(source):
    shapes = {"sizes": ints(5, 6), "kernel": ints(2, 3)}
    inputs, weights = (shapes, {}) if source == "input" else ({}, shapes)
    declared = "".join(f", int64[2] {name}" for name in inputs)
    text = f"""(float[n,12,12] x{declared}) => (float[?,?,?,?] y) {{
        y = Col2Im<strides=[1,2], pads=[1,0,0,1], dilations=[2,1]>(x, sizes, kernel)
    }}"""
    check_onnx(onnx_model(text, **weights), {"x": floats(2, 12, 12), **inputs})


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("Crop<border=[1,2,3,0]>(x)", lambda x: x[..., 2:, 1:-3]),
        ("Crop<border=[1,2,0,0], scale=[3,4]>(x)", lambda x: x[..., 2:5, 1:5]),
        (
            "ImageScaler<scale=0.5, bias=[0.0,1.0,2.0,3.0]>(x)",
            lambda x: x / 2 + np.arange(4, dtype=np.float32)[:, None, None],
        ),
    ],
)
def test_retired_ops(node, expected):
    runs = [(feeds, {"y": expected(feeds["x"])}) for feeds in images(2)]
    check_routes(image_model(node, 2, 8), runs)


def test_ir_layers():
    def build(x):
        blocks, before, after = ints(1, 1, 2, 3), ints(0, 0, 1, 2), ints(0, 0, 1, 1)
        return [
            ov.space_to_batch(x, blocks, before, after),
            ov.batch_to_space(x, blocks, before, after),
            ov.shuffle_channels(x, -1, 2),
            ov.space_to_depth(x, "depth_first", 2),
            ov.depth_to_space(x, "blocks_first", 2),
        ]

    check_ir(build, floats(6, 8, 4, 6))


@pytest.mark.parametrize("batch", [(), (2,)])
def test_ir_col2im(batch):
    check_ir(lambda x: ov.col2im(x, ints(4, 5), ints(2, 2), pads_end=[1, 0]), floats(*batch, 8, 16))


@given(st.lists(st.integers(0, 2), min_size=3, max_size=5), st.integers(1, 3), st.booleans())
def test_blocks_move_there_and_back(shape, block, depth_first):
    x = floats(*shape[:2], *np.multiply(shape[2:], block).tolist())
    blocks = (1, 1, *[block] * (x.ndim - 2))

    def build(b, x):
        margins = [b.vector([size if size > 1 else 0 for size in blocks])] * 2
        return [
            b(DepthToSpace(block, depth_first), b(SpaceToDepth(block, depth_first), x)),
            b(BatchToSpace(blocks), b(SpaceToBatch(blocks), x, *margins), *margins),
        ]

    for y in check_inference(build, x):
        np.testing.assert_array_equal(y, x)
