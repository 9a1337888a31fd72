"""Pad and Slice."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import DType, Op, Tensor
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.slicing import END, Pad, Slice
from graphwright.ops.support.known import crops_within, is_never_negative
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement


@workaround(
    Pad,
    fault="Reads the value that it pads with before that is computed, and only once",
    remedy="Padding with 0, and a Select of the value on the border",
    when="The value is no constant",
)
def computed_pad_value(
    b: Patcher, op: Pad, x: Tensor, before: Tensor, after: Tensor, value: Tensor | None = None
) -> Replacement:
    if value is None or op.mode != "constant" or value.fact.is_concrete:
        return None
    is_inside = b.pad(b.full(b.shape_of(x), True, DType.boolean), before, after)
    return b.select(is_inside, b.pad(x, before, after), b.scalar(value))


@workaround(
    Pad,
    fault="Rounds the value that it pads integers with to f32",
    remedy="Padding with 0, plus the value times a mask of the border",
    when="The value is beyond 2²⁴",
)
def large_pad_value(
    b: Patcher, op: Pad, x: Tensor, before: Tensor, after: Tensor, value: Tensor | None = None
) -> Replacement:
    if value is None or not x.dtype.is_integer or x.dtype.bits < 32:
        return None
    if (known := value.fact.scalar) is not None and abs(known) <= 2**24:
        return None
    border = b.pad(b.full(b.shape_of(x), 0, x.dtype), before, after, 1)
    return b.add(b.pad(x, before, after), b.mul(border, value))


@workaround(
    Pad,
    fault="Writes out of bounds if negative pads exceed the size",
    remedy="A Pad that only grows, then a Slice",
    when="Negative pads may remove more than the input has",
)
def pad_that_crops(
    b: Patcher, op: Pad, x: Tensor, before: Tensor, after: Tensor, *value: Tensor
) -> Replacement:
    only_grows = is_never_negative(before) and is_never_negative(after)
    if only_grows or op.mode != "constant" or crops_within(x, before, after):
        return None
    grown = b(op, x, b.maximum(before, 0), b.maximum(after, 0), *value)
    starts, stops = b.sub(0, b.minimum(before, 0)), b.add(b.shape_of(grown), b.minimum(after, 0))
    return b(Slice(tuple(range(x.rank)), (1,) * x.rank), grown, starts, stops)


@workaround(
    "SliceDynamic",
    fault="Crashes on a Slice whose axes are computed",
    remedy="A Slice of every axis, with the bounds scattered to their places",
    when="Always",
)
def computed_slice_axes(
    b: Patcher, op: Op, x: Tensor, starts: Tensor, stops: Tensor, axes: Tensor, steps: Tensor
) -> Replacement:
    if axes.fact.is_concrete or x.shape is None:
        return None

    def spread(given: Tensor, others: Tensor) -> Tensor:
        return b(ScatterElements(0), others, axes, b.vector(given))

    zeros, ones, every = b.vector([0] * x.rank), b.vector([1] * x.rank), b.vector(range(x.rank))
    bounds = spread(starts, zeros), spread(stops, b.shape_of(x))
    return b(op, x, *bounds, every, spread(steps, ones))


@workaround(
    Slice,
    fault="Removes a Slice from 0 that GatherElements reads",
    remedy="A start before the first element, which means the same",
    when="Always",
)
def slice_before_gather(
    b: Patcher, op: Slice, x: Tensor, starts: Tensor, stops: Tensor
) -> Replacement:
    is_gathered = any(is_a(user.op, "GatherElements") for user in b.root.output.consumers)
    if not is_gathered or {*(starts.fact.ints or ())} != {0} or {*op.steps} != {1}:
        return None
    return b.sealed(op, x, b.vector([-END] * len(op.axes)), stops)
