"""ONNX-specific normalisations: old opsets' Softmax and LayerNorm, and LayerNorm's statistics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.normalization import (
    LayerNorm,
    Normalization,
    affine,
    moments,
)
from graphwright.ops.shape import Flatten
from graphwright.ops.softmax import AlongAxis

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class LegacyLayerNorm(LayerNorm, conforms=True):
    """A LayerNorm in an `opset` that predates ONNX's definition, as onnxruntime emits and runs."""

    opset: int


class LegacySoftmax(Normalization, conforms=True):
    """Softmax-like ops before opset 13: `inner` on the input flattened to 2-D at its axis."""

    inner: AlongAxis

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        rows = b(Flatten(self.inner.axis), x)
        return b.reshape(b(self.inner.replace(axis=1), rows), b.shape_of(x))


class LayerNormStatistics(Composite):
    """LayerNorm that also outputs the mean and the inverse standard deviation, both as `dtype`."""

    norm: LayerNorm
    dtype: DType

    def output_types(self, x: Fact, *parameters: Fact | None) -> Sequence[DType]:
        return x.dtype, self.dtype, self.dtype

    def decompose(
        self, b: Builder, x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None
    ) -> Sequence[Tensor]:
        mean, centred, variance = moments(b, x, self.norm.axes(x))
        factor = b.div(1, b(Sqrt(), b.add(variance, self.norm.epsilon)))
        y = affine(b, b.cast(b.mul(centred, factor), x.dtype), scale, bias)
        return y, b.cast(mean, self.dtype), b.cast(factor, self.dtype)
