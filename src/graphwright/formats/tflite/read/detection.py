"""Non-maximum suppression (NMS). Results have a fixed number of rows, and unused ones are zeros."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import Exp
from graphwright.ops.nms import NonMaxSuppression
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.sorting import TopK
from graphwright.ops.support.soft_nms import suppress_in_loop

_ROW_LIMIT = 1 << 20


def _filled(b: Builder, x: Tensor, rows: Size) -> Tensor:
    rest = [0] * (x.rank - 1)
    padded = b.pad(x, [0, *rest], [b.sub(b.vector([rows]), b.sizes(x, 0, 1)), *rest])
    return b.reshape(padded, [rows, b.sizes(x, 1)])


@reads("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def non_max_suppression(
    b: Builder,
    node: LiteNode,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    overlap: Tensor,
    floor: Tensor,
    sigma: Tensor | None = None,
) -> Sequence[Tensor]:
    """Unlike in TensorFlow, an IoU that reaches the threshold suppresses a box, in Soft-NMS too."""
    op = NonMaxSuppression(inclusive=True)
    batch = b.unsqueeze(boxes, 0), b.unsqueeze(scores, 0, 1)
    if sigma is None or sigma.fact.scalar == 0:
        chosen = b.gather(b(op, *batch, limit, overlap, floor), 2, 1)
        best = b.gather(scores, chosen)
    else:
        rows, best = suppress_in_loop(b, op, *batch, limit, overlap, floor, sigma)
        chosen = b.gather(rows, 2, 1)
    outputs = [chosen, best] if sigma else [chosen]
    return *(_filled(b, y, limit) for y in outputs), b.size(chosen, 0)


@reads("TFLite_Detection_PostProcess")
def detection_postprocess(
    b: Builder, node: LiteNode, encodings: Tensor, chances: Tensor, anchors: Tensor
) -> Sequence[Tensor]:
    """The boxes, classes, scores and number of detections in one image."""
    most, per_box = node.int("max_detections"), node.int("max_classes_per_detection")
    classes, per_class = node.int("num_classes"), node.int("detections_per_class", 100)
    if min(most, per_box, classes) < 1 or most * per_box > _ROW_LIMIT:
        raise InvalidModel(f"it asks for {most} boxes with {per_box} of {classes} classes each")
    boxes = _decoded(b, node, b.squeeze(encodings, 0), anchors)
    scores = b.slice(b.squeeze(chances, 0), 1, -classes, None)  # without the background
    overlap = b.constant(node.float("nms_iou_threshold"), DType.f32)
    floor = b.constant(_just_below(node.float("nms_score_threshold")), DType.f32)

    def survivors(by_class: Tensor, limit: int) -> Sequence[Tensor]:
        batch = b.unsqueeze(boxes, 0), b.unsqueeze(by_class, 0)
        rows, scored = b.node(
            NonMaxSuppression(), *batch, b.constant(limit), overlap, floor
        ).outputs
        return b.gather(rows, 2, 1), b.gather(rows, 1, 1), b.gather(scored, 2, 1)

    if node.flag("use_regular_nms"):
        chosen, labels, best = survivors(b.transpose(scores, (1, 0)), min(per_class, most))
        count = b.minimum(b.size(chosen, 0), most)
        order = b.node(TopK(0), b.pad(best, [0], [most], -inf), b.vector([most])).outputs[1]
        found = [b.gather(boxes, chosen), b.cast(labels, DType.f32), best]
        found = [b.gather(b.pad(y, [0] * y.rank, [most, 0][: y.rank]), order) for y in found]
        found = [_filled(b, y, most * per_box) for y in found]
    else:
        chosen = survivors(b.unsqueeze(b.reduce(ReduceMax, scores, [1]), 0), most)[0]
        count, kept = b.size(chosen, 0), min(per_box, classes)
        top = b.node(TopK(1), _filled(b, b.gather(scores, chosen), most), b.vector([kept]))
        best, labels = top.outputs
        is_used = b.unsqueeze(b.less(b.range(0, most), count), 1)
        corners = b.unsqueeze(_filled(b, b.gather(boxes, chosen), most), 1)
        found = [
            b.expand(corners, [1, kept, 1]),
            b.select(is_used, b.cast(labels, DType.f32), 0),
            best,
        ]
        found = [b.pad(y, [0] * y.rank, [0, per_box - kept, 0][: y.rank]) for y in found]
        found = [b.reshape(y, [most * per_box, b.sizes(y, 2)]) for y in found]
    return [b.unsqueeze(y, 0) for y in (*found, b.cast(count, DType.f32))]


def _decoded(b: Builder, node: LiteNode, encodings: Tensor, anchors: Tensor) -> Tensor:
    """Anchors and encodings are (y, x, height, width). Further columns are keypoints."""
    scales = b.constant([node.float(f"{axis}_scale") for axis in "yxhw"], DType.f32)
    shifts, growths = b.split(b.div(b.slice(encodings, 1, 0, 4), scales), 1, 2)
    centres, sides = b.split(anchors, 1, 2)
    centres = b.add(b.mul(shifts, sides), centres)
    reach = b.mul(b(Exp(), growths), b.mul(sides, 0.5))
    return b.concat([b.sub(centres, reach), b.add(centres, reach)], 1)


def _just_below(threshold: float) -> float:
    """A score may equal TFLite's threshold, but not the core op's. Runtimes flush denormals."""
    below = np.nextafter(np.float32(threshold), np.float32(-inf))
    return float(below if threshold else -np.finfo(np.float32).tiny)
