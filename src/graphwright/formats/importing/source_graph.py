"""A source graph as names and edges only: enough to cut it and put it in order."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from graphwright.errors import InvalidModel
from graphwright.formats.importing.request import InputSpec
from graphwright.graph import Origin
from graphwright.graph.search import reachable
from graphwright.record import Record

P = TypeVar("P")


class SourceNode(Generic[P]):
    """A source node. An empty name is an omitted input or output. `payload` is the raw node."""

    __slots__ = ("implicit", "inputs", "origin", "outputs", "payload")

    def __init__(
        self,
        origin: Origin,
        inputs: Sequence[str],
        outputs: Sequence[str],
        payload: P,
        implicit: Sequence[str] = (),
    ) -> None:
        self.origin = origin
        self.inputs, self.outputs = inputs, outputs
        self.payload = payload
        self.implicit = implicit  # outer tensors that its subgraphs capture


class SourceGraph(Record, Generic[P]):
    nodes: Sequence[SourceNode[P]]
    inputs: Sequence[InputSpec]
    outputs: Sequence[str]
    roots: Sequence[SourceNode[P]] = ()  # state writes, needed unless outputs are requested
    aliases: Mapping[str, str] = {}  # alias -> the name that consumers use
    edges: Mapping[str, str] = {}  # name of a cut edge -> the tensor that it carries
    enforces_dims: bool = False  # the framework refuses inputs whose dims of one name differ
    updates: Mapping[str, str] = {}  # a variable or a state input -> its next value


def producers(nodes: Iterable[SourceNode[P]]) -> dict[str, SourceNode[P]]:
    found: dict[str, SourceNode[P]] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if found.setdefault(name, node) is not node:
                raise InvalidModel(f"{found[name].origin} and {node.origin} both produce {name!r}")
    return found


def needed_updates(
    graph: SourceGraph[P], wanted: Iterable[str], given: Container[str]
) -> dict[str, str]:
    """The `updates` of the variables that `wanted` reads, and of those that these read in turn."""
    if not graph.updates:
        return {}
    made_by = producers(graph.nodes)

    def needs(name: str) -> list[str]:
        if name in given:
            return []
        sources = (*node.inputs, *node.implicit) if (node := made_by.get(name)) else ()
        return [*sources, graph.updates.get(name, "")]

    needed = set(reachable(list(wanted), needs))
    return {old: new for old, new in graph.updates.items() if old in needed and old not in given}


def schedule(
    nodes: Sequence[SourceNode[P]],
    wanted: Iterable[str],
    given: Container[str],
    roots: Iterable[SourceNode[P]] = (),
) -> list[SourceNode[P]]:
    """Topologically sort the nodes that compute `wanted` from `given`, preferring source order."""
    made_by = producers(nodes)

    def producers_of(names: Iterable[str], consumer: object) -> list[SourceNode[P]]:
        try:
            return [made_by[name] for name in names if name and name not in given]
        except KeyError as error:
            raise InvalidModel(f"{consumer} reads {error}, which nothing produces") from None

    needs: dict[SourceNode[P], list[SourceNode[P]]] = {}
    stack = [*producers_of(wanted, "an output"), *roots]
    while stack:
        node = stack.pop()
        if node not in needs:
            needs[node] = producers_of((*node.inputs, *node.implicit), node.origin)
            stack += needs[node]

    order: dict[SourceNode[P], None] = {}
    entered = set()
    # A node without inputs, such as a weight, is placed just before its first consumer.
    for root in (*(n for n in nodes if needs.get(n) or (n.inputs and n in needs)), *needs):
        stack = [root]
        while stack:
            node = stack[-1]
            waiting = [need for need in needs[node] if need not in order]
            if not waiting:
                order[stack.pop()] = None
            elif node in entered:
                raise InvalidModel(f"the graph has a cycle through {node.origin}")
            else:
                entered.add(node)
                stack += reversed(waiting)
    return list(order)
