"""Linear and cubic interpolation weights. Coordinates are f32, as in the runtimes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from graphwright.graph import Tensor
from graphwright.ops.elementwise import Abs

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder, Operand

Mode = Literal["nearest", "linear", "cubic"]
RADIUS = {"linear": 1, "cubic": 2}  # kernel support: the weight is 0 beyond it
PILLOW_CUBIC_A = -0.5


def weigh(b: Builder, mode: Mode, offsets: Tensor, cubic_a: float = -0.75) -> Tensor:
    """The triangle (linear) or Keys (cubic) kernel, evaluated at `offsets`."""
    t = b.minimum(b(Abs(), offsets), RADIUS[mode])
    if mode == "linear":
        return b.sub(1, t)
    near = b.add(b.mul(b.sub(b.mul(t, cubic_a + 2), cubic_a + 3), b.mul(t, t)), 1)
    rest = b.sub(t, 2)
    far = b.mul(b.mul(b.sub(t, 1), cubic_a), b.mul(rest, rest))
    return b.select(b.less(t, 1), near, far)


def clamp(b: Builder, x: Tensor, low: Operand, high: Operand) -> Tensor:
    return b.minimum(b.maximum(x, low), high)
