"""Sorting, searching and counting."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, nan

from graphwright.errors import Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import along, as_float, axis_in
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.indexing import GatherElements, ScatterElements
from graphwright.ops.math import IsFinite, IsNaN
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.sorting import ArgMax, ArgMin, SearchSorted, TopK, Unique
from graphwright.ops.support.known import known_int, known_ints
from graphwright.ops.support.segments import equal_runs
from graphwright.ops.support.vectors import flat, largest


@reads("argmax argmin arg_max arg_min", "X #axis")
def arg_extreme(b: Builder, node: PaddleNode, x: Tensor, axis: Tensor) -> Tensor:
    kind, keeps = ArgMax if node.op_type.endswith("max") else ArgMin, node.flag("keepdims")
    if node.flag("flatten") or not x.rank:
        y = b.unsqueeze(b(kind(0), flat(b, x)), *range(x.rank * keeps))
    else:
        y = b(kind(axis_in(x, known_int(axis, "axis")), keeps), x)
    return b.cast(y, node.element_type("dtype", DType.i64))


@reads("topk top_k top_k_v2", "X #K|k -> Out Indices")
def top_k(b: Builder, node: PaddleNode, x: Tensor, k: Tensor) -> Sequence[Tensor]:
    node.ignore("sorted")  # a sorted result is one of those that it allows
    op = TopK(axis_in(x, node.int("axis", -1)), node.flag("largest", True))
    return b.node(op, x, k).outputs if x.rank else (x, b.constant(0))


@reads("argsort", "X -> Out Indices")
def argsort(b: Builder, node: PaddleNode, x: Tensor) -> Sequence[Tensor]:
    node.ignore("stable")  # ours always is
    axis = axis_in(x, node.int("axis", -1))
    op = TopK(axis, node.flag("descending"))
    return b.node(op, x, b.size(x, axis)).outputs if x.rank else (x, b.constant(0))


@reads("kthvalue", "X -> Out Indices")
def kth_value(b: Builder, node: PaddleNode, x: Tensor) -> Sequence[Tensor]:
    axis, k = axis_in(x, node.int("axis", -1)), node.int("k", 1)
    last = [k - 1] if node.flag("keepdim") else k - 1
    if not x.rank:
        return x, b.constant(0)
    return [b.gather(y, last, axis) for y in b.node(TopK(axis, False), x, b.vector([k])).outputs]


@reads("median", "x #axis -> out medians")
def median(b: Builder, node: PaddleNode, x: Tensor, axes: Tensor) -> Sequence[Tensor]:
    """A NaN takes the median's place. None is sorted, since the runtimes order them differently."""
    averages, listed = (
        node.choice("mode", "avg", {"avg": True, "min": False}),
        known_ints(axes, "axes"),
    )
    if len(listed) > 1:
        raise Unsupported("it must have one axis, or none")
    rows, axis = (x, axis_in(x, listed[0])) if listed and x.rank else (flat(b, x), 0)
    count, is_nan = b.size(rows, axis), b(IsNaN(), as_float(b, rows))
    numbers = b.select(is_nan, inf, rows) if x.dtype.is_float else rows
    ordered = b.node(TopK(axis, False), numbers, count).outputs
    value, index = (b.gather(y, b.div(b.sub(count, 1), 2), axis) for y in ordered)
    upper_value, upper_index = (b.gather(y, b.div(count, 2), axis) for y in ordered)
    value = b.div(b.add(value, upper_value), 2) if averages else value
    if x.dtype.is_float:
        has_nan = b.reduce(ReduceMax, is_nan, [axis])
        value = b.select(has_nan, nan, value)
        index = b.select(has_nan, b(ArgMax(axis), b.cast(is_nan, DType.i32)), index)
    kept = ([axis] if rows is x else range(x.rank)) if node.flag("keepdim") else ()
    index = b.stack([index, upper_index], -1) if averages else index
    return [b.unsqueeze(y, *kept) for y in (value, index)]


@reads("mode", "X -> Out Indices")
def mode(b: Builder, node: PaddleNode, x: Tensor) -> Sequence[Tensor]:
    """The smallest of the commonest values, and the last place where it is."""
    axis, keeps = axis_in(x, node.int("axis", -1)), node.flag("keepdim")
    if not x.rank:
        return x, b.constant(0)
    count, last = b.size(x, axis), x.rank - 1
    values, indices = b.node(TopK(last, False), b.move_axis(x, axis, last), count).outputs
    repeats = b.sub(b.range(0, count), b(SearchSorted(), values, values))
    place = b(ArgMax(last, True), repeats)
    results = [b(GatherElements(last), y, place) for y in (values, indices)]
    return [b.move_axis(y, last, axis) if keeps else b.squeeze(y, last) for y in results]


