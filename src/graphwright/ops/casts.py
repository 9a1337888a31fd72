"""Casts that `Convert` does not cover: to narrow floats, bit casts, and to and from strings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Unary

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

Rounding = Literal["up", "down", "nearest"]

LARGEST = {
    DType.f8e4m3: 448.0,
    DType.f8e4m3fnuz: 240.0,
    DType.f8e5m2: 57344.0,
    DType.f8e5m2fnuz: 57344.0,
    DType.f6e2m3: 7.5,
    DType.f6e3m2: 28.0,
    DType.f4e2m1: 6.0,
}


class SaturatingConvert(Composite):
    """A cast to a narrow float that clamps out-of-range values to the finite range."""

    to: DType

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return x.with_dtype(self.to)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        wide = x if x.dtype.is_float and x.dtype.bits > 8 else b.cast(x, DType.f32)
        return b.cast(b(Clamp(-LARGEST[self.to], LARGEST[self.to]), wide), self.to)


class ToPowerOfTwo(Unary, conforms=True):
    """A cast of `|x|` to f8e8m0. Out-of-range values are clamped if `saturate`, or become NaN."""

    rounding: Rounding = "up"
    saturate: bool = True

    def result_type(self, dtype: DType) -> DType:
        return DType.f8e8m0

    def evaluate(self, *inputs: Array) -> Array:
        x = np.abs(inputs[0].astype(np.float64))
        fraction, exponent = np.frexp(np.clip(x, 2.0**-127, 2.0**127))  # 0.5 <= fraction < 1
        carry = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": 0}[self.rounding]
        valid = ~np.isnan(x) if self.saturate else (x >= 2.0**-127) & (x <= 2.0**127)
        codes = np.where(valid, exponent + 126 + carry, 255).astype(np.uint8)
        return codes.view(DType.f8e8m0.numpy)


class BitCast(Unary, conforms=True):
    """Reinterprets the bits as another type of the same width."""

    to: DType

    def infer(self, ctx: Inference, x: Fact) -> Fact:  # type: ignore[override]
        if x.dtype.bits not in (0, self.to.bits) or DType.string in (x.dtype, self.to):
            raise InvalidModel(f"the bits of {x.dtype} cannot be read as {self.to}")
        return x.with_dtype(self.to)

    def output_types(self, *inputs: Fact) -> Sequence[DType]:
        return [self.to]

    def evaluate(self, *inputs: Array) -> Array:
        return inputs[0].view(self.to.numpy)


class FormatNumber(Unary, conforms=True):
    """Casts numbers to strings. A float has up to 8 significant digits, as in onnxruntime."""

    def result_type(self, dtype: DType) -> DType:
        return DType.string

    def evaluate(self, *inputs: Array) -> Array:
        (x,) = inputs
        if DType.of(x.dtype).is_float:
            plain = (f"{number:.8g}" for number in x.astype(np.float64).flat)
            texts = [text.replace("nan", "NaN").replace("inf", "INF") for text in plain]
        else:
            texts = [str(int(number)) for number in x.flat]
        return np.array(texts, object).reshape(x.shape)


class ParseNumber(Unary, conforms=True):
    """Casts strings to numbers. For an integer type, the fractional part is dropped."""

    to: DType

    def result_type(self, dtype: DType) -> DType:
        return self.to

    def evaluate(self, *inputs: Array) -> Array:
        (x,) = inputs
        if self.to.is_integer:  # parsing as float would round large integers
            whole = (int(t) if t.strip(" +-").isdigit() else int(float(t)) for t in x.flat)
            numbers: Array = np.array([number % 2**64 for number in whole], np.uint64)
        else:
            numbers = np.array([float(text) for text in x.flat])
        return numbers.astype(self.to.numpy).reshape(x.shape)


def saturating_cast(b: Builder, x: Tensor, to: DType, *, saturate: bool = True) -> Tensor:
    """A cast that can saturate to f8. Narrower floats have no inf or NaN, so always saturate."""
    needed = saturate and to.bits == 8 and to in LARGEST
    return b(SaturatingConvert(to), x) if needed else b.cast(x, to)
