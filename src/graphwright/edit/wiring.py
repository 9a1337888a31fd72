"""Rewiring node inputs, and inferring types and shapes again afterwards."""

from __future__ import annotations

from collections.abc import Iterable

from graphwright.errors import GraphwrightError, InvalidModel, UsageError
from graphwright.graph import Fact, Graph, Node, Parameter, Tensor
from graphwright.graph.checks import UNKNOWN, Loose
from graphwright.graph.propagation import infer_node


def graph_of(*nodes: Node) -> Graph:
    graph = nodes[0].graph
    for node in nodes:
        if node.graph is None or node.graph is not graph:
            raise UsageError(f"{node} has been removed, or belongs to another graph")
    assert graph is not None
    return graph


def loose_end(graph: Graph) -> Tensor:
    node = Node(Loose(), [], None)
    node.outputs = [Tensor(node, UNKNOWN)]
    graph.insert(node)
    return node.output


def feed(source: Tensor, places: Iterable[tuple[Node, int]]) -> None:
    """Connect each input, given as a node and an index, to `source`."""
    places = list(places)
    graph = graph_of(source.producer, *(node for node, _ in places))
    stale, released = [], [source]
    for node, index in places:
        old = node.inputs[index]
        node.rewire([*node.inputs[:index], source, *node.inputs[index + 1 :]])
        released.append(old)
        if old.fact != source.fact or isinstance(old.op, Loose):
            stale.append(node)
    graph.prune(tensor.producer for tensor in released if isinstance(tensor.op, Loose))
    infer_again(graph, stale)


def infer_again(graph: Graph, stale: Iterable[Node]) -> None:
    """Infer facts again from the `stale` nodes on.

    A graph may be invalid between two edits, so an error is stored in `graph.failure`, not raised.
    Tensors downstream of an error or an unconnected input get unknown facts.
    """
    pending = set(graph.nodes if graph.failure else stale)
    if not pending:
        return
    graph.failure = None
    try:
        order = graph.ordered()
    except InvalidModel as cycle:
        graph.failure = cycle
        return
    blocked: set[Node] = set()
    for node in order:
        if isinstance(node.op, Loose) or any(t.producer in blocked for t in node.inputs):
            blocked.add(node)
        if node not in pending or isinstance(node.op, Parameter):
            continue
        facts = [UNKNOWN] * len(node.outputs)
        try:
            if node not in blocked:
                facts = _inferred(graph, node)
        except GraphwrightError as error:
            graph.failure = graph.failure or InvalidModel(str(error))
            blocked.add(node)
        for tensor, fact in zip(node.outputs, facts, strict=True):
            if fact != tensor.fact:
                tensor.fact = fact
                pending.update(tensor.consumers)


def _inferred(graph: Graph, node: Node) -> list[Fact]:
    facts = list(infer_node(graph, node))
    if len(facts) != len(node.outputs):
        cause = f"it was made with {len(node.outputs)} outputs, but its op has {len(facts)}"
        raise InvalidModel(cause).within(node)
    return facts
