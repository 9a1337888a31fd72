"""Turning a `while` loop with an induction variable into a `for` loop with a trip count."""

from __future__ import annotations

from graphwright import dims
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import LONGEST
from graphwright.ops.elementwise import Add, Convert, Greater, GreaterEqual, Less, LessEqual
from graphwright.ops.shape import Reshaping
from graphwright.passes.control_flow.plans import (
    Carried,
    Derivation,
    LoopPlan,
    conjunction,
    conjuncts,
    plan_rule,
)
from graphwright.rewrite import Replacement, Rewriter

_WIDE = DType.i32, DType.i64
_SMALL = 2**16  # offsets below this are treated as safe from overflow


def _number(tensor: Tensor) -> int | None:
    ints = tensor.fact.ints
    return ints[0] if ints and len(ints) == 1 and abs(ints[0]) < _SMALL else None


def _start(value: Carried) -> int | None:
    """The initial value of a loop-carried value, if it is a counter with step 1."""
    if isinstance(value.next.op, Add) and value.state in value.next.operands:
        steps = [_number(x) for x in value.next.operands if x is not value.state]
        counts = steps == [1] and value.state.dtype in _WIDE
        return _number(value.first) if counts and value.state.shape == value.first.shape else None
    return None


def offset_from_iteration(plan: LoopPlan, tensor: Tensor) -> int | None:
    """`k`, if the tensor's single element is the iteration number plus `k`."""
    offset = 0
    while tensor is not plan.iteration:
        match tensor:
            case Tensor(Reshaping() | Convert(), [x, *_]) if tensor.dtype in _WIDE:
                tensor = x
            case Tensor(Add(), [x, y]) if (number := _number(y)) is not None:
                tensor, offset = x, offset + number
            case Tensor(Add(), [x, y]) if (number := _number(x)) is not None:
                tensor, offset = y, offset + number
            case _:
                start = next((_start(c) for c in plan.carried if c.state is tensor), None)
                return None if start is None else offset + start
    return offset


def _as_less(condition: Tensor) -> tuple[Tensor, Tensor, int] | None:
    """`x`, `y` and `k`, if the condition says that the integer `x` is less than `y + k`."""
    while isinstance(condition.op, Reshaping):
        condition = condition.operands[0]
    op = condition.op
    if not isinstance(op, Less | LessEqual | Greater | GreaterEqual):
        return None
    x, y = condition.operands[:: 1 if isinstance(op, Less | LessEqual) else -1]
    return (x, y, int(isinstance(op, LessEqual | GreaterEqual))) if x.dtype in _WIDE else None


@plan_rule(LoopPlan)
def count_trips(b: Rewriter, plan: LoopPlan) -> Replacement:
    """Turn a condition `i < n`, with a counter `i` and a loop-invariant `n`, into a trip limit."""
    entry, others, limits = conjuncts(plan.going), [], []
    for condition in plan.conditions:
        counter, inner, slack = _as_less(condition) or (None, condition, 0)
        offset = offset_from_iteration(plan, counter) if counter else None
        bound = _outside(b, plan, inner)
        if offset is None or offset <= slack or bound is None:
            others.append(condition)
            continue
        # The loop continues while iteration + offset < bound + slack. That is tested after each
        # iteration, so it does not guard the first one.
        start = offset - 1 - slack
        checks = [test for test in entry if _says_less(test, start, bound)]
        entry = [test for test in entry if test not in checks]
        limits.append(_distance(b, start, bound, least=0 if checks else 1))
    if not limits:
        return None
    for limit in limits:
        plan.limit = _smaller(b, limit, plan.limit) if plan.limit else limit
    plan.conditions, plan.going = others, conjunction(b, entry)
    return plan.replacement(plan.build(b))


def _outside(b: Builder, plan: LoopPlan, inner: Tensor) -> Tensor | None:
    """The outer form of a constant or a capture, or of a cast of one."""
    if isinstance(inner.op, Convert):
        source = _outside(b, plan, inner.operands[0])
        return source and b(inner.op, source)
    return b(inner.op) if inner.weight else plan.outside.get(inner)


def _says_less(condition: Tensor, number: int, bound: Tensor) -> bool:
    """Is the condition `number < bound`?"""
    x, y, slack = _as_less(condition) or (None, None, 0)
    same = y is bound or bool(y and y.fact.entries and y.fact.entries == bound.fact.entries)
    return same and x is not None and _number(x) == number + slack


def _distance(b: Builder, start: int, stop: Tensor, least: int) -> Tensor:
    """`max(stop - start, least)`, without overflow."""
    stop = b.cast(b.scalar(stop), DType.i64)
    if not (stop.fact.entries and dims.at_least(stop.fact.entries[0], start + least)):
        stop = b.maximum(stop, start + least)
    return b.sub(stop, start) if start else stop


def _smaller(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if x.fact.entries and y.fact.entries:
        (first,), (second,) = x.fact.entries, y.fact.entries
        if dims.at_most(first, second) or dims.at_least(second, LONGEST):
            return x
    return b.minimum(x, y)


@plan_rule(LoopPlan)
def count_with_the_iteration(b: Rewriter, plan: LoopPlan) -> Replacement:
    """Replace a loop-carried counter that starts at 0 with the loop's iteration number."""
    counters = [c for c in plan.carried if _start(c) == 0 and c.state.shape == ()]
    counters = [c for c in counters if not c.output.consumers or plan.trips]
    if not counters:
        return None
    lasts = {}
    for _, state, _, output in counters:
        plan.derived[state] = _iteration_as(plan, state.dtype)
        if plan.trips:
            lasts[output] = b.cast(_distance(b, 0, plan.trips, least=0), state.dtype)
    plan.carried = [value for value in plan.carried if value not in counters]
    return plan.replacement(plan.build(b) | lasts)


def _iteration_as(plan: LoopPlan, dtype: DType) -> Derivation:
    return lambda body, given: body.cast(given[plan.iteration], dtype)


RULES = [count_trips, count_with_the_iteration]
