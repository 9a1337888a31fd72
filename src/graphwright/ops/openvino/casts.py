"""Decoding OpenVINO's 4-bit NormalFloat type."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.casts import BitCast
from graphwright.ops.composite import Composite

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder
_NORMAL_FLOATS = (  # quantiles of the normal distribution
    *(-1.0, -0.6961928, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.091050036, 0.0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1.0),
)


class FromNormalFloat(Composite):
    """Dequantises nf4 codes through their 16-entry lookup table."""

    to: DType

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return x.with_dtype(self.to)

    def decompresses(self, x: Fact) -> bool:
        return True

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        codes = b.cast(b(BitCast(DType.u4), x), DType.i32)
        return b.gather(b.constant(np.array(_NORMAL_FLOATS).astype(self.to.numpy)), codes)
