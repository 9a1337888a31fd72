"""Non-maximum suppression (NMS)."""

from __future__ import annotations

from math import inf

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.nms import NonMaxSuppression, threshold_for
from graphwright.ops.support.known import is_never_negative
from graphwright.rewrite import Replacement


@writes(NonMaxSuppression)
def non_max_suppression(
    b: LayerBuilder,
    op: NonMaxSuppression,
    boxes: Tensor,
    scores: Tensor,
    limit: Tensor,
    overlap: Tensor,
    threshold: Tensor | None = None,
    sigma: Tensor | None = None,
) -> Replacement:
    settings = [
        limit if is_never_negative(limit) else b.maximum(limit, 0),
        threshold_for(b, op, overlap, inclusive=True),  # the CPU plugin departs from the spec
        threshold or b.constant(-inf, DType.f32),
        *([sigma] if sigma else []),
    ]
    chosen, scored = b.root.outputs
    rows, values, _ = b.emit(
        "NonMaxSuppression",
        9 if sigma else 5,
        [boxes, scores, *map(b.scalar, settings)],
        [chosen.fact, scored.fact.with_dtype(DType.f32), Fact(DType.i64, [1])],
        box_encoding="center" if op.centered else "corner",
        sort_result_descending=op.by_score,
        output_type=DType.i64,
    )
    return [rows, b.cast(values, scored.dtype)]
