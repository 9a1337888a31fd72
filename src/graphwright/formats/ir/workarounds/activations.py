"""Activation functions."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.activations import Clamp, HardSigmoid
from graphwright.rewrite import Replacement


@workaround(
    HardSigmoid,
    fault="Replaces HardSigmoid's alpha or beta with the default if it is 0",
    remedy="Multiply, Add and Clamp",
    when="Either is 0",
)
def hard_sigmoid_with_zero(b: Patcher, op: HardSigmoid, x: Tensor) -> Replacement:
    if 0 not in (op.alpha, op.beta):
        return None
    return b(Clamp(0.0, 1.0), b.add(b.mul(x, op.alpha), op.beta))
