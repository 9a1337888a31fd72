"""Softplus far below zero."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Op, Result, Tensor
from graphwright.ops.elementwise import Exp
from graphwright.passes.precision.demands import is_a
from graphwright.passes.precision.sensitivity import is_sensitive
from graphwright.rewrite import Replacement

_TAIL = -4  # below this, three terms of the series are as accurate as the layer


@workaround(
    "Softplus",
    fault="Loses the digits of Softplus below -4, and gives 0 below -17",
    remedy="A series in `exp(x)` for that range",
    when="The result is an output, or reaches a logarithm, a divisor or a comparison",
)
def softplus_tail(b: Patcher, op: Op, x: Tensor) -> Replacement:
    result = b.root.output
    if not x.dtype.is_float or not (_is_output(result) or is_sensitive(result)):
        return None
    small = b(Exp(), x)
    series = b.mul(small, b.add(b.mul(small, b.add(b.mul(small, 1 / 3), -1 / 2)), 1))
    return b.select(b.less(x, _TAIL), series, b(op, x))


def _is_output(x: Tensor, depth: int = 3) -> bool:
    """Is it an output, at most rearranged or scaled?"""
    keeps_digits = "Rearrangement", "Negative", "Multiply", "Convert"
    return any(
        isinstance(user.op, Result)
        or (depth and is_a(user.op, *keeps_digits) and _is_output(user.output, depth - 1))
        for user in x.consumers
    )
