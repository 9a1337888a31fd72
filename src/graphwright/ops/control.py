"""Branches and loops. Their bodies are closed: what they capture comes in as inputs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count as count_up
from typing import Any, Self

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Effect, Fact, Graph, Inference, Op
from graphwright.graph.execution import Program
from graphwright.graph.propagation import rebind
from graphwright.ops.joins import Widening, either

ITERATION = Fact(DType.i64, ())


class ControlFlow(Op):
    @property
    def effect(self) -> Effect:
        return max((body.effect for body in self.bodies), key=lambda effect: effect.value)


class If(ControlFlow):
    """Its inputs are a condition of one element, then the inputs that both branches take."""

    then: Graph
    otherwise: Graph

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return self.then, self.otherwise

    def with_bodies(self, bodies: Sequence[Graph]) -> Self:
        return type(self)(*bodies)

    def live_branches(self, condition: Fact) -> list[Graph]:
        """Those that can be taken, and run to their end."""
        if condition.ints:
            return [self.then if condition.ints[0] else self.otherwise]
        return [body for body in self.bodies if not body.failure] or [self.then]

    def infer(self, ctx: Inference, condition: Fact, *captures: Fact) -> list[Fact]:
        for body in self.bodies:
            try:
                rebind(body, captures)
            except InvalidModel:
                continue  # an error only if no other branch can run
        first, *other = (rebind(body, captures) for body in self.live_branches(condition))
        if not other:
            return first
        return [either(ctx.symbols, a, b) for a, b in zip(first, other[0], strict=True)]

    def evaluate(self, condition: Array, *captures: Any) -> tuple[Any, ...]:
        return tuple(Program(self.then if condition.item() else self.otherwise).run(captures))


class Loop(ControlFlow):
    """Runs while the condition holds, at most `limit` times.

    inputs:        limit (i64 scalar, optional), condition (scalar), *carried, *captures
    body inputs:   iteration, *carried, *captures
    body outputs:  condition, *carried, *scanned
    outputs:       *carried, *scanned with the iterations as a new first axis
    """

    body: Graph
    carried: int

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return (self.body,)

    def with_bodies(self, bodies: Sequence[Graph]) -> Self:
        return type(self)(bodies[0], self.carried)

    def infer(self, ctx: Inference, limit: Fact | None, going: Fact, *rest: Fact) -> list[Fact]:
        state, captures = Widening(ctx.symbols, rest[: self.carried]), rest[self.carried :]
        while True:
            still_going, *results = rebind(self.body, [ITERATION, *state.facts, *captures])
            if state.admits(results[: self.carried]):
                break
        most = dims.maximum(limit.entries[0], 0) if limit and limit.entries else None
        counted = most is not None and going.ints == still_going.ints == (1,)
        trips = most if counted and most is not None else ctx.fresh(at_most=most)
        outer = {
            s for fact in rest for s in dims.symbols_of(*fact.shape or (), *fact.entries or ())
        }

        def seen_outside(fact: Fact, *leading: Dim) -> Fact:
            if fact.shape is None:
                return fact.without_values()
            visible = (
                all(s in outer or not s.derived for s in dims.symbols_of(d)) for d in fact.shape
            )
            shape = [d if ok else ctx.fresh() for d, ok in zip(fact.shape, visible, strict=True)]
            return Fact(fact.dtype, [*leading, *shape], None, fact.items)

        scanned = (seen_outside(fact, trips) for fact in results[self.carried :])
        return [*map(seen_outside, state.facts), *scanned]

    def evaluate(self, limit: Array | None, going: Array, *rest: Any) -> tuple[Any, ...]:
        program, carried, captures = Program(self.body), rest[: self.carried], rest[self.carried :]
        scanned = self.body.outputs[1 + self.carried :]
        stacks: list[list[Array]] = [[] for _ in scanned]
        for iteration in count_up() if limit is None else range(limit.item()):
            if not going.item():
                break
            going, *results = program.run([np.array(iteration, np.int64), *carried, *captures])
            carried = tuple(results[: self.carried])
            for stack, value in zip(stacks, results[self.carried :], strict=True):
                stack.append(value)
        stacked = (
            np.stack(s) if s else _no_rows(t.fact) for s, t in zip(stacks, scanned, strict=True)
        )
        return (*carried, *stacked)


def _no_rows(row: Fact) -> Array:
    sizes = [dim if isinstance(dim, int) else 0 for dim in row.shape or ()]
    return np.empty([0, *sizes], row.dtype.numpy)
