"""Segment reductions: combining the rows that share an id."""

from __future__ import annotations

import numpy as np

from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.cumulative import CumSum
from graphwright.ops.elementwise import NotEqual, Or
from graphwright.ops.indexing import Combine, NonZero, ScatterElements
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.support.known import is_never_negative


def segment_ids(b: Builder, ends: Tensor, count: Size) -> Tensor:
    """The segment of each of `count` rows, given the row at which each segment ends."""
    zeros, ones = b.full([b.add(count, 1)], 0, DType.i64), b.full(b.shape_of(ends), 1, DType.i64)
    return b.slice(b(CumSum(0), b(ScatterElements(0, "add"), zeros, ends, ones)), 0, 0, count)


def equal_runs(b: Builder, x: Tensor, axis: int) -> tuple[Tensor, Tensor, Tensor]:
    """The runs of equal slices along an axis: their values, each slice's run, and their lengths."""
    length = b.size(x, axis)
    places = b.range(0, length)
    differs = b(NotEqual(), x, b.gather(x, b.maximum(b.sub(places, 1), 0), axis))
    if others := [other for other in range(x.rank) if other != axis]:
        differs = b.reduce(ReduceMax, differs, others)
    is_first = b(Or(), differs, b.equal(places, 0))
    starts = b.squeeze(b(NonZero(), is_first), 0)
    runs = b.sub(b(CumSum(0), b.cast(is_first, DType.i64)), 1)
    lengths = b.sub(b.slice(b.vector([starts, length]), 0, 1, None), starts)
    return b.gather(x, starts, axis), runs, lengths


def reduced_by_segment(
    b: Builder, x: Tensor, ids: Tensor, count: Tensor, how: Combine = "add", empty: float = 0
) -> Tensor:
    """Reduce the rows of `x` into `count` segments by `ids`. Empty segments hold `empty`."""
    # ScatterND would be shorter, but onnxruntime's kernel has a data race on duplicate indices.
    places = b.expand(b.unsqueeze(ids, *range(1, x.rank)), b.shape_of(x))
    start = b.full([count, b.sizes(x, 1)], empty, x.dtype)
    return b(ScatterElements(0, how, include_self=how in ("add", "mul")), start, places, x)


def unsorted_segment_reduce(
    b: Builder, x: Tensor, ids: Tensor, count: Tensor, how: Combine
) -> Tensor:
    """Segment reduction for ids of any rank and order. Empty segments hold `how`'s identity."""
    if ids.rank != 1:
        ids, rest = b.reshape(ids, [-1]), b.sizes(x, ids.rank)
        x = b.reshape(x, [b.shape_of(ids), rest])
    empty = _neutral(how, x.dtype)
    if is_never_negative(ids):
        return reduced_by_segment(b, x, ids, count, how, empty)
    # Rows with a negative id are dropped: they go to an extra segment 0, which is sliced off.
    ids = b.maximum(b.add(ids, 1), 0)
    return b.slice(reduced_by_segment(b, x, ids, b.add(count, 1), how, empty), 0, 1, None)


def _neutral(how: Combine, dtype: DType) -> float:
    if how in ("add", "mul"):
        return int(how == "mul")
    if dtype.is_integer:
        return dtype.limits[how == "min"]
    infinity = np.array(np.inf if how == "min" else -np.inf, dtype.numpy)
    return float(np.nextafter(infinity, np.zeros_like(infinity)))
