"""Softplus far below zero."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import DType, Op, Result, Tensor
from graphwright.graph.search import downstream
from graphwright.ops.elementwise import Exp
from graphwright.passes.precision.demands import is_a
from graphwright.passes.precision.sensitivity import is_sensitive
from graphwright.rewrite import Replacement

_TAIL = -4  # below this, three terms of the series are as accurate as f32
_KEEP_DIGITS = "Rearrangement", "Negative", "Multiply", "Divide", "Convert", "Select"
_SEARCH_LIMIT = 8  # tensors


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
    return b.select(b.less(x, _TAIL * (3 if x.dtype is DType.f64 else 1)), series, b(op, x))


def _is_output(x: Tensor) -> bool:
    """Is it an output, at most rearranged, scaled or masked?"""
    scaled = downstream(x, lambda node: is_a(node.op, *_KEEP_DIGITS), _SEARCH_LIMIT)
    return any(isinstance(user.op, Result) for y in scaled for user in y.consumers)
