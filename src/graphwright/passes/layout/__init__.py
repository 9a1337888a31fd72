"""The layout pass: removing transposes by running whole regions in a permuted axis order."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from graphwright.graph import Graph
from graphwright.ops.shape import Transpose
from graphwright.rewrite import Rule, Trace, rewrite

RULE_NAMES = "transposes-out-of-if", "transposes-out-of-loop"  # those of `bodies`, which is lazy

_ROUND_LIMIT = 4


def flip_layouts(
    graph: Graph, cleanup: Sequence[Rule], *, skip: Collection[str] = (), is_body: bool = False
) -> Trace:
    """Run the pass, bodies first: transposes at a body's boundary are hoisted, and may cancel."""
    trace = Trace()
    if not any(isinstance(node.op, Transpose) for node in graph.walk()):
        return trace
    from graphwright.passes.layout.regions import flip_regions

    owners = [node for node in graph.nodes if node.op.bodies]
    for body in (body for node in owners for body in node.op.bodies if not body.failure):
        trace += flip_layouts(body, cleanup, skip=skip, is_body=True)
    if owners:
        from graphwright.passes.layout.bodies import RULES

        hoisting = [rule for rule in RULES if rule.name not in skip]
        trace += rewrite(graph, [*hoisting, *cleanup], only=owners)
    for _ in range(_ROUND_LIMIT):
        flips, touched = flip_regions(graph, is_body=is_body)
        if not flips:
            break
        trace += Trace(layout=flips) + rewrite(graph, cleanup, only=touched)
    return trace
