"""Joining tensors, and repeating or reordering the elements of one."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axes_for, axis_for
from graphwright.formats.pytorch.read.reshapes import transpose
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size, axes_of
from graphwright.ops.cumulative import CumSum
from graphwright.ops.indexing import Roll
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.shape import Tile, merged_axes
from graphwright.ops.support.segments import segment_ids

# The axis of each join, and the new axes of a tensor of rank 0, 1 or 2.
_STACKS: dict[str, tuple[int, dict[int, tuple[int, ...]]]] = {
    "hstack": (1, {0: (0,)}),
    "vstack": (0, {0: (0, 1), 1: (0,)}),
    "row_stack": (0, {0: (0, 1), 1: (0,)}),
    "column_stack": (1, {0: (0, 1), 1: (1,)}),
    "dstack": (2, {0: (0, 1, 2), 1: (0, 2), 2: (2,)}),
}


@reads("cat", "concat", "concatenate")
def cat(b: Builder, node: TorchNode, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """An empty vector may stand beside tensors of any rank, and go with any `dim`."""
    if not tensors:
        raise InvalidModel("it has no tensors")
    rank = max(x.rank for x in tensors)
    parts = [b.cast(x, node.result_type) for x in tensors if rank == 1 or x.rank != 1]
    return b.concat(parts, 0 if rank == 1 else dim)


@reads("stack")
def stack(b: Builder, node: TorchNode, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return cat(b, node, [b.unsqueeze(x, dim) for x in tensors], dim)


@reads(*_STACKS)
def stack_along(b: Builder, node: TorchNode, tensors: Sequence[Tensor]) -> Tensor:
    axis, new_axes = _STACKS[node.op_type]
    parts = [b.unsqueeze(x, *new_axes.get(x.rank, ())) for x in tensors]
    return cat(b, node, parts, axis if parts and parts[0].rank > 1 else 0)


@reads("repeat")
def repeat(b: Builder, node: TorchNode, x: Tensor, repeats: Sequence[Size]) -> Tensor:
    x = b.unsqueeze(x, *range(len(repeats) - x.rank))
    return b(Tile(), x, b.vector(repeats)) if repeats else x


@reads("tile")
def tile(b: Builder, node: TorchNode, x: Tensor, dims: Sequence[Size]) -> Tensor:
    return repeat(b, node, x, [*[1] * (x.rank - len(dims)), *dims])


@reads("repeat_interleave")
def repeat_interleave(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    repeats: Size,
    dim: int | None = None,
    output_size: Size | None = None,
) -> Tensor:
    x = b.reshape(x, [-1]) if dim is None or not x.rank else x
    axis = axis_for(x, dim or 0)
    if isinstance(repeats, Tensor) and repeats.rank:
        counts = b.expand(repeats, [b.size(x, axis)])
        return b.gather(x, repeated_positions(b, node, counts, output_size), axis)
    copies = b.expand(b.unsqueeze(x, axis + 1), [repeats, *[1] * (x.rank - axis - 1)])
    return merged_axes(b, copies, axis)


@reads("repeat_interleave.Tensor")
def repeated_positions(
    b: Builder, node: TorchNode, repeats: Tensor, output_size: Size | None = None
) -> Tensor:
    counts = b.cast(repeats, DType.i64)
    total = b.reduce(ReduceSum, counts, [0]) if output_size is None else output_size
    return segment_ids(b, b(CumSum(0), counts), total)


@reads("flip")
def flip(b: Builder, node: TorchNode, x: Tensor, dims: Sequence[int]) -> Tensor:
    for axis in axes_for(x, dims) if dims else ():
        x = b.slice(x, axis, None, None, -1)
    return x


@reads("fliplr", "flipud")
def flip_matrix(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return flip(b, node, x, [int(node.op_type == "fliplr")])


@reads("rot90")
def rot90(
    b: Builder, node: TorchNode, x: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)
) -> Tensor:
    if len(dims) != 2:
        raise InvalidModel(f"it turns in the axes {list(dims)}, which are not two")
    first, second = axes_of(x, dims)
    flipped = flip(b, node, x, ([], [second], [first, second], [first])[k % 4])
    return transpose(b, node, flipped, first, second) if k % 2 else flipped


@reads("roll")
def roll(
    b: Builder, node: TorchNode, x: Tensor, shifts: Sequence[Size], dims: Sequence[int] = ()
) -> Tensor:
    if len(shifts) != max(len(dims), 1):
        raise InvalidModel(f"it has {len(shifts)} shifts for {len(dims)} axes")
    if dims and x.rank:
        return b(Roll(tuple(axis_for(x, dim) for dim in dims)), x, b.vector(shifts))
    return b.reshape(b(Roll((0,)), b.reshape(x, [-1]), b.vector(shifts)), b.shape_of(x))
