"""Fourier transforms: DFT, RDFT and their inverses."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import signal as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support.axes import resolve_axis
from graphwright.rewrite import Replacement


@writes(ops.DFT)
def dft(b: LayerBuilder, op: ops.DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    axis, size = [resolve_axis(op.axis, x.rank)], [b.vector(length)] if length else []
    if op.onesided and not op.inverse:
        return b.layer("RDFT", 9, b.squeeze(x, -1), axis, *size)
    x = resized(b, x, -1, b.constant(2))
    if not op.onesided:
        return b.layer("IDFT" if op.inverse else "DFT", 7, x, axis, *size)
    real = x.fact.with_shape(b.root.output.dims[:-1])
    return b.unsqueeze(b.emit("IRDFT", 9, [x, axis, *size], [real])[0], -1)


def resized(b: Builder, x: Tensor, axis: int, size: Tensor) -> Tensor:
    """Truncate or zero-pad an axis to `size`."""
    if size.fact.entries == (x.dims[axis],):
        return x
    spare = b.sub(b.vector(size), b.size(x, axis))
    return b.pad(x, [0] * x.rank, [spare if i == axis % x.rank else 0 for i in range(x.rank)])
