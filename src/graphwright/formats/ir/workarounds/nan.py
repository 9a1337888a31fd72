"""Layers that turn a NaN into a number."""

from __future__ import annotations

from itertools import islice

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.math import IsNaN
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_SEARCH_LIMIT = 12  # tensors
_DEPTH = 8
_KEEP_SIGNS = "Reshaping", "Transpose", "Expand", "Convert", "Sqrt", "Reduction", "Pool"


@workaround(
    *("Relu", "Clamp", ops.Exp, ops.Maximum, ops.Minimum),
    fault="Turns a NaN into a number in ReLU, Clamp, Exp, Maximum and Minimum",
    remedy="A Select that restores the NaN",
    when="A root, logarithm or division just before may make one",
)
def lost_nan(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    if not inputs[0].dtype.is_float:
        return None
    suspects = list(filter(_may_be_nan, inputs))
    if not suspects:
        return None
    result = b(op, *inputs)
    for x in suspects:
        result = b.select(b(IsNaN(), x), x, result)
    return result


def _may_be_nan(x: Tensor) -> bool:
    sources = [x]
    for tensor in islice(sources, _SEARCH_LIMIT):
        if _makes_nan(tensor):
            return True
        if is_a(tensor.op, "Elementwise", "Reshaping", "Transpose"):
            sources += [t for t in tensor.operands if t.dtype.is_float and not t.weight]
    return False


def _makes_nan(x: Tensor) -> bool:
    """Can the op make a NaN of finite operands? Arithmetic on sizes does not count."""
    match x:
        case Tensor(ops.Log() | ops.Sqrt(), [operand]):
            return _sign(operand) < 0
        case Tensor(ops.Power(), [base, exponent]):
            return (exponent.fact.scalar or 0) % 1 != 0 and _sign(base) < 0
        case Tensor(ops.Divide(), [top, bottom]):
            return not (top.weight or bottom.weight or bottom.fact.values) and _sign(bottom) < 1
    return is_a(x.op, "Asin", "Acos", "Acosh", "Atanh")


def _sign(x: Tensor, depth: int = _DEPTH) -> int:
    """1 if the tensor is known to be positive, 0 if it is never negative, and otherwise -1."""
    if x.weight:
        least = min((chunk.min(initial=1) for chunk in x.weight.chunks()), default=1)
        return int(least > 0) - int(least < 0)
    if is_a(x.op, "Exp", "Sigmoid", "Softplus", "Softmax", "ShapeOf") or x.fact.values:
        return 1
    match x:
        case Tensor(ops.Multiply(), [left, right]) if left is right:
            return 0
        case Tensor(ops.Power(), [_, exponent]) if exponent.fact.scalar == 2:
            return 0
        case Tensor(ops.Add() | ops.Maximum() | ops.Multiply() | ops.Divide(), parts) if depth:
            low, high = sorted(_sign(part, depth - 1) for part in parts)
            is_sum = isinstance(x.op, ops.Add) and low >= 0
            return high if is_sum or isinstance(x.op, ops.Maximum) else low
    if is_a(x.op, "Clamp"):
        bound = x.op.bounds(x.dtype)[0]  # type: ignore[attr-defined]
        return -1 if bound is None else int(bound > 0) - int(bound < 0)
    least = 0 if is_a(x.op, "Abs", "Relu", "Sqrt", "ReduceL1", "ReduceL2") else -1
    if depth and is_a(x.op, *_KEEP_SIGNS):
        return max(least, _sign(x.operands[0], depth - 1))
    return least
