"""If and Loop. Their bodies are closed subgraphs: captured tensors are passed in as inputs."""

from __future__ import annotations

from collections.abc import Container, Sequence
from itertools import count as count_up
from math import inf
from typing import Any, Self

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Expr, Symbol, SymbolTable
from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Effect, Fact, Graph, Inference, Op, Tensor
from graphwright.graph.execution import Program
from graphwright.graph.propagation import rebind
from graphwright.ops.support.fact_join import Widening, anonymous, either, symbols_in

ITERATION = Fact(DType.i64, ())
LONGEST = 2**31 - 1  # a trip count this high means no limit


class ControlFlow(Op):
    @property
    def effect(self) -> Effect:
        return max((body.effect for body in self.bodies), key=lambda effect: effect.value)


class If(ControlFlow, conforms=True):
    """Its inputs are a one-element condition, then the captures that both branches take."""

    then: Graph
    otherwise: Graph

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return self.then, self.otherwise

    def with_bodies(self, bodies: Sequence[Graph]) -> Self:
        return type(self)(*bodies)

    def live_branches(self, condition: Fact) -> list[Graph]:
        """The branches that can be taken and are not known to fail."""
        if condition.ints:
            return [self.then if condition.ints[0] else self.otherwise]
        return [body for body in self.bodies if not body.failure] or [self.then]

    def infer(self, ctx: Inference, condition: Fact, *captures: Fact) -> list[Fact]:
        if condition.shape and any(dims.differ(dim, 1) for dim in condition.shape):
            raise InvalidModel(f"the condition must have one element, but is {condition}")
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


class Loop(ControlFlow, conforms=True):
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

    @property
    def rows(self) -> list[Tensor]:
        """The body's scan outputs, to which each iteration adds one row."""
        return self.body.outputs[1 + self.carried :]

    def infer(self, ctx: Inference, limit: Fact | None, going: Fact, *rest: Fact) -> list[Fact]:
        outer = set(symbols_in(rest))
        state, (still_going, *results) = self._fixed_point(ctx.symbols, limit, rest, outer)
        most = dims.maximum(limit.entries[0], 0) if limit and limit.entries else None
        if going.ints == (0,):
            trips: Dim = 0
        elif most is not None and going.ints == still_going.ints == (1,):
            trips = most
        else:
            trips = ctx.fresh(int(runs_at_least_once(limit, going)), most)

        def outer_fact(fact: Fact, *leading: Dim) -> Fact:
            items = tuple(anonymous(item, lambda _: ctx.fresh()) for item in fact.items)
            if fact.shape is None:
                return Fact(fact.dtype, None, None, items)
            shape = [dim if is_steady(dim, outer) else ctx.fresh() for dim in fact.shape]
            return Fact(fact.dtype, [*leading, *shape], None, items)

        scanned = (outer_fact(fact, trips) for fact in results[self.carried :])
        return [*map(outer_fact, state), *scanned]

    def _fixed_point(
        self, symbols: SymbolTable, limit: Fact | None, rest: Sequence[Fact], outer: set[Symbol]
    ) -> tuple[list[Fact], list[Fact]]:
        """Infers the body to a fixed point. Returns the carried values' and its outputs' facts."""
        body, end = self.body, 1 + self.carried
        counter, *before = (parameter.declared for parameter in body.parameters[:end])
        counter = iteration_fact(symbols, limit, counter)
        state = Widening(symbols, rest[: self.carried])
        state.resume(before, [tensor.fact for tensor in body.outputs[1:end]], outer)
        may_narrow = True
        while True:
            results = rebind(body, [counter, *state.facts, *rest[self.carried :]])
            if state.admits(results[1:end]):
                if not (may_narrow and state.narrow(results[1:end])):
                    return state.facts, results
                may_narrow = False

    def evaluate(self, limit: Array | None, going: Array, *rest: Any) -> tuple[Any, ...]:
        program, carried, captures = Program(self.body), rest[: self.carried], rest[self.carried :]
        stacks: list[list[Array]] = [[] for _ in self.rows]
        for iteration in count_up() if limit is None else range(limit.item()):
            if not going.item():
                break
            going, *results = program.run([np.array(iteration, np.int64), *carried, *captures])
            carried = tuple(results[: self.carried])
            for stack, value in zip(stacks, results[self.carried :], strict=True):
                stack.append(value)
        if stacks and not stacks[0]:
            return (*carried, *self._empty_scan_outputs(rest))
        return (*carried, *map(np.stack, stacks))

    def _empty_scan_outputs(self, inputs: Sequence[Any]) -> list[Array]:
        """The scan outputs after zero iterations. Dims that the inputs do not determine are 0."""
        known: dict[Dim, int] = {}
        for tensor, value in zip(self.body.inputs[1:], inputs, strict=True):
            if isinstance(value, np.ndarray):
                known.update(zip(tensor.shape or (), value.shape, strict=False))
                known.update(zip(tensor.fact.entries or (), map(int, value.flat), strict=False))
        numbers = {d.symbol: n for d, n in known.items() if isinstance(d, Expr) and d.symbol}

        def size(dim: Dim) -> int:
            number = known[dim] if dim in known else dims.substitute(dim, numbers)
            return max(number, 0) if isinstance(number, int) else 0

        return [np.empty([0, *map(size, row.shape or ())], row.dtype.numpy) for row in self.rows]


def iteration_fact(symbols: SymbolTable, limit: Fact | None, earlier: Fact = ITERATION) -> Fact:
    """The fact of the iteration counter, in [0, limit). Reuses `earlier` if it has those bounds."""
    last = limit.entries[0] - 1 if limit and limit.entries else None
    high = dims.highest(last) if last is not None and 0 <= dims.highest(last) < LONGEST else inf
    bound = last if isinstance(last, Expr) and dims.highest(last) > 0 else None
    for symbol in dims.symbols_of(*earlier.entries or ()):
        if symbol.at_most is bound and (bound is not None or symbol.high == high):
            return earlier
    return Fact(DType.i64, (), (symbols.fresh("i", 0, high if bound is None else bound),))


def runs_at_least_once(limit: Fact | None, going: Fact) -> bool:
    allowed = limit is None or bool(limit.entries and dims.at_least(limit.entries[0], 1))
    return allowed and going.ints == (1,)


def is_steady(dim: Dim, outer: Container[Symbol]) -> bool:
    """Whether a body's dim is loop-invariant. `outer` holds the symbols of the loop's inputs."""
    return all(symbol in outer or not symbol.derived for symbol in dims.symbols_of(dim))
