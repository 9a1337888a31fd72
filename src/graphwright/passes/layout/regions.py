"""Finding regions of layout-agnostic nodes, and permuting each if that saves transposes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from graphwright.graph import Graph, Node, Parameter, Result, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.convolution import Convolution
from graphwright.ops.pooling import Pool
from graphwright.ops.shape import ShapeOf, Transpose
from graphwright.ops.support.axes import inverse
from graphwright.passes.layout.moves import Perm, data_inputs, drops_axes, moved, remaining
from graphwright.passes.simplify.reshapes import keeps_order
from graphwright.rewrite.observers import observed

_TRANSPOSE_COST = 10
_BODY_EDGE_COST = 4  # it can be hoisted out of the body, and may cancel
_RESHAPE_COST = 3
_BLOCKED_FUSION_COST = 1  # tie-break: next to a Conv or pool it blocks bias and padding fusion


@observed("layout")
def flip_regions(graph: Graph, *, is_body: bool) -> tuple[int, list[Node]]:
    """Permute regions. Returns their count, and the nodes to simplify so that transposes cancel."""
    b = Builder(graph)
    flips, claimed = 0, set[Node]()
    for nodes in _regions(graph.ordered()):
        region = _Region(nodes, is_body)
        # Costs next to a region that was just permuted are stale until it is simplified.
        if claimed.isdisjoint(region.neighbours()) and (perm := region.best_perm()):
            start = len(b.created)
            region.flip(b, perm)
            claimed.update(user for node in b.created[start:] for user in _with_users(node))
            flips += 1
    touched = {user: None for node in b.created if node.graph for user in _with_users(node)}
    return flips, list(touched)


def _with_users(node: Node) -> list[Node]:
    return [node, *(user for tensor in node.outputs for user in tensor.consumers)]


def _regions(order: Sequence[Node]) -> list[list[Node]]:
    """Connected groups of layout-agnostic nodes of equal rank, each in the order given."""
    leader: dict[Node, Node] = {}

    def find(node: Node) -> Node:
        while leader[node] is not node:
            leader[node] = leader[leader[node]]
            node = leader[node]
        return node

    for node in order:
        data = data_inputs(node)
        if data and _rank(node) > 1:
            leader[node] = node
            for tensor in data:
                inner = tensor.producer in leader and not drops_axes(tensor.producer)
                if inner and tensor.rank == _rank(node):
                    leader[find(tensor.producer)] = find(node)
    regions: dict[Node, list[Node]] = {}
    for node in leader:
        regions.setdefault(find(node), []).append(node)
    return list(regions.values())


def _rank(node: Node) -> int:
    return (node.inputs[0] if drops_axes(node) else node.output).rank


class _Region:
    def __init__(self, nodes: list[Node], is_body: bool) -> None:
        self._nodes, self._is_body = dict.fromkeys(nodes), is_body
        self._rank = _rank(nodes[0])
        self._inner = {t: None for node in nodes if not drops_axes(node) for t in node.outputs}
        read = (tensor for node in nodes for tensor in data_inputs(node))
        self._entries = dict.fromkeys(tensor for tensor in read if tensor not in self._inner)

    def neighbours(self) -> Iterator[Node]:
        yield from (tensor.producer for tensor in self._entries)
        yield from (user for tensor in self._inner for user in self._outside_users(tensor))

    def best_perm(self) -> Perm | None:
        undoing = [inverse(t.op.perm) for t in self._entries if isinstance(t.op, Transpose)]
        users = (user for tensor in self._inner for user in self._outside_users(tensor))
        doing = [user.op.perm for user in users if isinstance(user.op, Transpose)]
        perms = [perm for perm in dict.fromkeys([*undoing, *doing]) if len(perm) == self._rank]
        best = min(perms, key=self._cost_change, default=None)
        return best if best is not None and self._cost_change(best) < 0 else None

    def flip(self, b: Builder, perm: Perm) -> None:
        flipped: dict[Tensor, Tensor] = {}
        outside: dict[Tensor, Tensor] = {}
        for node in self._nodes:
            b.origin = node.origin
            for x in data_inputs(node):
                if x not in flipped:
                    wide = b.unsqueeze(x, *range(self._rank - x.rank)) if x.rank else None
                    flipped[x] = b.transpose(wide, perm) if wide else x
            outputs = moved(b, node, perm, [flipped[x] for x in data_inputs(node)])
            back = inverse(remaining(node, perm) if drops_axes(node) else perm)
            for old, new in zip(node.outputs, outputs, strict=True):
                outside[old] = b.transpose(new, back)
                if not drops_axes(node):
                    flipped[old] = new
        for old, new in outside.items():
            b.graph.replace(old, new)
        b.graph.prune([*self._nodes, *(tensor.producer for tensor in outside.values())])

    def _outside_users(self, tensor: Tensor) -> Iterator[Node]:
        return (user for user in tensor.consumers if user not in self._nodes)

    def _cost_change(self, perm: Perm) -> int:
        change = sum(self._entry_change(tensor, perm) for tensor in self._entries)
        change += sum(self._exit_change(tensor, perm) for tensor in self._inner)
        sinks = (node for node in self._nodes if drops_axes(node))
        return change + sum(_cost(remaining(node, perm), node.output) for node in sinks)

    def _entry_change(self, tensor: Tensor, perm: Perm) -> int:
        if tensor.weight is not None or not tensor.rank:
            return 0
        if isinstance(tensor.op, Transpose) and tensor.rank == self._rank:
            source, first = tensor.operands[0], tensor.op.perm
            stays = any(not isinstance(user.op, ShapeOf) for user in self._outside_users(tensor))
            merged = tuple(first[axis] for axis in perm)
            saved = _cost(first, source) + _blocked_fusion_cost([source.producer])
            kept = _cost(merged, source) + _blocked_fusion_cost([source.producer]) * _moves(merged)
            return kept - (0 if stays else saved)
        cost = _cost(perm, tensor) + _blocked_fusion_cost([tensor.producer])
        return min(cost, _BODY_EDGE_COST) if self._at_body_edge(tensor.producer) else cost

    def _exit_change(self, tensor: Tensor, perm: Perm) -> int:
        change, restored, back = 0, 0, inverse(perm)
        for user in self._outside_users(tensor):
            if isinstance(user.op, Transpose):
                merged = tuple(back[axis] for axis in user.op.perm)
                change += _cost(merged, tensor, after=perm) - _cost(user.op.perm, tensor)
                change -= 0 if _moves(merged) else _blocked_fusion_cost(user.output.consumers)
            elif not isinstance(user.op, ShapeOf):
                cost = _cost(perm, tensor) + _blocked_fusion_cost([user])
                restored = max(
                    restored, min(cost, _BODY_EDGE_COST) if self._at_body_edge(user) else cost
                )
        return change + restored

    def _at_body_edge(self, node: Node) -> bool:
        return self._is_body and isinstance(node.op, Parameter | Result)


def _moves(perm: Perm) -> bool:
    return perm != tuple(sorted(perm))


def _blocked_fusion_cost(nodes: Iterable[Node]) -> int:
    return _BLOCKED_FUSION_COST * any(isinstance(node.op, Convolution | Pool) for node in nodes)


def _cost(perm: Perm, tensor: Tensor, after: Perm | None = None) -> int:
    """The cost of transposing a tensor by `perm`, optionally after a transpose by `after`."""
    if not _moves(perm):
        return 0
    shape = (1,) * (len(perm) - tensor.rank) + tensor.dims
    if after is not None:
        shape = tuple(shape[axis] for axis in after)
    return _RESHAPE_COST if keeps_order(perm, shape) else _TRANSPOSE_COST
