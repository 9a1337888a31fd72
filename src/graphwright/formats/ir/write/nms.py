"""Non-maximum suppression (NMS)."""

from __future__ import annotations

from math import inf

from graphwright.formats.ir.layers import LayerBuilder, LayerInput, writes
from graphwright.graph import DType, Fact, Parameter, Tensor
from graphwright.ops.nms import NonMaxSuppression, threshold_for
from graphwright.ops.support.known import is_never_negative
from graphwright.rewrite import Replacement


def with_fixed_width(b: LayerBuilder, boxes: Tensor) -> Tensor:
    """Reshape boxes so that the CPU plugin, with its weaker inference, sees a static width."""
    op = boxes.op
    fact = op.declared if isinstance(op, Parameter) else boxes.fact
    is_plain = isinstance(op, Parameter) or fact.static_shape is not None
    width = boxes.dims[-1] if boxes.shape else None
    if not isinstance(width, int) or (is_plain and fact.shape and fact.shape[-1] == width):
        return boxes
    if _picks_columns(boxes):
        return boxes
    if op.kind == "Unsqueeze" and boxes.dims[:-2] == (1,):  # the Reshape replaces the Unsqueeze
        inputs: list[LayerInput] = [boxes.operands[0], [1, -1, width]]
        return b.emit("Reshape", 1, inputs, [boxes.fact], special_zero=False)[0]
    sizes = [0] * (boxes.rank - 1) + [width]
    return b.emit("Reshape", 1, [boxes, sizes], [boxes.fact], special_zero=True)[0]


def _picks_columns(x: Tensor) -> bool:
    match x.operands if x.op.kind == "Gather" else None:
        case [_, columns, axis]:
            return axis.fact.ints == (x.rank - 1,) and bool(columns.shape and columns.weight)
    return False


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
        [with_fixed_width(b, boxes), scores, *map(b.scalar, settings)],
        [chosen.fact, scored.fact.with_dtype(DType.f32), Fact(DType.i64, [1])],
        box_encoding="center" if op.centered else "corner",
        sort_result_descending=op.by_score,
        output_type=DType.i64,
    )
    return [rows, b.cast(values, scored.dtype)]
