"""Finding and counting elements."""

from __future__ import annotations

from typing import Literal

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type, promoted
from graphwright.formats.pytorch.read.gathers import with_axis
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import And, LessEqual
from graphwright.ops.indexing import GatherElements, NonZero
from graphwright.ops.math import IsNaN
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.sorting import SearchSorted
from graphwright.ops.support.segments import reduced_by_segment
from graphwright.ops.support.vectors import flat, largest


@reads("nonzero", "argwhere")
def nonzero(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    found = b.transpose(b(NonZero(), x), (1, 0))
    return found if x.rank else b.slice(found, 1, 0, 0)


@reads("nonzero_numpy", "where.default")
def nonzero_by_axis(b: Builder, node: TorchNode, x: Tensor) -> list[Tensor]:
    found = b(NonZero(), x)
    return [b.gather(found, axis) for axis in range(max(x.rank, 1))]


@reads("nonzero_static")
def nonzero_static(
    b: Builder, node: TorchNode, x: Tensor, size: Size, fill_value: int = -1
) -> Tensor:
    rows = b.concat([nonzero(b, node, x), b.full([size, x.rank], fill_value, DType.i64)], 0)
    return b.gather(rows, b.range(0, size))


@reads("searchsorted")
def search_sorted(
    b: Builder,
    node: TorchNode,
    sorted_sequence: Tensor,
    x: Scalar,
    out_int32: bool = False,
    right: bool = False,
    side: Literal["left", "right"] | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    rows, values = promoted(b, node, sorted_sequence, x)
    if sorter:
        rows = b(GatherElements(rows.rank - 1), rows, sorter)
    places = b(SearchSorted(bool(right) or side == "right"), rows, with_axis(b, values))
    if values.dtype.is_float:  # a NaN sorts last
        places = b.select(b(IsNaN(), values), b.size(rows, -1), places)
    return places if values.rank else b.scalar(places)


@reads("bucketize")
def bucketize(
    b: Builder,
    node: TorchNode,
    x: Scalar,
    boundaries: Tensor,
    out_int32: bool = False,
    right: bool = False,
) -> Tensor:
    return search_sorted(b, node, boundaries, x, out_int32, right)


@reads("bincount")
def bincount(
    b: Builder, node: TorchNode, x: Tensor, weights: Tensor | None = None, minlength: Size = 0
) -> Tensor:
    bins = b.cast(x, DType.i64)
    count = b.maximum(b.add(b.scalar(largest(b, bins, -1)), 1), minlength)
    terms = b.expand(as_type(b, weights or 1, node.result_type), b.shape_of(bins))
    return reduced_by_segment(b, terms, bins, count)


@reads("histc")
def histc(
    b: Builder, node: TorchNode, x: Tensor, bins: Size = 100, min_: float = 0, max_: float = 0
) -> Tensor:
    """Equal bounds stand for the range of the data. What lies outside the bounds is not counted."""
    values = b.cast(flat(b, x), x.dtype if x.dtype.is_float else DType.f32)
    low, high = (as_type(b, bound, values.dtype) for bound in (min_, max_))
    if min_ == max_:
        low, high = (b.reduce(kind, values, [0]) for kind in (ReduceMin, ReduceMax))
        margin = b.cast(b.equal(low, high), values.dtype)
        low, high = b.sub(low, margin), b.add(high, margin)
    is_inside = b(And(), b(LessEqual(), low, values), b(LessEqual(), values, high))
    offsets, count = b.select(is_inside, b.sub(values, low), 0), as_type(b, bins, DType.i64)
    places = b.div(b.mul(offsets, b.cast(count, values.dtype)), b.sub(high, low))
    places = b.minimum(b.cast(places, DType.i64), b.sub(count, 1))
    return reduced_by_segment(b, b.cast(is_inside, DType.i64), places, count)
