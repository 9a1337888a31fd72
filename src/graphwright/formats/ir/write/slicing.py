"""Concat, Split, Slice, Gather and Pad."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import slicing as ops
from graphwright.ops.support.known import is_never_negative
from graphwright.rewrite import Replacement


@writes(ops.Concat)
def concat(b: LayerBuilder, op: ops.Concat, *parts: Tensor) -> Replacement:
    return b.layer("Concat", 1, *parts, axis=op.axis)


@writes(ops.Split)
def split(b: LayerBuilder, op: ops.Split, x: Tensor, sizes: Tensor | None = None) -> Replacement:
    if sizes is None:
        return b.layer("Split", 1, x, op.axis, num_splits=op.count)
    return b.layer("VariadicSplit", 1, x, op.axis, sizes)


@writes(ops.Slice)
def slice_(b: LayerBuilder, op: ops.Slice, x: Tensor, starts: Tensor, stops: Tensor) -> Replacement:
    if ops.may_start_before_first(x, starts, op.axes, op.steps):
        starts, stops = b.vector(starts), b.vector(stops)
        stops = ops.python_stops(b, x, starts, stops, b.vector(op.axes), b.vector(op.steps))
    return b.layer("Slice", 8, x, starts, stops, op.steps, op.axes) if op.axes else x


@writes(ops.Gather)
def gather(b: LayerBuilder, op: ops.Gather, x: Tensor, indices: Tensor) -> Replacement:
    return b.layer("Gather", 8, x, indices, op.axis, batch_dims=op.batch_dims)


@writes(ops.Pad)
def pad(
    b: LayerBuilder, op: ops.Pad, x: Tensor, before: Tensor, after: Tensor, *value: Tensor
) -> Replacement:
    if op.mode == "wrap":
        return ops.padded_by_gathering(b, x, before, after, op.mode)
    if value and x.dtype.is_integer and x.dtype.bits >= 32 and not _is_exact_in_f32(*value):
        # The CPU plugin would round the value to f32.
        border = b.pad(b.full(b.shape_of(x), 0, x.dtype), before, after, 1)
        return b.add(b.pad(x, before, after), b.mul(border, *value))
    only_grows = is_never_negative(before) and is_never_negative(after)
    if only_grows or op.mode != "constant" or _crops_within(x, before, after):
        return b.layer("Pad", 1 if only_grows else 12, x, before, after, *value, pad_mode=op.mode)
    # The CPU plugin writes out of bounds if negative pads exceed the size, so pad, then slice.
    grown = b.maximum(before, 0), b.maximum(after, 0)
    padded = x.fact.with_shape([b.graph.symbols.fresh("n") for _ in x.dims])
    (x,) = b.emit("Pad", 1, [x, *grown, *value], [padded], pad_mode=op.mode)
    starts, stops = b.sub(0, b.minimum(before, 0)), b.add(b.shape_of(x), b.minimum(after, 0))
    return b(ops.Slice(tuple(range(x.rank)), (1,) * x.rank), x, starts, stops)


def _is_exact_in_f32(value: Tensor) -> bool:
    known = value.fact.scalar
    return known is not None and abs(known) <= 2**24


def _crops_within(x: Tensor, before: Tensor, after: Tensor) -> bool:
    firsts, lasts = before.fact.entries, after.fact.entries
    return (
        firsts is not None
        and lasts is not None
        and all(
            dims.at_least(size + dims.minimum(first, 0) + dims.minimum(last, 0), 0)
            for size, first, last in zip(x.dims, firsts, lasts, strict=True)
        )
    )
