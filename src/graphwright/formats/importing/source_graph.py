"""A source graph as names and edges only: enough to cut it and put it in order."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from graphwright.errors import InvalidModel
from graphwright.formats.importing.request import InputSpec
from graphwright.graph import Origin
from graphwright.record import Record

P = TypeVar("P")


class SourceNode(Generic[P]):
    """An empty name is an input or output that is left out. `payload` is the format's own node."""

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
        self.implicit = implicit  # what its bodies capture


class SourceGraph(Record, Generic[P]):
    nodes: Sequence[SourceNode[P]]
    inputs: Sequence[InputSpec]
    outputs: Sequence[str]
    roots: Sequence[SourceNode[P]] = ()  # state writes, needed whatever the outputs
    aliases: Mapping[str, str] = {}  # second names, each with the name that nodes read
    edges: Mapping[str, str] = {}  # names of single edges that are cut, each with its tensor


def producers(nodes: Iterable[SourceNode[P]]) -> dict[str, SourceNode[P]]:
    found: dict[str, SourceNode[P]] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if found.setdefault(name, node) is not node:
                raise InvalidModel(f"{found[name].origin} and {node.origin} both produce {name!r}")
    return found


def schedule(
    nodes: Sequence[SourceNode[P]],
    wanted: Iterable[str],
    given: Container[str],
    roots: Iterable[SourceNode[P]] = (),
) -> list[SourceNode[P]]:
    """The nodes that compute `wanted` from `given`, in the source's order as far as it can run."""
    made_by = producers(nodes)

    def suppliers(names: Iterable[str], reader: object) -> list[SourceNode[P]]:
        try:
            return [made_by[name] for name in names if name and name not in given]
        except KeyError as error:
            raise InvalidModel(f"{reader} reads {error}, which nothing produces") from None

    needs: dict[SourceNode[P], list[SourceNode[P]]] = {}
    stack = [*suppliers(wanted, "an output"), *roots]
    while stack:
        node = stack.pop()
        if node not in needs:
            needs[node] = suppliers((*node.inputs, *node.implicit), node.origin)
            stack += needs[node]

    order: dict[SourceNode[P], None] = {}
    entered = set()
    # A node without inputs waits for its first reader, so a weight is met where it is used.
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
