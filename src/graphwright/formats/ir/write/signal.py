"""Fourier transforms: DFT, RDFT and their inverses."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import signal as ops
from graphwright.ops.support.axes import resolve_axis
from graphwright.rewrite import Replacement


@writes(ops.DFT)
def dft(b: LayerBuilder, op: ops.DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    axis, size = [resolve_axis(op.axis, x.rank)], [b.vector(length)] if length else []
    if op.onesided and not op.inverse:
        return b.layer("RDFT", 9, b.squeeze(x, -1), axis, *size)
    x = ops.resized(b, x, -1, b.constant(2))
    if not op.onesided:
        return b.layer("IDFT" if op.inverse else "DFT", 7, x, axis, *size)
    real = x.fact.with_shape(b.root.output.dims[:-1])
    return b.unsqueeze(b.emit("IRDFT", 9, [x, axis, *size], [real])[0], -1)
