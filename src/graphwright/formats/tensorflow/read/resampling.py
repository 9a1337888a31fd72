"""Bicubic and area resizing, and ScaleAndTranslate."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.support import resampling


@reads("ResizeBicubic")
def bicubic(b: Builder, node: TfNode, x: Tensor, size: Tensor) -> Tensor:
    corners, centres = node.flag("align_corners"), node.flag("half_pixel_centers")
    return resampling.resize_bicubic(b, x, size, align_corners=corners, is_centred=centres)


@reads("ResizeArea")
def area(b: Builder, node: TfNode, x: Tensor, size: Tensor) -> Tensor:
    return resampling.resize_area(b, x, size, align_corners=node.flag("align_corners"))


@reads("ScaleAndTranslate")
def scale_and_translate(
    b: Builder, node: TfNode, x: Tensor, size: Tensor, scales: Tensor, shifts: Tensor
) -> Tensor:
    kernel = node.choice("kernel_type", "lanczos3", resampling.KERNELS)
    antialias = node.flag("antialias", True)
    return resampling.scale_and_translate(b, x, size, scales, shifts, kernel, antialias=antialias)
