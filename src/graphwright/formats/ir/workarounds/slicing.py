"""Pad."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.slicing import Pad, Slice
from graphwright.ops.support.known import is_never_negative
from graphwright.rewrite import Replacement


@workaround(
    Pad,
    fault="Rounds the value that it pads integers with to f32",
    remedy="Padding with 0, plus the value times a mask of the border",
    when="Unless the value is a constant of at most 2²⁴",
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
    if only_grows or op.mode != "constant" or _crops_within(x, before, after):
        return None
    grown = b(op, x, b.maximum(before, 0), b.maximum(after, 0), *value)
    starts, stops = b.sub(0, b.minimum(before, 0)), b.add(b.shape_of(grown), b.minimum(after, 0))
    return b(Slice(tuple(range(x.rank)), (1,) * x.rank), grown, starts, stops)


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
