"""ONNX's window functions, mel filter bank, and DFT with a run-time axis."""

from __future__ import annotations

from collections.abc import Sequence
from math import log, tau

from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.dynamic_axes import sizes_around
from graphwright.ops.elementwise import Exp, Floor, FloorMod, Log
from graphwright.ops.math import Cos
from graphwright.ops.signal import DFT
from graphwright.ops.support.precision import working_type

WINDOWS: dict[str, tuple[float, ...]] = {
    "HannWindow": (0.5, -0.5),
    "HammingWindow": (25 / 46, -21 / 46),
    "BlackmanWindow": (0.42, -0.5, 0.08),
}


class DFTDynamic(Composite):
    """A DFT whose axis is a run-time value, given as the last input."""

    transform: DFT

    def decompose(self, b: Builder, x: Tensor, length: Tensor | None, axis: Tensor) -> Tensor:
        axis = b.apply(FloorMod(), b.scalar(b.cast(axis, DType.i64)), x.rank)
        shape = b.sizes(x, 0, -1)
        rows = b.reshape(x, [sizes_around(b, shape, axis), b.size(x, -1)])
        result = b(self.transform.replace(axis=1), rows, length)
        sizes = b.select(b.equal(b.vector(range(x.rank - 1)), axis), b.size(result, 1), shape)
        return b.reshape(result, [sizes, b.size(result, 3)])


class CosineWindow(Composite):
    """A cosine-sum window: `sum(weights[k] * cos(k * angle))`, with one period over `size`."""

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


class MelWeightMatrix(Composite):
    """A triangular mel filter bank, `[length // 2 + 1, bands]`, with edges rounded down to bins."""

    dtype: DType

    def decompose(
        self, b: Builder, bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor
    ) -> Tensor:
        bands, length = b.scalar(bands), b.scalar(length)

        def real(x: Tensor) -> Tensor:
            return b.cast(x, DType.f64)

        # The mel scale's constant factor (2595) cancels, so it is left out.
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
