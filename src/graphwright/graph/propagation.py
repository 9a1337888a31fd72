"""Propagating facts through a graph: inferring a node, and re-inferring after an edit."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from graphwright.errors import GraphwrightError, InvalidModel
from graphwright.graph.facts import Fact
from graphwright.graph.inference import Inference, completed, infer
from graphwright.graph.op import Parameter
from graphwright.graph.structure import ABSENT, Graph, Node, Tensor


def infer_node(graph: Graph, node: Node) -> Sequence[Fact]:
    """Infer a node's output facts from its inputs, and store its constraints on the node."""
    ctx = Inference(graph.symbols)
    try:
        facts = infer(ctx, node.op, [None if t is ABSENT else t.fact for t in node.inputs])
    except GraphwrightError as error:
        raise error.within(node) from error.__cause__
    node.requirements = ctx.requirements or ()
    return facts


def refresh(graph: Graph, node: Node, *, keep_known: bool) -> list[Tensor]:
    """Re-infer a node, and return the outputs whose facts changed.

    Pass `keep_known` if the edit changed no tensor's values, so that the old facts still hold.
    """
    if isinstance(node.op, Parameter):
        return []
    changed = []
    for tensor, fact in zip(node.outputs, infer_node(graph, node), strict=True):
        if keep_known:
            fact = tensor.fact.sharpened_by(fact)
        if fact != tensor.fact:
            tensor.fact = fact
            changed.append(tensor)
    return changed


def propagate(graph: Graph, stale: Iterable[Node], *, keep_known: bool) -> list[Node]:
    """Re-infer the stale nodes and every consumer whose inputs change. Returns all of those."""
    pending = set(stale)
    visited = []
    for node in graph.ordered() if pending else ():
        if node in pending:
            visited.append(node)
            for tensor in refresh(graph, node, keep_known=keep_known):
                pending.update(tensor.consumers)
    return visited


def rebind(graph: Graph, facts: Sequence[Fact]) -> list[Fact]:
    """Give a body's inputs these facts, and return the facts of its outputs."""
    stale: list[Node] = []
    for tensor, parameter, fact in zip(graph.inputs, graph.parameters, facts, strict=True):
        if fact != parameter.declared:
            tensor.producer.op = parameter.replace(declared=fact)
            tensor.fact = completed(graph.symbols, fact)
            stale += tensor.consumers
    if stale:
        try:
            propagate(graph, graph.nodes if graph.failure else stale, keep_known=False)
            graph.failure = None
        except InvalidModel as error:
            graph.failure = error
    if graph.failure:
        raise graph.failure
    return [tensor.fact for tensor in graph.outputs]
