"""torchvision's ops. A region is a row of (image, x1, y1, x2, y2)."""

from __future__ import annotations

import numpy as np

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And, Ceiling, Floor, LessEqual
from graphwright.ops.math import RoundAway
from graphwright.ops.nms import NonMaxSuppression
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.roi import RoiAlign, RoiPool
from graphwright.ops.sampling import DeformConv
from graphwright.ops.support.roi_sampling import bin_means
from graphwright.ops.support.windows import Window


@reads("torchvision::nms")
def nms(b: Builder, node: TorchNode, dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """A box whose corners are swapped overlaps nothing, so it becomes an empty one."""
    first, second = b.split(b.cast(dets, DType.f32), 1, 2)
    boxes = b.unsqueeze(b.concat([first, b.maximum(first, second)], 1), 0)
    scores, overlap = b.cast(scores, DType.f32), b.constant(_rounded_down(iou_threshold))
    kept = b.node(NonMaxSuppression(), boxes, b.unsqueeze(scores, 0, 1), b.size(dets, 0), overlap)
    return b.gather(kept.outputs[0], 2, 1)


def _rounded_down(threshold: float) -> np.float32:
    """torchvision compares an f32 overlap with an f64 threshold, and so 3 / 5 is above 0.6."""
    nearest = np.float32(threshold)
    return np.nextafter(nearest, np.float32(-np.inf)) if float(nearest) > threshold else nearest


@reads("torchvision::roi_align")
def roi_align(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
    aligned: bool,
) -> Tensor:
    op = RoiAlign((pooled_height, pooled_width), spatial_scale, max(sampling_ratio, 0))
    op = op.replace(alignment="half_pixel_for_nn") if aligned else op
    return b(op, x, b.slice(rois, 1, 1, None), b.cast(b.gather(rois, 0, 1), DType.i64))


@reads("torchvision::roi_pool")
def roi_pool(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
) -> Tensor:
    return b(RoiPool((pooled_height, pooled_width), spatial_scale), x, rois)


@reads("torchvision::ps_roi_align")
def position_sensitive_align(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int,
) -> Tensor:
    """Every bin of every channel, of which each channel keeps its own."""
    size, bins = (pooled_height, pooled_width), pooled_height * pooled_width
    every = roi_align(b, node, x, rois, spatial_scale, *size, sampling_ratio, aligned=True)
    maps = b.vector([b.size(rois, 0), b.div(b.size(x, 1), bins)])
    own = b.slice(b.reshape(every, [maps, bins * bins]), 2, None, None, bins + 1)
    return b.reshape(own, [maps, *size])


@reads("torchvision::ps_roi_pool")
def position_sensitive_pool(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
) -> Tensor:
    images, boxes = b.split(rois, 1, [1, 4])
    corners = b.split(b(RoundAway(), b.mul(boxes, spatial_scale)), 1, 4)

    def shares(side: int, bins: int) -> Tensor:
        """Each pixel's weight in each bin. torchvision leaves out the last row and column."""
        start, size = corners[1 - side], b.size(x, 2 + side)
        step = b.div(b.maximum(b.sub(corners[3 - side], start), 1), bins)
        edges = b.unsqueeze(b.mul(b.constant([*range(bins + 1)], x.dtype), step), 2)
        first, last = b(Floor(), b.slice(edges, 1, 0, -1)), b(Ceiling(), b.slice(edges, 1, 1, None))
        pixels = b.range(0, size)
        offsets = b.unsqueeze(b.sub(b.cast(pixels, x.dtype), start), 1)
        inside = b(And(), b(LessEqual(), first, offsets), b.less(offsets, last))
        inside = b.cast(b(And(), inside, b.less(pixels, b.sub(size, 1))), x.dtype)
        return b.div(inside, b.maximum(b.reduce(ReduceSum, inside, [2], keep_dims=True), 1))

    is_own = b.equal(b.cast(images, DType.i64), b.range(0, b.size(x, 0)))
    return bin_means(b, x, is_own, shares(0, pooled_height), shares(1, pooled_width))


@reads("torchvision::deform_conv2d")
def deformable_convolution(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor,
    bias: Tensor,
    stride_h: int,
    stride_w: int,
    pad_h: int,
    pad_w: int,
    dilation_h: int,
    dilation_w: int,
    groups: int,
    offset_groups: int,
    use_mask: bool,
) -> Tensor:
    pads = pad_h, pad_w
    window = Window.of(2, (stride_h, stride_w), (dilation_h, dilation_w), pads, pads)
    op = DeformConv(window, groups, offset_groups)
    return b(op, x, weight, offset, bias, mask if use_mask else None)
