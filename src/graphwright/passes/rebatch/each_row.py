"""Repairing an op that works along the axis that holds the batch, in a source whose batch is 1.

There, the op only ever sees one row. So its inputs become [batch, *row], and its axes shift by one.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Node, Op, Tensor
from graphwright.graph.facts import element_count
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import Cumulative
from graphwright.ops.elementwise import FloorMod
from graphwright.ops.indexing import GatherElements, GatherND, ScatterElements, ScatterND
from graphwright.ops.matmul import MatMul
from graphwright.ops.pooling import MaxPool
from graphwright.ops.reductions import Reduction
from graphwright.ops.shape import Tile
from graphwright.ops.slicing import Concat, Gather, Pad, Slice, Split
from graphwright.ops.softmax import AlongAxis
from graphwright.ops.sorting import ArgExtreme, TopK
from graphwright.ops.support.axes import resolve_axes
from graphwright.passes.rebatch.choices import Values
from graphwright.passes.rebatch.placement import Batched, Mover, Place


def spans_the_batch(op: Op, x: Batched) -> bool:
    """Whether the op computes across the batch's own axis, as a mean over the batch does.

    Such a model means to mix its rows, so running them one by one would be no repair.
    """
    place = x.place
    if place is None or x.is_guess or place.row[place.axis] != 1:
        return False
    match op:
        case Reduction(axes=axes):
            return place.axis in resolve_axes(axes, len(place.row))
        case AlongAxis() | Cumulative() | ArgExtreme() | TopK():
            return place.axis == op.axis % len(place.row)
    return False


def on_each_row(b: Builder, mover: Mover, node: Node, op: Op, values: Values) -> Sequence[Tensor]:
    """The op's outputs with the batch outermost, or nothing if it has no such form."""
    given = [value for value in values if value]
    rank, rows_first = node.inputs[0].rank, mover.rows_first
    match op:
        case Concat() | GatherElements() | ScatterElements():
            return [b(op.replace(axis=op.axis % rank + 1), *map(rows_first, given))]
        case Gather(axis=axis, batch_dims=shared):
            op = op.replace(axis=axis % rank + 1, batch_dims=shared + 1)
            return [b(op, *map(rows_first, given))]
        case GatherND(batch_dims=shared):
            return [b(op.replace(batch_dims=shared + 1), *map(rows_first, given))]
        case ScatterND() if not given[1].place:
            data, updates = (b.move_axis(rows_first(value), 0, -1) for value in given[::2])
            return [b.move_axis(b(op, data, given[1].tensor, updates), -1, 0)]
        case MatMul() if not any(map(_has_own_axis, given)):
            return [_product(b, op, *map(rows_first, given))]
    if any(value.place for value in given[1:]):
        return []
    operands = [value.tensor if value else None for value in values[1:]]
    return _with_shared_operands(b, mover, op, given[0], operands)


def _with_shared_operands(
    b: Builder, mover: Mover, op: Op, x: Batched, operands: Sequence[Tensor | None]
) -> Sequence[Tensor]:
    assert x.place is not None
    row = x.place.row
    match op, operands:
        case AlongAxis() | Cumulative() | ArgExtreme() | TopK() | Split(), _:
            op = op.replace(axis=op.axis % len(row) + 1)
        case Reduction() | Slice(), _:
            op = op.replace(axes=tuple(axis % len(row) + 1 for axis in op.axes))
        case Tile(), [Tensor() as repeats]:
            operands = [b.vector([1, repeats])]
        case Pad(), [Tensor() as before, Tensor() as after, *fill]:
            operands = [b.vector([0, before]), b.vector([0, after]), *fill]
        case MaxPool(), _ if op.indices:
            largest, indices = b.node(op, mover.moved(x, Place(row, 0))).outputs
            return [largest, b(FloorMod(), indices, mover.vector((element_count(row),)))]
        case _:
            return []
    return b.node(op, mover.rows_first(x), *operands).outputs


def _has_own_axis(x: Batched) -> bool:
    return x.place is not None and not x.is_guess and x.place.row[x.place.axis] == 1


def _product(b: Builder, op: MatMul, left: Tensor, right: Tensor) -> Tensor:
    """The product of each pair of rows. The caller's reshape drops the axes added for vectors."""
    if left.rank == 2:
        left, op = b.unsqueeze(left, 1), op.replace(transpose_a=False)
    if right.rank == 2:
        right, op = b.unsqueeze(right, 2), op.replace(transpose_b=False)
    rank = max(left.rank, right.rank)
    return b(op, *(b.unsqueeze(x, *range(1, 1 + rank - x.rank)) for x in (left, right)))
