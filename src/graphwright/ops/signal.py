"""Fourier transforms and their windows. A signal's last axis is `[real]` or `[real, imaginary]`."""

from __future__ import annotations

from collections.abc import Sequence
from math import log, tau

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.ops.axes import resolve_axis, with_dim
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Exp, Floor, FloorMod, Log
from graphwright.ops.late_axes import sizes_around
from graphwright.ops.maths import Cos
from graphwright.ops.precision import working_type


class DFT(Op):
    """Along `axis`, of the signal cut or padded to `length`.

    With `onesided` the signal is real, and only the first half of its spectrum is given.
    """

    axis: int
    inverse: bool = False
    onesided: bool = False

    def infer(self, ctx: Inference, x: Fact, length: Fact | None = None) -> Fact:
        axis = resolve_axis(self.axis, x.rank)
        if axis == x.rank - 1 or dims.less(2, x.dims[-1]):
            raise InvalidModel(f"the last axis of {x} must hold the parts of a number")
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


class DFTAt(Composite):
    """`transform`, along the axis that the last input gives."""

    transform: DFT

    def decompose(self, b: Builder, x: Tensor, length: Tensor | None, axis: Tensor) -> Tensor:
        axis = b.apply(FloorMod(), b.scalar(b.cast(axis, DType.i64)), x.rank)
        shape = b.sizes(x, 0, -1)
        rows = b.reshape(x, [sizes_around(b, shape, axis), b.size(x, -1)])
        result = b(self.transform.replace(axis=1), rows, length)
        sizes = b.select(b.equal(b.vector(range(x.rank - 1)), axis), b.size(result, 1), shape)
        return b.reshape(result, [sizes, b.size(result, 3)])


class STFT(Composite):
    """From signals `[batch, time, parts]` to spectra `[batch, frames, bins, 2]`."""

    onesided: bool = True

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


class CosineWindow(Composite):
    """`sum(weights[k] * cos(k * angle))`, where the angle turns once over the given size."""

    weights: tuple[float, ...]
    periodic: bool
    dtype: DType

    def decompose(self, b: Builder, size: Tensor) -> Tensor:
        size, wide = b.scalar(size), working_type(self.dtype)
        period = b.cast(size if self.periodic else b.sub(size, 1), wide)
        angles = b.mul(b.cast(b.range(0, size), wide), b.div(tau, period))
        total = b.constant(self.weights[0], wide)
        for k, weight in enumerate(self.weights[1:], 1):
            total = b.add(total, b.mul(b(Cos(), b.mul(angles, k)), weight))
        return b.cast(total, self.dtype)

    def output_types(self, size: Fact) -> Sequence[DType]:
        return [self.dtype]


WINDOWS: dict[str, tuple[float, ...]] = {
    "HannWindow": (0.5, -0.5),
    "HammingWindow": (25 / 46, -21 / 46),
    "BlackmanWindow": (0.42, -0.5, 0.08),
}


class MelWeightMatrix(Composite):
    """Triangular filters on the mel scale, `[length // 2 + 1, bands]`, with corners on bins."""

    dtype: DType

    def decompose(
        self, b: Builder, bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor
    ) -> Tensor:
        bands, length = b.scalar(bands), b.scalar(length)

        def real(x: Tensor) -> Tensor:
            return b.cast(x, DType.f64)

        # The scale's constant factor cancels.
        first, last = (
            b.sub(b(Log(), b.add(real(b.scalar(f)), 700)), log(700)) for f in (low, high)
        )
        count = b.add(bands, 2)
        mels = b.add(first, b.mul(real(b.range(0, count)), b.div(b.sub(last, first), real(count))))
        hertz = b.maximum(b.mul(b.sub(b(Exp(), mels), 1), 700), 0)
        corners = b(Floor(), b.div(b.mul(hertz, real(b.add(length, 1))), real(b.scalar(rate))))
        left, peak, right = (b.gather(corners, b.add(b.range(0, bands), i)) for i in range(3))
        bins = b.unsqueeze(real(b.range(0, b.add(b.div(length, 2), 1))), 1)
        reach = b.select(b.less(bins, peak), b.sub(peak, left), b.sub(right, peak))
        offset = b.maximum(b.sub(bins, peak), b.sub(peak, bins))
        return b.cast(b.maximum(b.sub(1, b.div(offset, b.maximum(reach, 1))), 0), self.dtype)
