"""Gathers and scatters."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.workarounds.barrier import barrier
from graphwright.graph import DType, Tensor
from graphwright.ops.indexing import ScatterElements, ScatterND, from_front
from graphwright.ops.shape import Range
from graphwright.ops.slicing import Gather
from graphwright.ops.support.windows import product
from graphwright.passes.matching import element_bounds
from graphwright.rewrite import Replacement


@workaround(
    Gather,
    fault="Turns a Gather by a Range into a Slice, whose negative bounds count from the end",
    remedy="Two negations of the indices",
    when="Unless both bounds are known not to be negative",
)
def gather_by_range(b: Patcher, op: Gather, x: Tensor, indices: Tensor) -> Replacement:
    match indices:
        case Tensor(Range(), [*bounds, _]) if any(element_bounds(y)[0] < 0 for y in bounds):
            return b.become(op, x, barrier(b, indices))
    return None


@workaround(
    ScatterND,
    fault="Loses updates of a ScatterND that reduces, where two threads meet at one index",
    remedy="A ScatterElements, or a warning if a rank or an index's length is unknown",
    when="Always",
)
def scatter_race(
    b: Patcher, op: ScatterND, x: Tensor, indices: Tensor, updates: Tensor
) -> Replacement:
    if op.reduction == "none":
        return None
    if x.shape is None or not indices.shape or not isinstance(depth := indices.dims[-1], int):
        b.warn(
            "onnxruntime loses updates to an index that repeats, unless intra_op_num_threads is 1"
        )
        return None
    leading = indices.rank - 1
    indices = _merge_leading(b, b.cast(indices, DType.i64), leading)
    rows = b.gather(indices, 0, 1) if depth else b.constant([0])
    for axis in range(1, depth):  # a negative first index keeps the whole one counting from the end
        size = b.size(x, axis)
        rows = b.add(b.mul(rows, size), from_front(b, b.gather(indices, axis, 1), size))
    table, updates = _merge_leading(b, x, depth), _merge_leading(b, updates, leading)
    places = b.expand(b.unsqueeze(rows, *range(1, table.rank)), b.shape_of(updates))
    y = b(ScatterElements(0, op.reduction), table, places, updates)
    return y if table is x else b.reshape(y, b.shape_of(x))


def _merge_leading(b: Patcher, x: Tensor, count: int) -> Tensor:
    return x if count == 1 else b.reshape(x, [product(b, b.sizes(x, 0, count)), b.sizes(x, count)])
