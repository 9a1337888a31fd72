"""Observers of rewrites. A conversion has none; the tests add one that checks each rewrite."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import wraps
from typing import Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar

from graphwright.graph import Graph, Node, Op, Tensor

P = ParamSpec("P")
R = TypeVar("R")
GraphPass: TypeAlias = Callable[Concatenate[Graph, P], R]


class Observer(Protocol):
    def rule_fired(
        self, name: str, root: Node, op: Op, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> None:
        """Called before `outputs` replace the root's, while the old and new nodes both exist.

        `op` and `inputs` are the root's from before the rule, which may have changed them in place.
        """

    def running_pass(self, name: str, graph: Graph) -> AbstractContextManager[None]:
        """Entered before a pass edits the graph, and left after it."""


OBSERVERS: list[Observer] = []


def observed(name: str) -> Callable[[GraphPass[P, R]], GraphPass[P, R]]:
    """Mark a pass that edits a graph without the driver, and keeps the values of its outputs."""

    def decorate(function: GraphPass[P, R]) -> GraphPass[P, R]:
        @wraps(function)
        def run(graph: Graph, /, *args: P.args, **kwargs: P.kwargs) -> R:
            with ExitStack() as stack:
                for observer in OBSERVERS:
                    stack.enter_context(observer.running_pass(name, graph))
                return function(graph, *args, **kwargs)

        return run

    return decorate
