"""Plans: editable views of an If or Loop, which a rule changes and then builds as a new node."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import partial, reduce, wraps
from typing import NamedTuple, TypeAlias, TypeVar

from graphwright.graph import ABSENT, Effect, Graph, Node, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import If, Loop
from graphwright.ops.elementwise import And
from graphwright.rewrite import Replacement, Rewriter, Rule

Derivation: TypeAlias = Callable[[Builder, Mapping[Tensor, Tensor]], Tensor]
"""Builds a tensor in the new body, given a map from the old body's inputs to their new tensors."""


def needed_by(wanted: Iterable[Tensor], given: Container[Tensor] = ()) -> set[Tensor]:
    """The `wanted` tensors and their transitive inputs, stopping at those in `given`."""
    needed, stack = set(), list(wanted)
    while stack:
        tensor = stack.pop()
        if tensor not in needed and tensor is not ABSENT:
            needed.add(tensor)
            stack += () if tensor in given else tensor.operands
    return needed


def copy_of(
    b: Builder, graph: Graph, wanted: Sequence[Tensor], given: Mapping[Tensor, Tensor]
) -> list[Tensor]:
    """Copy the subgraph that computes `wanted` into `b`, substituting the tensors in `given`."""
    nodes = {tensor.producer for tensor in needed_by(wanted, given) if tensor not in given}
    copies, origin = {ABSENT: ABSENT, **given}, b.origin
    for node in graph.ordered():
        if node in nodes:
            b.origin = node.origin or origin
            op = node.op.with_bodies([body.copy() for body in node.op.bodies])
            twin = b.node(op, *(copies[tensor] for tensor in node.inputs))
            for tensor, copy in zip(node.outputs, twin.outputs, strict=True):
                copies.setdefault(tensor, copy)
    b.origin = origin
    return [copies[tensor] for tensor in wanted]


class Plan:
    """An editable If or Loop. Rebuilding drops dead nodes and moves constants into the bodies."""

    def __init__(self, node: Node, bodies: Sequence[Graph], captures: Sequence[Tensor]) -> None:
        self.node = node
        self.outside = {
            inner: outer
            for body in bodies
            for inner, outer in zip(reversed(body.inputs), reversed(captures), strict=False)
        }
        self.captures = captures
        self.derived: dict[Tensor, Derivation] = {}  # body tensors to replace on rebuilding

    @property
    def has_idle_captures(self) -> bool:
        """Is any capture unused, duplicated or constant?"""
        used = {outer for inner, outer in self.outside.items() if inner.consumers}
        return len(used) < len(self.captures) or any(tensor.weight for tensor in used)

    def replacement(self, new: Mapping[Tensor, Tensor]) -> list[Tensor]:
        """The new tensor for each old output. Outputs missing from `new` must be unused."""
        return [new.get(tensor, ABSENT) for tensor in self.node.outputs]

    def copied(
        self, b: Builder, body: Graph, wanted: Sequence[Tensor], given: Mapping[Tensor, Tensor]
    ) -> list[Tensor]:
        given = {**self.outside, **given}
        derived = {
            t: make(b, given) for t, make in self.derived.items() if t.producer.graph is body
        }
        return copy_of(b, body, wanted, given | derived)


class Choice(NamedTuple):
    then: Tensor
    otherwise: Tensor
    output: Tensor


class IfPlan(Plan):
    root = If

    def __init__(self, node: Node, op: If) -> None:
        self.condition, *captures = node.inputs
        super().__init__(node, op.bodies, captures)
        self.op = op
        self.choices = list(map(Choice, op.then.outputs, op.otherwise.outputs, node.outputs))

    def build(self, b: Builder) -> dict[Tensor, Tensor]:
        then, otherwise = (
            partial(self.copied, body=body, wanted=[c[side] for c in self.choices], given={})
            for side, body in enumerate(self.op.bodies)
        )
        outputs = b.branch(self.condition, then, otherwise)
        return {choice.output: new for choice, new in zip(self.choices, outputs, strict=True)}


class Carried(NamedTuple):
    first: Tensor  # the initial value; like `output`, it is outside the body
    state: Tensor
    next: Tensor
    output: Tensor


class Scanned(NamedTuple):
    row: Tensor
    output: Tensor


class LoopPlan(Plan):
    root = Loop

    def __init__(self, node: Node, op: Loop) -> None:
        limit, self.going, *rest = node.inputs
        super().__init__(node, op.bodies, rest[op.carried :])
        self.body, self.limit = op.body, None if limit is ABSENT else limit
        self.iteration, *states = op.body.inputs
        condition, *nexts = op.body.outputs
        self.conditions = conjuncts(condition)
        self.carried = list(map(Carried, rest[: op.carried], states, nexts, node.outputs))
        self.scanned = list(map(Scanned, op.rows, node.outputs[op.carried :]))

    @property
    def trips(self) -> Tensor | None:
        """The exact trip count: the limit, if no condition can end the loop earlier."""
        return self.limit if not self.conditions and self.going.fact.ints == (1,) else None

    def build(self, b: Builder) -> dict[Tensor, Tensor]:
        nexts, rows = [c.next for c in self.carried], [s.row for s in self.scanned]

        def step(
            body: Builder, iteration: Tensor, *states: Tensor
        ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
            given = {c.state: state for c, state in zip(self.carried, states, strict=True)}
            given[self.iteration] = iteration
            copies = self.copied(body, self.body, [*nexts, *rows, *self.conditions], given)
            end = len(nexts) + len(rows)
            return conjunction(body, copies[end:]), copies[: len(nexts)], copies[len(nexts) : end]

        outputs = b.loop(self.limit, self.going, [c.first for c in self.carried], step)
        olds = [*(c.output for c in self.carried), *(s.output for s in self.scanned)]
        return dict(zip(olds, outputs, strict=True))


def conjuncts(condition: Tensor) -> list[Tensor]:
    """Split a condition at its And nodes, leaving out the terms that are always true."""
    found, stack = {}, [condition]
    while stack:
        tensor = stack.pop()
        if tensor not in found and tensor.fact.ints != (1,):
            found[tensor] = isinstance(tensor.op, And)
            stack += tensor.operands if found[tensor] else ()
    return [tensor for tensor, is_compound in found.items() if not is_compound]


def conjunction(b: Builder, conditions: Sequence[Tensor]) -> Tensor:
    return reduce(partial(b, And()), conditions) if conditions else b.constant(True)


P = TypeVar("P", IfPlan, LoopPlan)


def plan_rule(kind: type[P]) -> Callable[[Callable[[Rewriter, P], Replacement]], Rule]:
    """Make a rule from `function(b, plan)`. It skips nodes that write state."""

    def make(function: Callable[[Rewriter, P], Replacement]) -> Rule:
        @wraps(function)
        def apply(b: Rewriter, op: If | Loop, *_: Tensor | None) -> Replacement:
            if op.effect is Effect.STATEFUL:
                return None
            return function(b, kind(b.root, op))  # type: ignore[arg-type]

        return Rule((kind.root,), apply)

    return make
