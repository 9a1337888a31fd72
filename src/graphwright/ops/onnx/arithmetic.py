"""ONNX's mixed-type Pow and its variadic elementwise ops."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING

from graphwright.graph import DType, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import (
    Add,
    Elementwise,
    Power,
)

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


class MixedPower(Composite):
    """Pow with an exponent of a different element type. The result has the base's type."""

    def decompose(self, b: Builder, base: Tensor, exponent: Tensor) -> Tensor:
        if base.dtype.is_float:
            dtype = max(base.dtype, DType.f32, key=lambda dtype: dtype.bits)
        else:
            dtype = DType.f64 if exponent.dtype.is_float else base.dtype
        return b.cast(b(Power(), b.cast(base, dtype), b.cast(exponent, dtype)), base.dtype)


class Variadic(Composite):
    """A binary op applied left to right over any number of inputs."""

    step: Elementwise

    def decompose(self, b: Builder, *inputs: Tensor) -> Tensor:
        return reduce(lambda x, y: b(self.step, x, y), inputs)


class Mean(Composite):
    """The mean of its inputs."""

    def decompose(self, b: Builder, *inputs: Tensor) -> Tensor:
        return b.div(Variadic(Add()).decompose(b, *inputs), len(inputs))
