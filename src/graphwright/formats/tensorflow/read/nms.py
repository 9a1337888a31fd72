"""Non-maximum suppression (NMS). The IoU and score comparisons are strict, as in the core op."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Or
from graphwright.ops.indexing import Compress, GatherND, ScatterND
from graphwright.ops.nms import NonMaxSuppression
from graphwright.ops.reductions import ReduceMax, ReduceSum
from graphwright.ops.sorting import TopK
from graphwright.ops.support.vectors import leading


@reads("NonMaxSuppression", *(f"NonMaxSuppressionV{version}" for version in range(2, 6)))
def non_max_suppression(
    b: Builder,
    node: TfNode,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    overlap: Tensor | None = None,
    threshold: Tensor | None = None,
    sigma: Tensor | None = None,
) -> Sequence[Tensor]:
    overlap = overlap or b.constant(node.float("iou_threshold", 0.5), DType.f32)
    softness = None if sigma is None or sigma.fact.scalar == 0 else sigma
    batch = b.unsqueeze(boxes, 0), b.unsqueeze(scores, 0, 1)
    rows, scored = b.node(NonMaxSuppression(), *batch, limit, overlap, threshold, softness).outputs
    chosen = b.cast(b.gather(rows, 2, 1), DType.i32)
    outputs = [chosen]
    if sigma:
        outputs.append(b.gather(scored, 2, 1) if softness else b.gather(scores, chosen))
    count = b.cast(b.size(chosen, 0), DType.i32)
    if node.flag("pad_to_max_output_size"):
        outputs = [b.pad(output, [0], [b.sub(limit, count)]) for output in outputs]
    return [*outputs, count] if node.op_type.endswith(("V4", "V5")) else outputs


@reads("NonMaxSuppressionWithOverlaps")
def with_overlaps(
    b: Builder,
    node: TfNode,
    overlaps: Tensor,
    scores: Tensor,
    limit: Tensor,
    overlap: Tensor,
    threshold: Tensor,
) -> Tensor:
    """Greedy NMS as a Loop. A suppressed box gets the score -inf.

    One such box is appended, so that the first iteration can run even with no boxes.
    """
    scores = b.pad(b.select(b.less(threshold, scores), scores, -inf), [0], [1], -inf)
    overlaps, numbers = b.pad(overlaps, [0, 0], [1, 1]), b.range(0, b.size(scores, 0))

    def step(
        b: Builder, iteration: Tensor, left: Tensor
    ) -> tuple[Tensor, Sequence[Tensor], Sequence[Tensor]]:
        score, best = (b.squeeze(t, 0) for t in b.node(TopK(0), left, b.constant([1])).outputs)
        drops = b(Or(), b.equal(numbers, best), b.less(overlap, b.gather(overlaps, best, 1)))
        left = b.select(drops, -inf, left)
        return b.less(-inf, b.reduce(ReduceMax, left, [0])), [left], [best, score]

    _, chosen, best_scores = b.loop(limit, None, [scores], step)
    return b.cast(b(Compress(0), chosen, b.less(-inf, best_scores)), DType.i32)


@reads("CombinedNonMaxSuppression")
def combined(
    b: Builder,
    node: TfNode,
    boxes: Tensor,
    scores: Tensor,
    per_class: Tensor,
    total: Tensor,
    overlap: Tensor,
    threshold: Tensor,
) -> Sequence[Tensor]:
    """Boxes are [images, boxes, 1 or classes, 4], and scores [images, boxes, classes]."""
    count, classes = b.size(scores, 1), b.size(scores, 2)
    per_class, total = b.cast(per_class, DType.i64), b.cast(total, DType.i64)
    if node.flag("pad_per_class"):
        total = b.minimum(total, b.mul(per_class, classes))
    kept = _kept_scores(b, boxes, scores, [per_class, overlap, threshold])
    found = b.reduce(ReduceSum, b.cast(b.less(-inf, kept), DType.i64), [1])
    # TensorFlow ranks its unused slots too, as empty boxes whose score and class are -1.
    unused = leading(b, b.sub(b.mul(b.minimum(per_class, count), classes), found), total)
    slots = b.select(unused, b.constant(-1, DType.f32), -inf)
    best, order = b.node(TopK(1), b.concat([kept, slots], 1), b.vector(total)).outputs
    labels = b.div(order, b.maximum(count, 1))
    is_box = b.less(order, b.mul(classes, count))
    numbers = b.select(is_box, b.sub(order, b.mul(labels, count)), count)
    variants = b.minimum(labels, b.sub(b.size(boxes, 2), 1))
    with_empty = b.pad(boxes, [0] * 4, [0, 1, 0, 0])
    corners = b(GatherND(1), with_empty, b.stack([numbers, variants], 2))
    if node.flag("clip_boxes", True):
        corners = b(Clamp(0.0, 1.0), corners)
    found = b.minimum(found, total)
    is_valid = leading(b, found, total)
    return [
        b.select(b.unsqueeze(is_valid, 2), corners, 0),
        b.select(is_valid, best, 0),
        b.select(is_valid, b.cast(b.select(is_box, labels, -1), DType.f32), 0),
        b.cast(found, DType.i32),
    ]


def _kept_scores(b: Builder, boxes: Tensor, scores: Tensor, settings: Sequence[Tensor]) -> Tensor:
    """Per-class NMS scores as [images, classes * boxes], with -inf for each dropped box."""
    images, count, classes = (b.size(scores, axis) for axis in range(3))
    scores = b.transpose(scores, [0, 2, 1])
    if boxes.rank == 4 and boxes.dims[2] == 1:
        boxes = b.squeeze(boxes, 2)
    else:  # each class has its own boxes, so classes move into the batch axis
        boxes = b.expand(b.transpose(boxes, [0, 2, 1, 3]), [images, classes, count, 4])
        boxes = b.reshape(boxes, [b.mul(images, classes), count, 4])
        scores = b.reshape(scores, [b.mul(images, classes), 1, count])
    rows, _ = b.node(NonMaxSuppression(), boxes, scores, *settings).outputs
    dropped = b.full(b.shape_of(scores), -inf, scores.dtype)
    kept = b(ScatterND(), dropped, rows, b(GatherND(), scores, rows))
    return b.reshape(kept, [images, b.mul(classes, count)])
