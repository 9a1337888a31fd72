"""NonMaxSuppression and ROI pooling."""

from __future__ import annotations

from typing import Literal

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.nms import NonMaxSuppression
from graphwright.ops.roi import RoiAlign, RoiPool

_MODES: dict[str, Literal["avg", "max_term"]] = {"avg": "avg", "max": "max_term"}
_ALIGNMENTS: dict[str, Literal["asymmetric", "half_pixel_for_nn"]] = {
    "half_pixel": "half_pixel_for_nn",
    "output_half_pixel": "asymmetric",
}


@reads("NonMaxSuppression")
def non_max_suppression(
    b: Builder,
    node: OnnxNode,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor | None = None,
    overlap: Tensor | None = None,
    threshold: Tensor | None = None,
) -> Tensor:
    op = NonMaxSuppression(centered=node.flag("center_point_box"))
    limit, overlap = limit or b.constant(0), overlap or b.constant(0, DType.f32)
    return b(op, boxes, scores, limit, overlap, threshold)


@reads("RoiAlign")
def roi_align(b: Builder, node: OnnxNode, x: Tensor, regions: Tensor, images: Tensor) -> Tensor:
    usual = "half_pixel" if node.opset >= 16 else "output_half_pixel"
    op = RoiAlign(
        size=(node.int("output_height", 1), node.int("output_width", 1)),
        scale=node.float("spatial_scale", 1.0),
        samples=node.int("sampling_ratio", 0),
        mode=node.choice("mode", "avg", _MODES),
        alignment=node.choice("coordinate_transformation_mode", usual, _ALIGNMENTS),
    )
    return b(op, x, regions, images)


@reads("MaxRoiPool")
def max_roi_pool(b: Builder, node: OnnxNode, x: Tensor, regions: Tensor) -> Tensor:
    return b(RoiPool(node.ints("pooled_shape"), node.float("spatial_scale", 1.0)), x, regions)
