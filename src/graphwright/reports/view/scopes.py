"""Grouping nodes by name scope into a tree of collapsible groups.

Each group is contiguous in one topological order, so collapsing it never creates a cycle.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from heapq import heapify, heappop, heappush
from itertools import accumulate, takewhile
from typing import TypeAlias

from graphwright.graph import ABSENT, Constant, Graph, Node, Parameter, Result

Scope: TypeAlias = tuple[str, ...]

_FEWEST_NODES = 5  # a smaller scope is not worth a box
_MOST_MEMBERS = 200  # a larger group is split into parts, to bound the layout time
_DEEPEST = 12


class Group:
    def __init__(self, title: str, members: list[Group | Node]) -> None:
        self.title, self.members = title, members
        self.nodes: list[Node] = [node for member in members for node in nodes_in(member)]


def nodes_in(member: Group | Node) -> list[Node]:
    return member.nodes if isinstance(member, Group) else [member]


def is_drawn(node: Node) -> bool:
    """Return whether a node gets a box. Constants are shown inside their consumers instead."""
    return node is not ABSENT.producer and not isinstance(node.op, Constant)


def grouped(graph: Graph, title: str) -> Group:
    nodes = list(filter(is_drawn, graph.ordered()))
    return Group(title, _members(nodes, _scopes(nodes), 0))


def _scopes(nodes: list[Node]) -> dict[Node, Scope]:
    """Take each node's scope from a name such as `a/b/c`, or else from its neighbours."""
    own = {node: _named_scope(node) for node in nodes}
    above: dict[Node, Scope] = {}
    for node in nodes:
        sources = (above.get(tensor.producer, ()) for tensor in node.inputs)
        inherited = max(sources, key=len, default=())
        above[node] = inherited if (scope := own[node]) is None else scope
    scopes: dict[Node, Scope] = {}
    for node in reversed(nodes):
        below = [scopes[consumer] for tensor in node.outputs for consumer in tensor.consumers]
        scopes[node] = _shared(above[node], *below) if own[node] is None else above[node]
    return scopes


def _named_scope(node: Node) -> Scope | None:
    if isinstance(node.op, Parameter | Result):
        return ()
    names = [node.origin.name if node.origin else "", *(n for t in node.outputs for n in t.names)]
    path = next((name for name in names if "/" in name), None)
    return None if path is None else tuple(re.findall("([^/]+)/", path)[:_DEEPEST])


def _shared(*scopes: Scope) -> Scope:
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*scopes, strict=False))
    return tuple(names[0] for names in levels)


def _members(nodes: list[Node], scopes: Mapping[Node, Scope], depth: int) -> list[Group | Node]:
    keys = {node: scopes[node][depth] if len(scopes[node]) > depth else node for node in nodes}
    members: list[Group | Node] = []
    for run in _runs(keys):
        if len(run) < _FEWEST_NODES:
            members += run
            continue
        path = _shared(*(scopes[node] for node in run))
        members.append(Group("/".join(path[depth:]), _members(run, scopes, len(path))))
    while len(members) > _MOST_MEMBERS:
        members = [Group(f"part {n}", part) for n, part in enumerate(_parts(members), 1)]
    return members


def _runs(keys: Mapping[Node, Hashable]) -> Iterator[list[Node]]:
    """Yield the nodes grouped by key, splitting a group where topological order requires it."""
    nodes = list(keys)
    waiting: dict[Hashable, list[Node]] = defaultdict(list)
    blockers: dict[Hashable, int] = defaultdict(int)  # pending edges from nodes with other keys
    for node, key in keys.items():
        waiting[key].append(node)
        blockers[key] += sum(keys.get(tensor.producer, key) != key for tensor in node.inputs)
    left = {node: position for position, node in enumerate(nodes)}
    ready = [left[run[0]] for key, run in waiting.items() if not blockers[key]]
    heapify(ready)
    earliest = (node for node in nodes if node in left)
    while left:
        key = keys[nodes[heappop(ready)] if ready else next(earliest)]
        run = []
        for node in waiting[key]:
            if not any(tensor.producer in left for tensor in node.inputs):
                run.append(node)
                del left[node]
        waiting[key] = [node for node in waiting[key] if node in left]
        for consumer, count in (c for n in run for t in n.outputs for c in t.consumers.items()):
            if (other := keys.get(consumer, key)) != key:
                blockers[other] -= count
                if not blockers[other]:
                    heappush(ready, left[waiting[other][0]])
        yield run


def _parts(members: list[Group | Node]) -> Iterator[list[Group | Node]]:
    """Split members into consecutive parts, at the points that the fewest tensors cross."""
    places = {node: place for place, member in enumerate(members) for node in nodes_in(member)}
    changes = [0] * (len(members) + 1)
    for node, place in places.items():
        for tensor in node.outputs:
            changes[place + 1] += 1
            changes[max((places.get(c, place) for c in tensor.consumers), default=place) + 1] -= 1
    passing, start = list(accumulate(changes)), 0
    while len(members) - start > _MOST_MEMBERS // 2:
        cuts = range(start + _MOST_MEMBERS // 2, start + _MOST_MEMBERS // 4, -1)
        end = min((cut for cut in cuts if cut < len(members) - 1), key=passing.__getitem__)
        yield members[start:end]
        start = end
    yield members[start:]
