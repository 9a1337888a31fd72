"""Resizing images."""

from __future__ import annotations

from graphwright.formats.tensorflow.layout import Layout
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.resize import Coordinates, Resize

_IMAGE = Layout()


def _coordinates(node: TfNode) -> Coordinates:
    corners, centres = node.flag("align_corners"), node.flag("half_pixel_centers")
    return "half_pixel" if centres else "align_corners" if corners else "asymmetric"


def _resized(b: Builder, op: Resize, x: Tensor, size: Tensor) -> Tensor:
    return _IMAGE.leave(b, b(op, _IMAGE.enter(b, x), b.vector(size)))


@reads("ResizeBilinear")
def bilinear(b: Builder, node: TfNode, x: Tensor, size: Tensor) -> Tensor:
    op = Resize((2, 3), "sizes", "linear", _coordinates(node))
    return _resized(b, op, b.cast(x, DType.f32), size)


@reads("ResizeNearestNeighbor")
def nearest(b: Builder, node: TfNode, x: Tensor, size: Tensor) -> Tensor:
    """The floor of a pixel's centre is the nearest pixel, with ties going up."""
    op = Resize((2, 3), "sizes", "nearest", _coordinates(node), "round_prefer_ceil")
    return _resized(
        b, op.replace(nearest="floor") if op.coordinates == "asymmetric" else op, x, size
    )