@reads("max_with_index min_with_index", "x #dim -> values indices")
def extreme_with_index(b: Builder, node: PaddleNode, x: Tensor, dim: Tensor) -> Sequence[Tensor]:
    if node.flag("flatten"):
        raise Unsupported("it must have an axis")
    axis = axis_in(x, known_int(dim, "axis"))
    places = b((ArgMax if node.op_type.startswith("max") else ArgMin)(axis, True), x)
    results = b(GatherElements(axis), x, places), places
    return results if node.flag("keepdim") else [b.squeeze(y, axis) for y in results]


@reads("cummax cummin", "x -> out indices")
def running_extreme(b: Builder, node: PaddleNode, x: Tensor) -> Sequence[Tensor]:
    """A scan that doubles its reach on each trip. Of equal values, the later one wins."""
    axis = axis_in(x, node.int("axis", -1))
    count = b.size(x, axis)
    places = b.range(0, count)

    def step(
        b: Builder, trip: Tensor, reach: Tensor, *best: Tensor
    ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
        earlier = [b.gather(y, b.maximum(b.sub(places, reach), 0), axis) for y in best]
        pair = (best[0], earlier[0]) if node.op_type == "cummax" else (earlier[0], best[0])
        is_beaten, reach = b.less(*pair), b.mul(reach, 2)
        chosen = [b.select(is_beaten, old, own) for old, own in zip(earlier, best, strict=True)]
        return b.less(reach, count), [reach, *chosen], []

    first = b.expand(along(b, places, x, axis), b.shape_of(x))
    _, values, indices = b.loop(None, b.less(1, count), [b.constant(1), x, first], step)
    return values, b.cast(indices, node.element_type("dtype", DType.i64))


@reads("unique", "X -> Out Indices Index Counts")
def unique(b: Builder, node: PaddleNode, x: Tensor) -> Sequence[Tensor]:
    node.ignore("return_index", "return_inverse", "return_counts")
    axis = next((axis_in(x, axis) for axis in node.ints("axis", ())), None)
    values, *rest = b.node(Unique(axis, node.flag("is_sorted", node.release >= (3, 0))), x).outputs
    return [values, *(b.cast(y, node.element_type("dtype", DType.i64)) for y in rest)]


@reads("unique_consecutive", "X -> Out Index Counts")
def unique_consecutive(b: Builder, node: PaddleNode, x: Tensor) -> Sequence[Tensor]:
    node.ignore("return_inverse", "return_counts")
    axes = node.ints("axis", ())
    values, *rest = equal_runs(b, x, axis_in(x, axes[0])) if axes else equal_runs(b, flat(b, x), 0)
    return [values, *(b.cast(y, node.element_type("dtype", DType.i64)) for y in rest)]


@reads("searchsorted", "SortedSequence Values")
def search_sorted(b: Builder, node: PaddleNode, rows: Tensor, values: Tensor) -> Tensor:
    common = max(rows.dtype, values.dtype, key=lambda dtype: (dtype.is_float, dtype.bits))
    places = b(SearchSorted(node.flag("right")), b.cast(rows, common), b.cast(values, common))
    if values.dtype.is_float:  # Paddle puts even -inf at the end
        places = b.select(b(IsFinite(), values), places, b.size(rows, -1))
    return b.cast(places, DType.i32 if node.flag("out_int32") else DType.i64)


@reads("bincount", "X Weights #minlength")
def bincount(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    weights: Tensor | None = None,
    least: Tensor | None = None,
) -> Tensor:
    x = b.cast(x, DType.i64)
    length = b.reduce(ReduceMax, b.vector([b.add(largest(b, x, -1), 1), least or 0]), [0])
    if node.release < (3, 2):  # it ignores `minlength` if there is nothing to count
        length = b.select(b.equal(b.size(x, 0), 0), 0, length)
    if weights and weights.dtype is not DType.f32:  # whatever type the file declares
        weights = b.cast(weights, DType.f64)
    weights = weights or b.full(b.shape_of(x), 1, DType.i64)
    return b(ScatterElements(0, "add"), b.full([length], 0, weights.dtype), x, weights)
