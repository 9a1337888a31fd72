"""Rewriting the ops that hide a product with a stored matrix, so that it is a MatMul."""

from __future__ import annotations

from collections.abc import Callable

from graphwright.graph import Graph, Node, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.einsum import Einsum
from graphwright.ops.elementwise import Convert
from graphwright.ops.matmul import Gemm
from graphwright.ops.shape import Reshaping, Transpose
from graphwright.ops.support.products import contracted
from graphwright.passes.compression.matrices import is_large_float
from graphwright.passes.folding import fold_constants
from graphwright.passes.matching import either_order
from graphwright.rewrite import Replacement, Rewriter, rewrite, rule


def expose_products(graph: Graph, is_legal: Callable[[Node], bool]) -> None:
    """A composite that the target has stays whole, unless it is a Gemm."""

    @rule(Composite)
    def decompose(b: Rewriter, op: Composite, *inputs: Tensor | None) -> Replacement:
        if not any(x and _is_stored_matrix(x) for x in inputs):
            return None
        return op.decompose(b, *inputs) if isinstance(op, Gemm) or not is_legal(b.root) else None

    rewrite(graph, [fold_constants, decompose, einsum_as_product])


@rule(Einsum)
def einsum_as_product(b: Rewriter, op: Einsum, *inputs: Tensor) -> Replacement:
    """For a dense layer: each label is either summed over both operands, or kept from one."""
    if len(inputs) != 2 or any(x.shape is None for x in inputs):
        return None
    spelled = op.spelled_out([x.rank for x in inputs])
    if spelled is None:
        return None
    terms, output = spelled.terms()
    for (x, weights), (left, right) in zip(
        either_order(*inputs), (terms, terms[::-1]), strict=True
    ):
        summed = [label for label in right if label in left]
        kept = [label for label in left + right if label not in summed]
        axes = [[term.index(label) for label in summed] for term in (left, right)]
        if (
            _is_stored_matrix(weights)
            and summed
            and sorted(kept) == sorted(output)
            and all(len(set(term)) == len(term) for term in terms)
            and all(x.dims[i] == weights.dims[j] for i, j in zip(*axes, strict=True))
        ):
            return b.transpose(contracted(b, x, weights, *axes), map(kept.index, output))
    return None


def _is_stored_matrix(x: Tensor) -> bool:
    is_matrix = len(x.shape or ()) > 1
    while isinstance(x.op, Convert | Reshaping | Transpose):
        x = x.operands[0]
    return is_matrix and is_large_float(x.weight)
