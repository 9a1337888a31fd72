"""Removing transposes, by keeping whole regions of a graph in another order of axes."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Graph
from graphwright.ops.shape import Transpose
from graphwright.rewrite import Rule, Trace, rewrite

_ROUND_LIMIT = 4


def flip_layouts(graph: Graph, tidying: Sequence[Rule], *, is_body: bool = False) -> Trace:
    """Bodies go first: the transposes that reach their edges move out, and may cancel there."""
    trace = Trace()
    if not any(isinstance(node.op, Transpose) for node in graph.walk()):
        return trace
    from graphwright.passes.layout.regions import flip_regions

    owners = [node for node in graph.nodes if node.op.bodies]
    for body in (body for node in owners for body in node.op.bodies if not body.failure):
        trace += flip_layouts(body, tidying, is_body=True)
    if owners:
        from graphwright.passes.layout.bodies import RULES

        trace += rewrite(graph, [*RULES, *tidying], only=owners)
    for _ in range(_ROUND_LIMIT):
        flips, touched = flip_regions(graph, is_body=is_body)
        if not flips:
            break
        trace += Trace(layout=flips) + rewrite(graph, tidying, only=touched)
    return trace
