"""State variables, which keep their values from one call of a model to the next."""

from __future__ import annotations

import numpy as np

from graphwright.graph import Array, DType, Effect, Fact, Inference, Op


class ReadValue(Op):
    """A variable's value from the previous call.

    On the first call, and in the evaluator, it is the optional input, or else zeros.
    """

    variable: str
    dtype: DType
    shape: tuple[int | None, ...] | None  # None for a dim or rank that varies between calls

    purity = Effect.STATEFUL

    def infer(self, ctx: Inference, first: Fact | None = None) -> Fact:
        if self.shape is None:
            return Fact(self.dtype, None)
        return Fact(self.dtype, [ctx.fresh() if size is None else size for size in self.shape])

    def evaluate(self, first: Array | None = None) -> Array:
        if first is None:
            return np.zeros([size or 0 for size in self.shape or ()], self.dtype.numpy)
        return first


class Assign(Op):
    """Stores a variable's value for the next call, and returns that value."""

    variable: str

    purity = Effect.STATEFUL

    def infer(self, ctx: Inference, value: Fact) -> Fact:
        return value.without_values()

    def evaluate(self, value: Array) -> Array:
        return value
