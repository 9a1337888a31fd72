"""Which tensors the plugin takes for constants."""

from __future__ import annotations

from functools import cache

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import dependent_copy, some_input
from graphwright.graph import Effect, Op, Parameter, Tensor
from graphwright.graph.search import reachable
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import Select
from graphwright.ops.shape import ShapeOf
from graphwright.passes.captures import captured
from graphwright.passes.matching import uniform
from graphwright.rewrite import Replacement

_REACH = 16  # ops


def is_fed(x: Tensor) -> bool:
    """Do the values of an input reach it? A variable is no input."""
    return any(isinstance(y.op, Parameter) and not captured(y) for y in reachable([x], _sources))


def is_stored(x: Tensor) -> bool:
    """Is it a weight, or computed from weights alone? The plugin folds it, or decompresses it."""

    @cache
    def follows(y: Tensor, reach: int) -> bool:
        if outer := captured(y):
            return follows(outer, reach)
        if y.weight or not reach or not y.operands or y.op.effect is not Effect.PURE:
            return y.weight is not None
        return all(follows(operand, reach - 1) for operand in y.operands)

    return follows(x, _REACH)


def _sources(x: Tensor) -> list[Tensor]:
    match x:
        case Tensor(Parameter()) if outer := captured(x):
            return [outer]
        case Tensor(ShapeOf()):  # it is folded once the shape is static
            return []
        case Tensor(Select(), [condition, then, otherwise]) if uniform(condition) is not None:
            return [then if uniform(condition) else otherwise]
    return x.operands


@workaround(
    "Loop",
    fault="Takes a loop over constants for a constant, and then refuses its dynamic shape",
    remedy="A copy of one constant that seems to read an input",
    when="The loop reads only constants, and a result's shape is not known",
)
def loop_over_constants(b: Patcher, op: Op, *inputs: Tensor | None) -> Replacement:
    *others, last = inputs
    is_static = all(y.fact.static_shape is not None for y in b.root.outputs)
    if is_static or last is None or not all(x.weight for x in inputs if x):
        return None
    source = some_input(b.graph)
    return source and b.become(op, *others, dependent_copy(b, last, source))


@workaround(
    "ScatterSlices",
    fault="Misplaces the updates when it folds a ScatterUpdate that has an axis of size 1",
    remedy="A ScatterNDUpdate",
    when="The operands follow from constants and sizes alone, as a mask of windows does",
)
def folded_scatter(b: Patcher, op: Composite, x: Tensor, *others: Tensor) -> Replacement:
    if len(x.shape or ()) < 2 or any(map(is_fed, (x, *others))):
        return None
    return op.decompose(b, x, *others)
