"""ReverseSequence, gathers and scatters."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import some_input, with_hidden_shape
from graphwright.formats.ir.workarounds.declared import declared_shape
from graphwright.graph import DType, Tensor
from graphwright.ops.indexing import GatherND, ReverseSequence, ScatterND, from_front
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.shape import Tile
from graphwright.ops.slicing import Gather, Slice
from graphwright.ops.support.axes import resolve_axis
from graphwright.passes.derived import known_weight
from graphwright.rewrite import Replacement


@workaround(
    ReverseSequence,
    fault="Rounds ReverseSequence's values to f32",
    remedy="A gather",
    when="The values are not floats",
)
def integer_reverse_sequence(
    b: Patcher, op: ReverseSequence, x: Tensor, lengths: Tensor
) -> Replacement:
    return None if x.dtype.is_float else op.decompose(b, x, lengths)


@workaround(
    Gather,
    fault="Crashes on a Gather whose static indices are empty",
    remedy="A Slice that keeps all of the indices, and whose end is computed",
    when="The indices are known to be empty",
)
def gather_of_nothing(b: Patcher, op: Gather, x: Tensor, indices: Tensor) -> Replacement:
    if all(dims.lowest(size) > 0 for size in indices.shape or ()):
        return None
    if 0 not in declared_shape(b.model, indices) or (source := some_input(b.graph)) is None:
        return None
    return b.become(op, x, with_hidden_shape(b, indices, source))


@workaround(
    Gather,
    fault="Writes out of bounds in a Gather with batch dims, if its static batch is 1",
    remedy="A Gather from all rows at once, with an offset for each",
    when="Every dim before the axis may be 1",
)
def gather_in_batch_of_one(b: Patcher, op: Gather, x: Tensor, indices: Tensor) -> Replacement:
    if not op.batch_dims or x.shape is None or indices.shape is None:
        return None
    axis = resolve_axis(op.axis, x.rank)
    if any(dims.at_least(size, 2) for size in x.dims[:axis]):
        return None
    leading, length = b.sizes(x, 0, axis), b.size(x, axis)
    rows = b.reduce(ReduceProd, leading, [0])
    starts = b.mul(b.range(0, rows), length)
    starts = b.reshape(starts, [leading, *[1] * (indices.rank - op.batch_dims)])
    indices = b.unsqueeze(b.cast(indices, DType.i64), *range(op.batch_dims, axis))
    indices = b.select(b.less(indices, 0), b.add(indices, length), indices)
    flat = b.reshape(x, [b.mul(rows, length), b.sizes(x, axis + 1)])
    return b.gather(flat, b.add(starts, indices))


@workaround(
    Gather,
    fault="Removes a Gather along a new axis of size 1, as if its indices were a scalar",
    remedy="A Tile",
    when="The shape is dynamic, and the indices are a constant with axes",
)
def gather_from_new_axis(b: Patcher, op: Gather, x: Tensor, indices: Tensor) -> Replacement:
    if op.batch_dims or not x.shape or not indices.weight or not indices.shape:
        return None
    axis, count = resolve_axis(op.axis, x.rank), indices.weight.size
    if x.dims[axis] != 1 or x.fact.static_shape is not None or not count:
        return None
    y = b(Tile(), x, b.vector([count if k == axis else 1 for k in range(x.rank)]))
    if indices.rank == 1:
        return y
    return b.reshape(y, [b.sizes(x, 0, axis), *indices.weight.shape, b.sizes(x, axis + 1)])


@workaround(
    Gather,
    fault="Fuses the lookup of a rotary embedding's angles, and crashes on a negative position",
    remedy="The positions counted from the front",
    when="A matrix of indices that may be negative picks rows from a slice of a constant table",
)
def negative_positions(b: Patcher, op: Gather, x: Tensor, indices: Tensor) -> Replacement:
    is_table = isinstance(x.op, Slice) and known_weight(x.operands[0]) and x.dtype.is_float
    if not is_table or len(indices.shape or ()) != 2 or resolve_axis(op.axis, x.rank):
        return None
    positions = from_front(b, indices, b.size(x, 0))
    return None if positions is indices else b(op, x, positions)


@workaround(
    GatherND,
    ScatterND,
    fault="Skips a GatherND or ScatterNDUpdate whose indices have no coordinates",
    remedy="A new axis of size 1, and the coordinate 0 on it",
    when="The last dim of the indices is 0, so that each stands for the whole tensor",
)
def no_coordinates(
    b: Patcher, op: GatherND | ScatterND, x: Tensor, indices: Tensor, *updates: Tensor
) -> Replacement:
    if not indices.shape or indices.shape[-1] != 0:
        return None
    axis = op.batch_dims if isinstance(op, GatherND) else 0
    zeros = b.full([b.sizes(indices, 0, -1), 1], 0, DType.i64)
    y = b(op, b.unsqueeze(x, axis), zeros, *updates)
    return b.squeeze(y, 0) if updates else y
