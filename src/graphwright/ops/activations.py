"""Activation functions. Those that some target lacks are composites."""

from __future__ import annotations

from math import inf, isinf, pi, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from graphwright import dims
from graphwright.graph import Array, DType, Element, Fact, Inference, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Abs, Elementwise, Greater, Unary
from graphwright.ops.support.precision import in_f32, widened

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

__all__ = [
    "Celu",
    "Clamp",
    "Clip",
    "Elu",
    "Erf",
    "Gated",
    "Gelu",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "Mish",
    "PRelu",
    "Relu",
    "Selu",
    "Shrink",
    "Sigmoid",
    "Softplus",
    "Softsign",
    "Swish",
    "Tanh",
    "ThresholdedRelu",
]

GELU_CUBIC = 0.044715


class Activation(Unary, conforms=True):
    """Base of the activations. A subclass defines `formula`, which gets f32 or wider floats."""

    def formula(self, x: Array) -> Any:
        raise NotImplementedError

    def evaluate(self, x: Array) -> Array:  # type: ignore[override]
        return np.asarray(self.formula(widened(x)), x.dtype)


class Relu(Activation, conforms=True):
    """`max(x, 0)`."""

    @staticmethod
    def exact(x: dims.Dim) -> dims.Dim:
        return dims.maximum(x, 0)

    def formula(self, x: Array) -> Any:
        return np.maximum(x, 0)


class LeakyRelu(Activation, conforms=True):
    """`x` where it is positive, and `slope * x` elsewhere."""

    slope: float

    def formula(self, x: Array) -> Any:
        return _leaky(x, self.slope)


class PRelu(Elementwise):
    """`x` where it is positive, and `x * slope` elsewhere. `slope` must broadcast to x's shape.

    It does not conform to Elementwise, since `x` does not broadcast.
    """

    @staticmethod
    def function(x: Array, slope: Array) -> Any:
        return _leaky(x, slope)


class Clamp(Activation, conforms=True):
    """`min(max(x, low), high)`."""

    low: float = -inf
    high: float = inf

    def exact_value(self, dtype: DType, x: Any) -> Element | None:
        if not dtype.is_integer:
            return None
        x = x if isinf(self.low) else dims.maximum(x, int(self.low))
        return x if isinf(self.high) else dims.minimum(x, int(self.high))

    def bounds(self, dtype: DType) -> tuple[float | None, float | None]:
        """The effective bounds for this type, with None for a bound that never clips."""
        least, most = dtype.limits if dtype.is_integer else (-inf, inf)
        low, high = min(self.low, self.high, most), max(self.high, least)
        number = int if dtype.is_integer else float
        return number(low) if low > least else None, number(high) if high < most else None

    def formula(self, x: Array) -> Any:
        low, high = self.bounds(DType.of(x.dtype))
        return x if low is None and high is None else np.clip(x, low, high)


class Clip(Composite):
    """Clamp whose bounds are optional inputs instead of attributes."""

    def decompose(
        self, b: Builder, x: Tensor, low: Tensor | None = None, high: Tensor | None = None
    ) -> Tensor:
        x = b.maximum(x, b.scalar(low)) if low else x
        return b.minimum(x, b.scalar(high)) if high else x


class Sigmoid(Activation, conforms=True):
    """`1 / (1 + exp(-x))`."""

    def formula(self, x: Array) -> Any:
        return 1 / (1 + np.exp(-x))


class Tanh(Activation, conforms=True):
    """The hyperbolic tangent."""

    def formula(self, x: Array) -> Any:
        return np.tanh(x)


class Erf(Activation, conforms=True):
    """The Gauss error function."""

    def formula(self, x: Array) -> Any:
        from scipy.special import erf

        return erf(x)


class Softplus(Activation, conforms=True):
    """`log(1 + exp(x))`."""

    def formula(self, x: Array) -> Any:
        return np.logaddexp(x, 0)


class Elu(Activation, conforms=True):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    alpha: float = 1.0

    def formula(self, x: Array) -> Any:
        return np.where(x < 0, self.alpha * np.expm1(x), x)


class Selu(Activation, conforms=True):
    """`gamma * x` where `x` is positive, and `gamma * alpha * (exp(x) - 1)` elsewhere."""

    alpha: float
    gamma: float

    def formula(self, x: Array) -> Any:
        return self.gamma * Elu(self.alpha).formula(x)


class HardSigmoid(Activation, conforms=True):
    """`min(max(alpha * x + beta, 0), 1)`."""

    alpha: float
    beta: float

    def formula(self, x: Array) -> Any:
        return np.clip(self.alpha * x + self.beta, 0, 1)


