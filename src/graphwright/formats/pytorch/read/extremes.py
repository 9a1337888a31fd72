"""The largest, smallest and middle elements, and their indices."""

from __future__ import annotations

from math import inf, nan

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axis_for
from graphwright.formats.pytorch.read.reductions import Dims, reduced
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.indexing import GatherElements
from graphwright.ops.math import IsNaN
from graphwright.ops.reductions import ReduceMax, ReduceMin, ReduceSum
from graphwright.ops.sorting import ArgMax, ArgMin, TopK


@reads("amax", "amin", "max", "min")
def extreme(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    other: Tensor | None = None,
) -> list[Tensor | None]:
    if other:  # `max(x, other, out=y)` has no overload name of its own
        from graphwright.formats.pytorch.read import arithmetic

        return [arithmetic.extreme(b, node, x, other)]
    values = reduced(b, ReduceMax if "max" in node.op_type else ReduceMin, x, dim, keepdim)
    if isinstance(dim, int) and node.wants(1):
        return [values, position(b, node, x, dim, keepdim)]
    return [values]


@reads("aminmax")
def both_extremes(
    b: Builder, node: TorchNode, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> list[Tensor]:
    return [reduced(b, kind, x, dim, keepdim) for kind in (ReduceMin, ReduceMax)]


@reads("argmax", "argmin")
def position(
    b: Builder, node: TorchNode, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor:
    kind = ArgMax if "max" in node.op_type else ArgMin
    keys = b.cast(x, DType.i32) if x.dtype is DType.boolean else x
    if dim is not None and x.rank:
        return b(kind(axis_for(x, dim), keepdim), keys)
    index = b(kind(), b.reshape(keys, [-1]))
    return b.unsqueeze(index, *range(x.rank)) if keepdim else index


@reads("median", "nanmedian")
def median(
    b: Builder, node: TorchNode, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> list[Tensor]:
    """The lower of the two middle elements. For `median`, a NaN takes its place."""
    is_flat = dim is None or not x.rank
    x, axis = (b.reshape(x, [-1]), 0) if is_flat else (x, axis_for(x, dim or 0))
    if not x.dtype.is_float:
        results = _sorted_at(b, x, axis, b.div(b.sub(b.size(x, axis), 1), 2))
    elif dim is None and x.dims == (0,):
        return [b.constant(nan, x.dtype)]
    else:
        results = _median_of_floats(b, x, axis, skips_nans=node.op_type == "nanmedian")
    return results if keepdim and not is_flat else [b.squeeze(y, axis) for y in results]


def _median_of_floats(b: Builder, x: Tensor, axis: int, *, skips_nans: bool) -> list[Tensor]:
    """No NaN is sorted, since the runtimes order them differently."""
    is_nan, size = b(IsNaN(), x), b.size(x, axis)
    marks = b.cast(is_nan, DType.i64)
    numbers = b.sub(size, b.reduce(ReduceSum, marks, [axis], keep_dims=True))
    value, index = _sorted_at(b, b.select(is_nan, inf, x), axis, b.div(b.sub(numbers, 1), 2))
    gives_nan = b.less(numbers, 1 if skips_nans else size)
    first_nan = b(ArgMax(axis, keep_dims=True), marks)
    return [b.select(gives_nan, nan, value), b.select(gives_nan, first_nan, index)]


def _sorted_at(b: Builder, x: Tensor, axis: int, place: Tensor) -> list[Tensor]:
    """The value and the index of the element at a place in the sorted order."""
    ordered = b.node(TopK(axis, largest=False), x, b.vector(b.size(x, axis))).outputs
    places = b.expand(place, [b.sizes(x, 0, axis), 1, b.sizes(x, axis + 1)])
    return [b(GatherElements(axis), y, places) for y in ordered]
