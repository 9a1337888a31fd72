"""Finding the stored matrices that products and embeddings read."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from graphwright.graph import DType, Graph, Node, Tensor, Weight
from graphwright.graph.recipes import Transposed
from graphwright.ops.elementwise import Convert
from graphwright.ops.matmul import MatMul
from graphwright.ops.shape import Reshaping, ShapeOf, Transpose
from graphwright.ops.slicing import Gather
from graphwright.passes.precision.demands import is_a

_FLOATS = DType.f32, DType.f16, DType.bf16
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
    """

    nodes: dict[Matrix, list[Node]]
    shared: set[Matrix]


def is_large_float(weight: Weight | None) -> bool:
    return weight is not None and weight.dtype in _FLOATS and weight.size >= _LEAST_SIZE


def is_lookup(node: Node) -> bool:
    return isinstance(node.op, Gather)


def prune_all(graph: Graph) -> None:
    """Remove the floats that nothing reads any more, in bodies too."""
    for inner in (graph, *(body for node in graph.walk() for body in node.op.bodies)):
        inner.prune()


def find_uses(graph: Graph) -> Uses:
    uses = Uses({}, set())
    for x in (x for node in graph.walk() for x in node.outputs):
        if x.weight and is_large_float(x.weight):
            readers = list(_readers(x, x.weight))
            for node, matrix in readers:
                if matrix:
                    uses.nodes.setdefault(matrix, []).append(node)
            if not all(matrix for _, matrix in readers):
                uses.shared.update(matrix for _, matrix in readers if matrix)
    _join_tied(uses)
    return uses


def _readers(x: Tensor, weight: Weight) -> Iterator[tuple[Node, Matrix | None]]:
    """The nodes that compute with `x`, which holds `weight`, past casts and changes of shape."""
    for user, count in x.consumers.items():
        match user.op:
            case ShapeOf():
                continue
            case Convert(to) if to in _FLOATS:
                yield from _readers(user.output, weight)
            case Reshaping() if shape := user.output.fact.static_shape:
                yield from _readers(user.output, weight.reshaped(shape))
            case Transpose(perm):
                yield from _readers(user.output, Transposed(weight, perm))
            case MatMul(_, by_rows) if user.inputs[0] is not x and x.rank > 1:
                source = weight.swapped_source if isinstance(weight, Transposed) else None
                matrix = Matrix(source, not by_rows) if source else Matrix(weight, by_rows)
                yield user, matrix if matrix.depth >= _LEAST_DEPTH else None
            case Gather(0, 0) if x.rank == 2 and weight.shape[1] >= _LEAST_DEPTH:
                yield user, Matrix(weight, True)
            case _ if count == 1 and (captures := _captures(user, x)):
                for inner in captures:
                    yield from _readers(inner, weight)
            case _:
                yield user, None


def _captures(node: Node, x: Tensor) -> list[Tensor]:
    """The inputs of the node's bodies that always hold `x`."""
    port = node.inputs.index(x)
    first = 2 + getattr(node.op, "carried", 0) if is_a(node.op, "Loop") else 1
    if not is_a(node.op, "If", "Loop") or port < first:
        return []
    return [body.inputs[port - 1] for body in node.op.bodies]


def _join_tied(uses: Uses) -> None:
    """Exporters store a tied output head as a transposed copy of the table."""
    for table in [matrix for matrix, nodes in uses.nodes.items() if any(map(is_lookup, nodes))]:
        for head in [matrix for matrix in uses.nodes if not matrix.by_rows]:
            if head not in uses.shared and _is_transposed(head.weight, table.weight):
                uses.nodes[table] += uses.nodes.pop(head)


def _is_transposed(weight: Weight, other: Weight) -> bool:
    if (weight.dtype, weight.shape[::-1]) != (other.dtype, other.shape):
        return False
    rows, width = other.shape
    row = rows // 2  # one row first, since the whole takes many passes over the file
    column = (weight.elements(at, at + 1)[0] for at in range(row, 8 * rows, rows))
    if [*column] != [*other.elements(row * width, row * width + 8)]:
        return False
    pairs = zip(Transposed(weight, (1, 0)).chunks(), other.chunks(), strict=True)
    return all(a.tobytes() == b.tobytes() for a, b in pairs)
