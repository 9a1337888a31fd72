"""Concat, Split, Slice, Gather and Pad."""

from __future__ import annotations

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
    only_grows = is_never_negative(before) and is_never_negative(after)
    return b.layer("Pad", 1 if only_grows else 12, x, before, after, *value, pad_mode=op.mode)
