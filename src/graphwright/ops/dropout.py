"""Dropout that may be in training mode. Inference-mode dropout is the identity, and has no op."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphwright.graph import DType, Effect, Fact, Inference, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import GreaterEqual
from graphwright.ops.random import RandomUniform

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class Dropout(Composite):
    """If `training`, zeroes about `ratio` of the elements and scales up the rest.

    The second output is the mask of the kept elements.
    """

    seed: int | None = None

    purity = Effect.RANDOM

    def infer(self, ctx: Inference, x: Fact, ratio: Fact, training: Fact) -> Sequence[Fact]:
        return x.without_values(), x.with_dtype(DType.boolean)

    def decompose(self, b: Builder, x: Tensor, ratio: Tensor, training: Tensor) -> Sequence[Tensor]:
        share = b.select(b.scalar(training), b.cast(b.scalar(ratio), DType.f32), 0)
        kept = b(GreaterEqual(), b(RandomUniform(DType.f32, self.seed), b.shape_of(x)), share)
        return b.select(kept, b.div(x, b.cast(b.sub(1, share), x.dtype)), 0), kept
