"""Fourier transforms. A signal's last axis is `[real]` or `[real, imaginary]`."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import And, Or
from graphwright.ops.support.axes import resolve_axis, with_dim

_SHORT_LENGTH = 128  # up to this, phases in f32 cost less than 4e-5 of the peak


class DFT(Op):
    """The discrete Fourier transform along `axis`, of the signal truncated or padded to `length`.

    With `onesided` the signal is real, and its spectrum holds only the non-negative frequencies.
    """

    axis: int
    inverse: bool = False
    onesided: bool = False

    costly = True

    def infer(self, ctx: Inference, x: Fact, length: Fact | None = None) -> Fact:
        axis = resolve_axis(self.axis, x.rank)
        if axis == x.rank - 1 or dims.less(2, x.dims[-1]):
            raise InvalidModel(f"the last axis of {x} must be 1 (real) or 2 (complex)")
        if self.onesided and not self.inverse:
            ctx.same(x.dims[-1], 1, "for a real signal, the last dim and 1")
        is_real = self.onesided and self.inverse
        size = dims.maximum(2 * x.dims[axis] - 2, 0) if is_real else x.dims[axis]
        if length is not None:
            size = ctx.size_from(ctx.entries(length, 1)[0], "the length")
        if self.onesided and not self.inverse:
            size = dims.floordiv(size, 2) + 1
        return x.with_shape([*with_dim(x.dims[:-1], axis, size), 1 if is_real else 2])

    def evaluate(self, x: Array, length: Array | None = None) -> Array:
        wide = x.astype(np.float64)
        signal = wide[..., 0] + 1j * wide[..., 1] if x.shape[-1] == 2 else wide[..., 0]
        transform = getattr(np.fft, "i" * self.inverse + "r" * self.onesided + "fft")
        result = transform(signal, None if length is None else length.item(), self.axis % x.ndim)
        parts = [result.real, result.imag] if np.iscomplexobj(result) else [result]
        return np.stack(parts, -1).astype(x.dtype)


class STFT(Composite):
    """Short-time Fourier transform: `[batch, time, 1 or 2]` to `[batch, frames, bins, 2]`."""

    onesided: bool = True

    costly = True

    def decompose(
        self,
        b: Builder,
        signal: Tensor,
        step: Tensor,
        window: Tensor | None = None,
        length: Tensor | None = None,
    ) -> Tensor:
        time = b.size(signal, 1)
        width = b.size(window, 0) if window else b.scalar(b.vector(length or [time]))
        step = b.scalar(b.cast(step, DType.i64))
        starts = b.mul(b.range(0, b.add(b.div(b.sub(time, width), step), 1)), step)
        frames = b.gather(signal, b.add(b.unsqueeze(starts, 1), b.range(0, width)), 1)
        if window is not None:
            frames = b.mul(frames, b.unsqueeze(window, 1))
        return b(DFT(2, onesided=self.onesided), frames)


def resized(b: Builder, x: Tensor, axis: int, size: Tensor) -> Tensor:
    """Truncate or zero-pad an axis to `size`. OpenVINO may infer that a Pad never truncates."""
    wanted = size.fact.entries
    if not (wanted and dims.at_most(x.dims[axis], wanted[0])):
        x = b.slice(x, axis, None, size)
    if wanted == (x.dims[axis],):
        return x
    spare = b.sub(b.vector(size), b.size(x, axis))
    return b.pad(x, [0] * x.rank, [spare if i == axis % x.rank else 0 for i in range(x.rank)])


def with_real_bins(b: Builder, spectrum: Tensor, lengths: Mapping[int, Size]) -> Tensor:
    """A real signal's spectrum, given the length along each transformed axis.

    Its bins at 0 and at half the length are real. Rounding noise there would turn π into -π.
    """
    is_zero = b.constant([False, True])
    for axis, length in lengths.items():
        bins = b.unsqueeze(b.range(0, b.size(spectrum, axis)), *range(1, spectrum.rank - axis))
        is_zero = b(And(), is_zero, b(Or(), b.equal(bins, 0), b.equal(b.mul(bins, 2), length)))
    return b.select(is_zero, 0, spectrum)


def needs_exact_phases(length: Dim) -> bool:
    """May it be long, and no power of two? Runtimes then compute angles that grow with it."""
    is_power_of_two = isinstance(length, int) and length.bit_count() == 1
    return dims.highest(length) > _SHORT_LENGTH and not is_power_of_two
