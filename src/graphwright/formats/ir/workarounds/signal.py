"""Fourier transforms."""

from __future__ import annotations

import numpy as np

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Array, Tensor
from graphwright.ops.signal import DFT, needs_exact_phases, resized, with_real_bins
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


@workaround(
    DFT,
    fault="Rounds the angles of a complex DFT, which costs 10⁻⁴ of the peak at 1,000 points",
    remedy="A convolution with a chirp, by DFTs of a power of two. If the length is dynamic, a "
    "warning",
    when="The length may be above 128, and no power of two",
)
def rough_dft(b: Patcher, op: DFT, x: Tensor, length: Tensor | None = None) -> Replacement:
    axis = resolve_axis(op.axis, x.rank)
    if op.onesided or length or not needs_exact_phases(size := x.dims[axis]):
        return None
    if isinstance(size, int):
        y = _by_chirp(b, x, axis, size, inverse=op.inverse)
        return with_real_bins(b, y, {axis: size}) if x.dims[-1] == 1 else y
    b.warn(
        "at a length that is no power of two, OpenVINO's Fourier transform is off by about 1e-4 "
        "of the peak for each 1,000 points; a static length or ONNX output has no such error"
    )
    return None


def _by_chirp(b: Patcher, x: Tensor, axis: int, size: int, *, inverse: bool) -> Tensor:
    """Bluestein's algorithm, from 2nk = n² + k² - (k - n)²."""
    places, padded = np.arange(size), 1 << (2 * size - 2).bit_length()
    chirp = np.exp((1j if inverse else -1j) * np.pi * (places**2 % (2 * size)) / size)
    kernel = np.zeros(padded, chirp.dtype)
    kernel[places] = kernel[-places] = chirp.conj() / (size if inverse else 1)

    def times(pairs: Tensor, factors: Array) -> Tensor:
        column = factors.reshape(-1, *[1] * (x.rank - axis - 1))
        real, imaginary = (b.constant(c, x.dtype) for c in (column.real, column.imag * [-1, 1]))
        return b.add(b.mul(pairs, real), b.mul(b.gather(pairs, [1, 0], -1), imaginary))

    signal = resized(b, times(resized(b, x, -1, b.constant(2)), chirp), axis, b.constant(padded))
    convolved = b(DFT(axis, inverse=True), times(b(DFT(axis), signal), np.fft.fft(kernel)))
    return times(b.slice(convolved, axis, 0, size), chirp)
