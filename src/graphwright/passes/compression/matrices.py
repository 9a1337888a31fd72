"""Finding the stored matrices that products and embeddings read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import prod
from typing import NamedTuple

from graphwright.graph import Graph, Node, Tensor, Weight
from graphwright.graph.recipes import Transposed
from graphwright.graph.search import downstream, with_bodies
from graphwright.ops.elementwise import Convert
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Reshaping, ShapeOf, Transpose
from graphwright.ops.slicing import Gather
from graphwright.passes.captures import captures
from graphwright.passes.derived import FLOATS, derived_weights
from graphwright.passes.tied_weights import is_transposed

_LEAST_SIZE, _LEAST_DEPTH = 1024, 16  # below these, the scales take much of what is saved


class Matrix(NamedTuple):
    """A stored matrix, or a stack of them. A channel is what one output sums, or one table row."""

    weight: Weight
    by_rows: bool  # each channel is a row, and not a column

    @property
    def layers(self) -> int:
        return prod(self.weight.shape[:-2])

    @property
    def channels(self) -> int:
        return self.weight.shape[-2 if self.by_rows else -1]

    @property
    def depth(self) -> int:
        """The length of a channel."""
        return self.weight.shape[-1 if self.by_rows else -2]


class Uses(NamedTuple):
    """The MatMul and Gather nodes that read each matrix.

    The `shared` ones are read by other ops too, for which the floats would have to be stored.
    `others` has a reader of each large float matrix that none of them reads.
    """

    nodes: dict[Matrix, list[Node]]
    shared: set[Matrix]
    others: list[Node]


def is_large_float(weight: Weight | None) -> bool:
    return weight is not None and weight.dtype in FLOATS and weight.size >= _LEAST_SIZE


def is_lookup(node: Node) -> bool:
    return isinstance(node.op, Gather)


def picks_matrices(node: Node) -> bool:
    """Is it a lookup of whole matrices, such as one layer's in a loop, or the chosen experts'?"""
    return is_lookup(node) and len(node.inputs[0].shape or ()) > 2


def products_of(lookup: Node) -> list[Node]:
    """The products that take their matrices from a lookup in a stack, if no other op reads it."""
    products = []
    for x in downstream(lookup.output, _is_float_cast):
        for user in x.consumers:
            if isinstance(user.op, MatMul) and user.inputs[0] is not x:
                products.append(user)
            elif not _is_float_cast(user) and not isinstance(user.op, ShapeOf):
                return []
    return products


def _is_float_cast(node: Node) -> bool:
    return isinstance(node.op, Convert) and node.op.to in FLOATS


def prune_all(graph: Graph) -> None:
    """Remove the floats that nothing reads any more, in bodies too."""
    for inner in with_bodies(graph):
        inner.prune()


def find_uses(graph: Graph) -> Uses:
    uses, derived = Uses({}, set(), []), derived_weights(graph)
    for x in (x for node in graph.walk() for x in node.outputs):
        if not x.weight or not x.dtype.is_float or x.weight.size < _LEAST_SIZE:
            continue
        readers = dict.fromkeys(_readers(x, x.weight, derived))
        found = {node: matrix for node, matrix in readers if matrix and _is_worthwhile(matrix)}
        for node, matrix in found.items():
            uses.nodes.setdefault(matrix, []).append(node)
        if len(found) < len(readers):
            uses.shared.update(found.values())
        if readers and not found and x.dtype.bits > 8 and max(x.weight.shape) < x.weight.size:
            uses.others.append(next(iter(readers))[0])
    for nodes in uses.nodes.values():  # several weights may lead to one derived matrix
        nodes[:] = dict.fromkeys(nodes)
    _join_tied(uses)
    return uses


def _is_worthwhile(matrix: Matrix) -> bool:
    return is_large_float(matrix.weight) and matrix.depth >= _LEAST_DEPTH


def _readers(
    x: Tensor, weight: Weight, derived: Mapping[Tensor, Weight]
) -> Iterator[tuple[Node, Matrix | None]]:
    """The nodes that compute with `x`, which holds `weight`, past those that read only weights."""
    for user, count in x.consumers.items():
        match user.op:
            case ShapeOf():
                continue
            case Convert() if _is_float_cast(user):
                yield from _readers(user.output, weight, derived)
            case Reshaping() if shape := user.output.fact.static_shape:
                yield from _readers(user.output, weight.reshaped(shape), derived)
            case Transpose(perm):
                yield from _readers(user.output, Transposed(weight, perm), derived)
            case _ if user.outputs and user.outputs[0] in derived:
                for y in user.outputs:
                    yield from _readers(y, derived[y], derived)
            case MatMul(_, by_rows) if user.inputs[0] is not x and x.rank > 1:
                source = weight.swapped_source if isinstance(weight, Transposed) else None
                yield user, Matrix(source, not by_rows) if source else Matrix(weight, by_rows)
            case Gather(0, 0) if x.rank == 2:
                yield user, Matrix(weight, True)
            case Gather(0, 0) if x.rank > 2 and (products := products_of(user)):
                yield user, Matrix(weight, getattr(products[0].op, "transpose_b", False))
            case _ if count == 1 and (inside := captures(user, x)):
                for inner in inside:
                    yield from _readers(inner, weight, derived)
            case _:
                yield user, None


def _join_tied(uses: Uses) -> None:
    """Exporters store a tied output head as a transposed copy of the table."""
    for table in [matrix for matrix, nodes in uses.nodes.items() if any(map(is_lookup, nodes))]:
        for head in [matrix for matrix in uses.nodes if not matrix.by_rows]:
            if head not in uses.shared and is_transposed(head.weight, table.weight):
                uses.nodes[table] += uses.nodes.pop(head)
