"""Legalisation: decomposing the composite ops that a target lacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphwright.graph import Graph, Node, Tensor
from graphwright.ops.composite import Composite
from graphwright.rewrite import Replacement, Rewriter, Rule, Trace, rewrite, rule

DECOMPOSE = "decompose"  # the name of the rule below


def legalise(graph: Graph, is_legal: Callable[[Node], bool], cleanup: Sequence[Rule]) -> Trace:
    """Decompose the composites that are not legal, and apply the `cleanup` rules to the result."""

    def needs_work(node: Node) -> bool:
        return bool(node.op.bodies) or (isinstance(node.op, Composite) and not is_legal(node))

    @rule(Composite)
    def decompose(b: Rewriter, op: Composite, *inputs: Tensor | None) -> Replacement:
        return None if is_legal(b.root) else op.decompose(b, *inputs)

    nodes = [node for node in list(graph.nodes) if needs_work(node)]
    return rewrite(graph, [*cleanup, decompose], only=nodes)
