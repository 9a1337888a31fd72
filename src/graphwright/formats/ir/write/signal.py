"""Fourier transforms and their windows."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import signal as ops
from graphwright.ops.axes import resolve_axis
from graphwright.rewrite import Replacement


@writes(ops.DFT)
def dft(b: LayerBuilder, op: ops.DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    along = [b.vector(part) for part in ([resolve_axis(op.axis, x.rank)], length) if part]
    if op.onesided and not op.inverse:
        return b.layer("RDFT", 9, b.squeeze(x, -1), *along)
    if x.dims[-1] != 2:
        x = b.pad(x, [0] * x.rank, [*[0] * (x.rank - 1), b.sub(2, b.size(x, -1))])
    if not op.onesided:
        return b.layer("IDFT" if op.inverse else "DFT", 7, x, *along)
    real = x.fact.with_shape(b.root.output.dims[:-1])
    return b.unsqueeze(b.emit("IRDFT", 9, [x, *along], [real])[0], -1)
