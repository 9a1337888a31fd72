import numpy as np
import openvino.opset15 as ov
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphwright.ops.sampling import AffineGrid, GridSample
from tests.support.facts import check_inference
from tests.support.ir import check_ir
from tests.support.models import floats, ints, onnx_model
from tests.support.routes import check_onnx


@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(
    ("rank", "mode"), [(2, "nearest"), (2, "linear"), (2, "cubic"), (3, "linear")]
)
def test_grid_sample(rank, mode, outside):
    unknown = ",".join("?" * rank)
    attributes = f'mode="{mode}", padding_mode="{outside}"'
    text = f"""(float[n,3,{unknown}] x, float[n,{unknown},{rank}] grid)
        => (float[n,3,{unknown}] y, float[n,3,{unknown}] z) {{
        y = GridSample<{attributes}>(x, grid)
        z = GridSample<{attributes}, align_corners=1>(x, grid)
    }}"""
    feeds = {"x": floats(2, 3, *(4, 5, 3)[:rank]), "grid": floats(2, *(6, 3, 2)[:rank], rank) * 1.5}
    check_onnx(onnx_model(text), feeds)


@pytest.mark.parametrize("corners", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 1, 3, 2, 4)])
def test_affine_grid(shape, corners):
    rank = len(shape) - 2
    text = f"""(float[n,{rank},{rank + 1}] theta, int64[{rank + 2}] shape)
        => (float[{",".join("?" * len(shape))}] y) {{
        y = AffineGrid<align_corners={corners}>(theta, shape)
    }}"""
    check_onnx(onnx_model(text), {"theta": floats(2, rank, rank + 1), "shape": ints(*shape)})


def test_deform_conv():
    text = """(float[n,4,h,w] x, float[n,24,a,b] offsets, float[n,12,a,b] mask)
        => (float[?,?,?,?] y) {
        y = DeformConv<group=2, offset_group=2, strides=[2,1], pads=[1,0,1,1], dilations=[1,2]>(
            x, weights, offsets, bias, mask)
    }"""
    feeds = {"x": floats(2, 4, 5, 6), "offsets": floats(2, 24, 3, 5), "mask": floats(2, 12, 3, 5)}
    check_onnx(onnx_model(text, 22, weights=floats(6, 2, 3, 2), bias=floats(6)), feeds)


@pytest.mark.parametrize("fades", [False, True])
def test_ir_deformable_convolution(fades):
    def build(x, offsets):
        window = [1, 1], [1, 0], [0, 1], [1, 1]
        return ov.deformable_convolution(
            x, offsets, floats(3, 2, 2, 2), *window, bilinear_interpolation_pad=fades
        )

    check_ir(build, floats(2, 2, 4, 5), floats(2, 8, 4, 5))


@given(st.integers(0, 2), st.lists(st.integers(1, 4), min_size=1, max_size=3), st.booleans())
def test_the_identity_grid_samples_the_image(batch, sizes, corners):
    x = floats(batch, 2, *sizes)
    identity = np.tile(np.eye(len(sizes), len(sizes) + 1, dtype=np.float32), (batch, 1, 1))

    def build(b, x, theta):
        grid = b(AffineGrid(corners), theta, b.shape_of(x))
        return [b(GridSample(mode, "border", corners), x, grid) for mode in ("nearest", "cubic")]

    for y in check_inference(build, x, identity, dynamic=[0]):
        np.testing.assert_allclose(y, x, atol=1e-4)