class Gelu(Activation, Composite, conforms=True):
    """GELU: the exact erf form, or the tanh approximation if `approximate`."""

    approximate: bool = False

    def formula(self, x: Array) -> Any:
        if self.approximate:
            gate = np.tanh(x * (sqrt(2 / pi) + sqrt(2 / pi) * GELU_CUBIC * x * x))
        else:
            gate = Erf().formula(x * sqrt(0.5))
        gate += 1
        gate *= x
        gate *= 0.5
        return gate

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        """Emits the pattern that onnxruntime fuses back into a Gelu."""
        if self.approximate:
            cubic = b.mul(b.mul(x, b.mul(x, x)), GELU_CUBIC)
            gate = b(Tanh(), b.mul(b.add(x, cubic), sqrt(2 / pi)))
        else:
            gate = b(Erf(), b.div(x, sqrt(2)))
        return b.mul(b.mul(x, b.add(gate, 1)), 0.5)


class Swish(Activation, Composite, conforms=True):
    """`x * sigmoid(beta * x)`, which is SiLU if `beta` is 1."""

    beta: float = 1.0

    def formula(self, x: Array) -> Any:
        return x / (1 + np.exp(-self.beta * x))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.mul(x, b(Sigmoid(), x if self.beta == 1 else b.mul(x, self.beta)))


class HardSwish(Activation, Composite, conforms=True):
    """`x * min(max(x / 6 + 0.5, 0), 1)`."""

    def formula(self, x: Array) -> Any:
        return x * HardSigmoid(1 / 6, 0.5).formula(x)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.mul(x, b(HardSigmoid(1 / 6, 0.5), x))


class Mish(Activation, Composite, conforms=True):
    """`x * tanh(log(1 + exp(x)))`."""

    def formula(self, x: Array) -> Any:
        return x * np.tanh(np.logaddexp(x, 0))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.mul(x, b(Tanh(), b(Softplus(), x)))


class Softsign(Activation, Composite, conforms=True):
    """`x / (1 + abs(x))`."""

    def formula(self, x: Array) -> Any:
        return x / (1 + np.abs(x))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.div(x, b.add(b(Abs(), x), 1))


class Celu(Activation, Composite, conforms=True):
    """`max(x, 0) + min(alpha * (exp(x / alpha) - 1), 0)`."""

    alpha: float = 1.0

    def formula(self, x: Array) -> Any:
        return np.maximum(x, 0) + np.minimum(self.alpha * np.expm1(x / self.alpha), 0)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        if self.alpha == 1:
            return b(Elu(), x)
        if self.alpha > 0:
            return b.mul(b(Elu(), b.div(x, self.alpha)), self.alpha)
        from graphwright.ops.math import Expm1

        curve = b.mul(b(Expm1(), b.div(x, self.alpha)), self.alpha)
        return b.select(b.less(x, 0), curve, x)


class ThresholdedRelu(Activation, Composite, conforms=True):
    """`x` where it is above `threshold`, and 0 elsewhere."""

    threshold: float

    def formula(self, x: Array) -> Any:
        return np.where(x > self.threshold, x, 0)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        return b.select(b.apply(Greater(), x, self.threshold), x, 0)


class Shrink(Activation, Composite, conforms=True):
    """0 where `|x| <= threshold`; elsewhere `x` moved toward 0 by `bias`."""

    threshold: float
    bias: float

    def formula(self, x: Array) -> Any:
        upper = np.where(x > self.threshold, x - self.bias, 0)
        return np.where(x < -self.threshold, x + self.bias, upper)

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        real = x if x.dtype.is_float else b.cast(x, DType.f64)
        upper = b.select(b.less(self.threshold, real), b.sub(real, self.bias), 0)
        shrunk = b.select(b.less(real, -self.threshold), b.add(real, self.bias), upper)
        return b.cast(shrunk, x.dtype)


class Gated(Composite):
    """A gated activation such as SwiGLU: `activation(gate) * value`, with no broadcasting."""

    activation: Activation

    def infer(self, ctx: Inference, gate: Fact, value: Fact) -> Fact:
        shape = ctx.same_shape(gate.dims, value.dims, "the shapes of the gate and the value")
        return Fact(ctx.same_type(gate, value), shape)

    def decompose(self, b: Builder, gate: Tensor, value: Tensor) -> Tensor:
        return b.cast(b.mul(b(self.activation, in_f32(b, gate)), in_f32(b, value)), gate.dtype)


def _leaky(x: Array, slope: Array | float) -> Any:
    return np.maximum(x, 0) + np.minimum(x, 0) * slope  # several times faster than `np.where`
