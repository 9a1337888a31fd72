"""Storing a tied embedding once. Exporters write the output head as a transposed copy of it."""

from __future__ import annotations

from graphwright.graph import Constant, Graph, Op, Tensor, Weight
from graphwright.graph.recipes import Transposed
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.slicing import Gather
from graphwright.passes.folding import is_worth_sharing
from graphwright.rewrite import Replacement, Rewriter, Trace, rewrite, rule

SHARE_TIED_WEIGHTS = "share-tied-weights"  # the name of the rule below
_SAMPLE = 8  # elements


def share_tied_weights(graph: Graph) -> Trace:
    """Replace each matrix that only products read with the Transpose of an equal table."""
    matrices = [node.output for node in graph.nodes if _is_large_matrix(node.op)]
    tables = [x for x in matrices if any(isinstance(user.op, Gather) for user in x.consumers)]
    shapes = {table.dims[::-1] for table in tables}
    heads = [x.producer for x in matrices if x.shape in shapes and _is_only_multiplied(x)]

    @rule(Constant)
    def share_tied_weights(b: Rewriter, op: Constant) -> Replacement:
        if _is_only_multiplied(b.root.output):
            for table in tables:
                if table.weight and table.consumers and is_transposed(op.weight, table.weight):
                    return b.transpose(table, (1, 0))
        return None

    return rewrite(graph, [share_tied_weights], only=heads) if heads else Trace()


def _is_large_matrix(op: Op) -> bool:
    """Recipes are left out, since comparing one would compute it."""
    if not isinstance(op, Constant) or op.weight.cost:
        return False
    return len(op.weight.shape) == 2 and is_worth_sharing(op.weight)


def _is_only_multiplied(x: Tensor) -> bool:
    return all(isinstance(user.op, MatMul | Gemm) for user in x.consumers)


def is_transposed(weight: Weight, other: Weight) -> bool:
    """Has `weight` the bits of the matrix `other`, transposed?"""
    if len(other.shape) != 2 or (weight.dtype, weight.shape[::-1]) != (other.dtype, other.shape):
        return False
    rows, width = other.shape
    row, count = rows // 2, min(_SAMPLE, width)  # a sample first, since the whole is slow to read
    column = (weight.elements(at, at + 1)[0] for at in range(row, count * rows, rows))
    if [*column] != [*other.elements(row * width, row * width + count)]:
        return False
    pairs = zip(Transposed(weight, (1, 0)).chunks(), other.chunks(), strict=True)
    return all(a.tobytes() == b.tobytes() for a, b in pairs)
