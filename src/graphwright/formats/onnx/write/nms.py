"""Non-maximum suppression (NMS)."""

from __future__ import annotations

from math import inf

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import ABSENT, DType, Tensor
from graphwright.ops.indexing import GatherND
from graphwright.ops.nms import NonMaxSuppression, threshold_for
from graphwright.ops.support.soft_nms import suppress_in_loop
from graphwright.rewrite import Replacement


@writes(NonMaxSuppression)
def non_max_suppression(
    b: OnnxBuilder,
    op: NonMaxSuppression,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    overlap: Tensor,
    threshold: Tensor | None = None,
    sigma: Tensor | None = None,
) -> Replacement:
    chosen, scored = b.root.outputs
    boxes, scores, limit = (
        b.cast(boxes, DType.f32),
        b.cast(scores, DType.f32),
        b.cast(limit, DType.i64),
    )
    threshold = threshold and b.cast(threshold, DType.f32)
    if sigma and sigma.fact.scalar != 0:
        overlap, sigma = (b.scalar(b.cast(x, DType.f32)) for x in (overlap, sigma))
        overlap = b.select(b.less(0, sigma), inf, overlap)
        rows, values = suppress_in_loop(b, op, boxes, scores, limit, overlap, threshold, sigma)
    else:
        if op.inclusive and (overlap.fact.scalar or 0) <= 0:
            # At 0 the best box suppresses all others, and ONNX has no threshold below that.
            limit = b.select(b.less(0, b.scalar(overlap)), limit, b.minimum(limit, 1))
        inputs = boxes, scores, limit, threshold_for(b, op, overlap, inclusive=False), threshold
        encoding = int(op.centered)
        (rows,) = b.emit("NonMaxSuppression", inputs, [chosen.fact], center_point_box=encoding)
        if not op.by_score and not scored.consumers:
            return [rows, ABSENT]
        values = b(GatherND(), scores, rows)
    if op.by_score:
        facts = [values.fact, values.fact.with_dtype(DType.i64)]
        values, order = b.emit("TopK", [values, b.shape_of(values)], facts)
        rows = b.gather(rows, order)
    owners = b.cast(b.slice(rows, 1, 0, 2), DType.f32)
    return [rows, b.cast(b.concat([owners, b.unsqueeze(values, 1)], 1), scored.dtype)]
