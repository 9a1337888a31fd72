"""Comparisons with NaN or infinity, and the booleans that comparisons give."""

from __future__ import annotations

from math import inf

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.math import IsInf
from graphwright.rewrite import Replacement

_JOIN_A_SELECT = ops.Maximum, ops.Minimum, ops.Abs, ops.Select  # in one kernel


@workaround(
    ops.Greater,
    ops.GreaterEqual,
    fault="Finds Greater and GreaterEqual true of a NaN, on some processors",
    remedy="Less or LessEqual, with the operands swapped",
    when="The operands are floats",
)
def greater_with_nan(b: Patcher, op: Op, x: Tensor, y: Tensor) -> Replacement:
    mirrored = ops.Less() if isinstance(op, ops.Greater) else ops.LessEqual()
    return b(mirrored, y, x) if x.dtype.is_float else None


@workaround(
    IsInf,
    fault="Finds no infinity with an IsInf that it fuses to the arithmetic before",
    remedy="A comparison with infinity",
    when="The operand is computed",
)
def fused_infinity_test(b: Patcher, op: IsInf, x: Tensor) -> Replacement:
    if not x.operands or not x.dtype.is_float or not (op.negative or op.positive):
        return None
    x = b.cast(x, DType.f32)  # the plugin would make an infinite f64 constant finite
    if op.negative and op.positive:
        return b.equal(b(ops.Abs(), x), inf)
    return b.equal(x, inf if op.positive else -inf)


@workaround(
    ops.Convert,
    fault="Casts a NaN to false",
    remedy="NotEqual to 0",
    when="A float is cast to a boolean",
)
def nan_to_boolean(b: Patcher, op: ops.Convert, x: Tensor) -> Replacement:
    if op.to is not DType.boolean or not x.dtype.is_float or x.dtype.bits < 16:
        return None
    return b.apply(ops.NotEqual(), x, 0)


@workaround(
    ops.Convert,
    fault="Cannot compile a cast to a boolean that reads a layer with several outputs",
    remedy="NotEqual to 0",
    when="Integers from a TopK, a Split or the like are cast to a boolean",
)
def boolean_from_several(b: Patcher, op: ops.Convert, x: Tensor) -> Replacement:
    if op.to is not DType.boolean or not x.dtype.is_integer or len(x.producer.outputs) == 1:
        return None
    return b.apply(ops.NotEqual(), x, 0)


@workaround(
    ops.Select,
    fault="Cannot compile a Select whose condition is also one of its choices",
    remedy="LogicalOr or LogicalAnd",
    when="Always",
)
def condition_as_choice(
    b: Patcher, op: Op, condition: Tensor, then: Tensor, otherwise: Tensor
) -> Replacement:
    if condition is then:
        return b(ops.Or(), condition, otherwise)
    return b(ops.And(), condition, then) if condition is otherwise else None


@workaround(
    ops.Select,
    fault="Selects integers in f32, if it fuses a dynamic Select to the layer of its condition",
    remedy="The condition as an integer, compared with 0",
    when="The condition is logic or a test of floats, and the integers may be beyond 2²⁴",
)
def wide_integer_choice(
    b: Patcher, op: Op, condition: Tensor, then: Tensor, otherwise: Tensor
) -> Replacement:
    y = b.root.output
    if not y.dtype.is_integer or y.fact.static_shape is not None or not _is_fused(condition):
        return None
    from graphwright.formats.ir.workarounds.exact_sums import may_be_rounded

    while y.has_one_consumer and isinstance(next(iter(y.consumers)).op, _JOIN_A_SELECT):
        y = next(iter(y.consumers)).output
    if not may_be_rounded(y):
        return None
    return b(op, b.sealed(ops.Less(), *b.alike(0, b.cast(condition, DType.i32))), then, otherwise)


def _is_fused(condition: Tensor) -> bool:
    """The plugin fuses neither a cast nor a comparison of integers to the layer after it."""
    if isinstance(condition.op, ops.Predicate):
        return not condition.operands[0].dtype.is_integer
    return isinstance(condition.op, ops.And | ops.Or | ops.Xor | ops.Not)
