"""Bilinear and nearest-neighbour resizing, and CropAndResize."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.resize import Coordinates
from graphwright.ops.support.channels_last import NHWC
from graphwright.ops.support.image_resize import resize_bilinear, resize_nearest


def _coordinates(node: TfNode) -> Coordinates:
    corners, centres = node.flag("align_corners"), node.flag("half_pixel_centers")
    return "half_pixel" if centres else "align_corners" if corners else "asymmetric"


@reads("ResizeBilinear")
def bilinear(b: Builder, node: TfNode, x: Tensor, size: Tensor) -> Tensor:
    return resize_bilinear(b, x, size, _coordinates(node))


@reads("ResizeNearestNeighbor")
def nearest(b: Builder, node: TfNode, x: Tensor, size: Tensor) -> Tensor:
    return resize_nearest(b, x, size, _coordinates(node))


@reads("CropAndResize")
def crop_and_resize(
    b: Builder, node: TfNode, x: Tensor, boxes: Tensor, images: Tensor, size: Tensor
) -> Tensor:
    from graphwright.ops.tensorflow.crop_and_resize import CropAndResize

    is_nearest = node.choice("method", "bilinear", {"bilinear": False, "nearest": True})
    op = CropAndResize(
        "nearest" if is_nearest else "bilinear", node.float("extrapolation_value", 0.0)
    )
    pixels = NHWC.enter(b, b.cast(x, DType.f32))
    return NHWC.leave(b, b(op, pixels, boxes, images, b.vector(size)))
