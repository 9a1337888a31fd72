"""The streaming convolution of state-space and linear-attention models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphwright import dims
from graphwright.errors import Unsupported
from graphwright.graph import DType, Fact, Tensor
from graphwright.ops.activations import Swish
from graphwright.ops.composite import Composite
from graphwright.ops.convolution import Conv
from graphwright.ops.support.windows import Window, pad_spatial

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class CausalConvWithState(Composite):
    """A causal depthwise convolution over `past` + `x`. The second output is the next `past`."""

    dilation: int = 1
    swish: bool = False

    def output_types(self, x: Fact, *others: Fact | None) -> Sequence[DType]:
        return x.dtype, x.dtype

    def decompose(
        self,
        b: Builder,
        x: Tensor,
        weights: Tensor,
        bias: Tensor | None = None,
        past: Tensor | None = None,
    ) -> Sequence[Tensor]:
        channels = next((n for n in (*weights.dims[:1], *x.dims[1:2]) if isinstance(n, int)), None)
        if channels is None:
            raise Unsupported("the number of channels must be known before the model runs")
        length, history = b.size(x, 2), b.mul(b.sub(b.size(weights, 2), 1), self.dilation)
        whole = b.concat([past, x], 2) if past else pad_spatial(b, x, [history], [0])
        spare = 0 if dims.at_least(x.dims[2], 1) else 1  # a Conv cannot have an empty output
        y = b(Conv(Window.of(1, (), [self.dilation], (), [spare]), channels), whole, weights, bias)
        y = b.slice(y, 2, 0, length) if spare else y
        return b(Swish(), y) if self.swish else y, b.slice(whole, 2, length, None)
