"""Rewriting the ops that hide a product with a stored matrix, so that it is a MatMul."""

from __future__ import annotations

from collections.abc import Callable, Container

from graphwright.graph import Graph, Node, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.einsum import Einsum
from graphwright.ops.elementwise import Convert
from graphwright.ops.matmul import Gemm
from graphwright.ops.shape import Reshaping, Transpose
from graphwright.ops.support.products import contracted
from graphwright.passes.compression.matrices import is_large_float, picks_matrices
from graphwright.passes.derived import derived_weights
from graphwright.passes.folding import fold_constants
from graphwright.rewrite import Replacement, Rewriter, rewrite, rule


def expose_products(graph: Graph, is_legal: Callable[[Node], bool]) -> None:
    """A composite that the target has stays whole, unless it is a Gemm."""
    derived = {x for x, weight in derived_weights(graph).items() if is_large_float(weight)}

    @rule(Composite)
    def decompose(b: Rewriter, op: Composite, *inputs: Tensor | None) -> Replacement:
        if not any(x and _is_stored_matrix(_or_its_stack(x), derived) for x in inputs):
            return None
        return op.decompose(b, *inputs) if isinstance(op, Gemm) or not is_legal(b.root) else None

    @rule(Einsum)
    def einsum_as_product(b: Rewriter, op: Einsum, *inputs: Tensor) -> Replacement:
        if len(inputs) != 2 or any(x.shape is None for x in inputs):
            return None
        spelled = op.spelled_out([x.rank for x in inputs])
        if spelled is None:
            return None
        (first, second), (terms, output) = inputs, spelled.terms()
        for x, weights, labels in (first, second, terms), (second, first, terms[::-1]):
            if _is_stored_matrix(stored := _or_its_stack(weights), derived):
                product = _product if stored is weights else _picked_product
                return product(b, x, weights, labels[0], labels[1], output)
        return None

    rewrite(graph, [fold_constants, decompose, einsum_as_product])


def _product(
    b: Rewriter, x: Tensor, weights: Tensor, left: str, right: str, output: str
) -> Tensor | None:
    """For dense layers: each label is summed over both operands, or is in the output."""
    batch = [label for label in right if label in left and label in output]
    summed = [label for label in right if label in left and label not in output]
    rows, columns = ([a for a in term if a not in batch + summed] for term in (left, right))
    kept = batch + rows + columns
    if (
        not summed
        or sorted(kept) != sorted(output)
        or any(len(set(term)) < len(term) for term in (left, right))
        or any(x.dims[left.index(label)] != weights.dims[right.index(label)] for label in summed)
    ):
        return None
    x_axes, axes = ([term.index(label) for label in summed] for term in (left, right))
    shared = [(left.index(label), right.index(label)) for label in batch]
    return b.transpose(contracted(b, x, weights, x_axes, axes, shared), map(kept.index, output))


def _picked_product(
    b: Rewriter, x: Tensor, picked: Tensor, left: str, right: str, output: str
) -> Tensor | None:
    """The matrices from a stack reach the MatMul as they are. It sums one of their two axes."""
    summed = [label for label in left if label not in output]
    if len(summed) != 1 or summed[0] not in right[-2:]:
        return None
    (depth,), column = summed, right[-2:].replace(summed[0], "")
    batch = [*(label for label in left if label not in right), *right[:-2]]
    if (
        column in left
        or sorted([*batch, column]) != sorted(output)
        or any(len(set(term)) < len(term) for term in (left, right))
        or x.dims[left.index(depth)] != picked.dims[right.index(depth)]
    ):
        return None
    labels = [*batch, column, depth]  # x lacks the column, so each of its matrices has one row
    x = b.transpose(x, (left.index(label) for label in labels if label in left))
    x = b.unsqueeze(x, *(axis for axis, label in enumerate(labels) if label not in left))
    product = b.squeeze(b.matmul(x, picked, transpose_b=right[-1] == depth), -2)
    return b.transpose(product, map(labels.index, output))


def _is_stored_matrix(x: Tensor, derived: Container[Tensor]) -> bool:
    is_matrix = len(x.shape or ()) > 1
    while isinstance(x.op, Convert | Reshaping | Transpose):
        x = x.operands[0]
    return is_matrix and (is_large_float(x.weight) or x in derived)


def _or_its_stack(x: Tensor) -> Tensor:
    picked = x.operands[0] if isinstance(x.op, Convert) else x
    return picked.operands[0] if picks_matrices(picked.producer) else x
