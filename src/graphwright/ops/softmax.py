"""Softmax, LogSoftmax and Hardmax."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright.graph import Array, Fact, Inference, Op, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.reductions import (
    ReduceMax,
    ReduceMin,
)
from graphwright.ops.support.axes import resolve_axis
from graphwright.ops.support.precision import widened

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class AlongAxis(Op):
    """A shape-preserving op that works on each 1-D slice along `axis`."""

    axis: int

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        resolve_axis(self.axis, x.rank)
        return x.without_values()

    def _minus_max(self, x: Array) -> Array:
        wide = widened(x)
        shifted: Array = wide - wide.max(self.axis, keepdims=True, initial=-np.inf)
        return shifted


class Softmax(AlongAxis, conforms=True):
    def evaluate(self, x: Array) -> Array:
        weights = self._minus_max(x)
        np.exp(weights, out=weights)
        weights /= weights.sum(self.axis, keepdims=True)
        return np.asarray(weights, x.dtype)


class LogSoftmax(AlongAxis, conforms=True):
    def evaluate(self, x: Array) -> Array:
        shifted = self._minus_max(x)
        shifted -= np.log(np.exp(shifted).sum(self.axis, keepdims=True))
        return np.asarray(shifted, x.dtype)


class Hardmax(AlongAxis, Composite, conforms=True):
    """1 at the first maximum along `axis`, and 0 elsewhere."""

    def evaluate(self, x: Array) -> Array:
        marks = np.zeros_like(x)
        if x.size:
            np.put_along_axis(marks, x.argmax(self.axis, keepdims=True), 1, self.axis)
        return marks

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        axis = resolve_axis(self.axis, x.rank)
        length = b.size(x, axis)
        places = b.unsqueeze(b.range(0, length), *range(1, x.rank - axis))
        peaks = b.select(b.equal(x, b.reduce(ReduceMax, x, [axis], keep_dims=True)), places, length)
        return b.cast(b.equal(places, b.reduce(ReduceMin, peaks, [axis], keep_dims=True)), x.dtype)
