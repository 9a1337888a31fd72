"""Fourier transforms."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.signal import DFT, resized
from graphwright.ops.support.axes import resolve_axis
from graphwright.rewrite import Replacement


@workaround(
    DFT,
    fault="Cannot always pad a DFT's input to its length, nor take a computed length",
    remedy="A Slice or a Pad before the layer",
    when="A length is given",
)
def dft_length(b: Patcher, op: DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    if length is None:
        return None
    axis = resolve_axis(op.axis, x.rank)
    if op.onesided and op.inverse:
        return b(op, resized(b, x, axis, b.add(b.div(length, 2), 1)), length)
    return b(op, resized(b, x, axis, length))


@workaround(
    DFT,
    fault="Can crash on RDFT with dynamic sizes",
    remedy="The first half of a complex DFT",
    when="The input's shape is dynamic",
)
def dynamic_real_dft(b: Patcher, op: DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    if not op.onesided or op.inverse or x.fact.static_shape is not None:
        return None
    axis = resolve_axis(op.axis, x.rank)
    half = b.add(b.div(length or b.size(x, axis), 2), 1)
    return b.slice(b(DFT(axis), x, length), axis, 0, half)
