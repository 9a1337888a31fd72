"""Breadth-first searches from a tensor. They are lazy, so a caller may stop at its first find."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from graphwright.graph.structure import Graph, Node, Tensor

T = TypeVar("T", bound=Hashable)


def reachable(start: Iterable[T], step: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """`start`, and all that repeated steps lead to. Each comes once, the nearest first."""
    queue = list(dict.fromkeys(start))
    seen = set(queue)
    for item in queue:
        yield item
        for other in step(item):
            if other not in seen:
                seen.add(other)
                queue.append(other)


def upstream(
    x: Tensor, through: Callable[[Node], bool], limit: int | None = None
) -> Iterator[Tensor]:
    """`x`, and the tensors that feed it through the accepted nodes. At most `limit` in all."""
    return islice(reachable([x], lambda t: t.operands if through(t.producer) else ()), limit)


def downstream(
    x: Tensor, through: Callable[[Node], bool], limit: int | None = None
) -> Iterator[Tensor]:
    """`x`, and the tensors that it feeds through the accepted nodes. At most `limit` in all."""

    def onward(tensor: Tensor) -> Iterator[Tensor]:
        return (y for user in tensor.consumers if through(user) for y in user.outputs)

    return islice(reachable([x], onward), limit)


def with_bodies(graph: Graph) -> list[Graph]:
    """The graph, and then all its nested bodies."""
    return [graph, *(body for node in graph.walk() for body in node.op.bodies)]


def twins(graph: Graph, copy: Graph) -> Iterator[tuple[Node, Node]]:
    """Each node, also of a body, with its counterpart in a fresh copy of the graph."""
    for node, twin in zip(graph.ordered(), copy.nodes, strict=True):
        yield node, twin
        for body, twin_body in zip(node.op.bodies, twin.op.bodies, strict=True):
            yield from twins(body, twin_body)
