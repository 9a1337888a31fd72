"""Choosing among boxes."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import ABSENT, DType, Tensor
from graphwright.ops.indexing import GatherND
from graphwright.ops.suppression import NonMaxSuppression, threshold_for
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
    if sigma and sigma.fact.scalar != 0:
        raise Unsupported("ONNX has no soft suppression, and its sigma may not be 0")
    inputs = [b.cast(boxes, DType.f32), b.cast(scores, DType.f32), b.cast(limit, DType.i64)]
    inputs.append(threshold_for(b, op, overlap, inclusive=False))
    inputs += [b.cast(threshold, DType.f32)] if threshold else []
    chosen, scored = b.root.outputs
    (rows,) = b.emit("NonMaxSuppression", inputs, [chosen.fact], center_point_box=int(op.centered))
    if not op.by_score and not scored.consumers:
        return [rows, ABSENT]
    values = b(GatherND(), scores, rows)
    if op.by_score:
        facts = [values.fact, values.fact.with_dtype(DType.i64)]
        values, order = b.emit("TopK", [values, b.shape_of(values)], facts)
        rows = b.gather(rows, order)
    owners = b.cast(b.slice(rows, 1, 0, 2), scores.dtype)
    return [rows, b.concat([owners, b.unsqueeze(values, 1)], 1)]
