"""Legalisation: decomposing the composite ops that a target lacks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphwright.graph import Graph, Node, Op, Tensor
from graphwright.ops.composite import Composite
from graphwright.rewrite import Replacement, Rewriter, Rule, Trace, rewrite, rule

DECOMPOSE = "decompose"  # the name of the rule below


def legalise(graph: Graph, supports: Callable[[type[Op]], bool], cleanup: Sequence[Rule]) -> Trace:
    """Decompose unsupported composites, and apply the `cleanup` rules to the new nodes."""

    def is_lacking(op: Op) -> bool:
        return isinstance(op, Composite) and not supports(type(op))

    def needs_work(node: Node) -> bool:
        return is_lacking(node.op) or bool(node.op.bodies)

    @rule(Composite)
    def decompose(b: Rewriter, op: Composite, *inputs: Tensor | None) -> Replacement:
        return op.decompose(b, *inputs) if is_lacking(op) else None

    nodes = [node for node in graph.nodes if needs_work(node)]
    return rewrite(graph, [*cleanup, decompose], only=nodes)
