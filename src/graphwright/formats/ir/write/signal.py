"""Fourier transforms: DFT, RDFT and their inverses."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import signal as ops
from graphwright.ops.support.axes import resolve_axis
from graphwright.rewrite import Replacement


@writes(ops.DFT)
def dft(b: LayerBuilder, op: ops.DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    axis = resolve_axis(op.axis, x.rank)
    if op.onesided and op.inverse:
        if length is not None:  # the CPU plugin is wrong if frequency bins are missing
            x = _resized(b, x, axis, b.add(b.div(length, 2), 1))
        inputs = [_resized(b, x, -1, b.constant(2)), b.vector([axis])]
        inputs += [b.vector(length)] if length else []
        real = x.fact.with_shape(b.root.output.dims[:-1])
        return b.unsqueeze(b.emit("IRDFT", 9, inputs, [real])[0], -1)
    if length is not None:  # the CPU plugin cannot always pad, nor take a computed length
        x = _resized(b, x, axis, length)
    if op.onesided and x.fact.static_shape is not None:
        return b.layer("RDFT", 9, b.squeeze(x, -1), [axis])
    if op.onesided:  # the CPU plugin's RDFT can crash on dynamic sizes
        half = b.add(b.div(b.size(x, axis), 2), 1)
        return b.slice(b(ops.DFT(axis), x), axis, 0, half)
    return b.layer("IDFT" if op.inverse else "DFT", 7, _resized(b, x, -1, b.constant(2)), [axis])


def _resized(b: LayerBuilder, x: Tensor, axis: int, size: Tensor) -> Tensor:
    """Truncate or zero-pad an axis to `size`."""
    if size.fact.entries == (x.dims[axis],):
        return x
    spare = b.sub(b.vector(size), b.size(x, axis))
    return b.pad(x, [0] * x.rank, [spare if i == axis % x.rank else 0 for i in range(x.rank)])
