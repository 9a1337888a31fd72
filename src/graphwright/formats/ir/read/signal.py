"""Fourier transforms: DFT, RDFT, their inverses, and STFT."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops import signal as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support.axes import resolve_axes
from graphwright.ops.support.known import known_ints


@reads("DFT", "IDFT", "RDFT", "IRDFT")
def dft(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor, sizes: Tensor | None = None) -> Tensor:
    """One 1-D DFT per axis. The last axis is the one-sided one: first in RDFT, last in IRDFT."""
    inverse, is_real = layer.op_type.startswith("I"), "R" in layer.op_type
    if is_real and not inverse:
        x = b.unsqueeze(x, -1)
    listed = list(enumerate(resolve_axes(known_ints(axes, "axes"), x.rank - 1)))
    for index, axis in listed if inverse else reversed(listed):
        op = ops.DFT(axis, inverse, onesided=is_real and index == len(listed) - 1)
        length = sizes and b.gather(b.vector(sizes), index)
        if length is not None and length.fact.ints is None:
            own = b.size(x, axis)
            own = b.mul(b.sub(own, 1), 2) if op.onesided and inverse else own
            length = b.select(b.less(length, 0), own, length)
        x = b(op, x, None if length and length.fact.ints == (-1,) else length)
    return b.squeeze(x, -1) if is_real and inverse else x


@reads("STFT")
def stft(
    b: Builder, layer: IrLayer, signal: Tensor, window: Tensor, length: Tensor, step: Tensor
) -> Tensor:
    spare = b.sub(b.vector(length), b.shape_of(window))
    before = b.div(spare, 2)
    window = b.pad(window, before, b.sub(spare, before))
    batched = b.unsqueeze(signal, *range(2 - signal.rank), 2)
    spectra = b(ops.STFT(), batched, b.scalar(step), window)
    if layer.flag("transpose_frames"):
        spectra = b.move_axis(spectra, 1, 2)
    return b.squeeze(spectra, *range(2 - signal.rank))
