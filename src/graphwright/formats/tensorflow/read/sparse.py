"""Ops on sparse tensors in COO form: indices, values and dense shape."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.indexing import ScatterND
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.support.known import is_never_negative
from graphwright.ops.support.segments import reduced_by_segment
from graphwright.ops.support.vectors import ascending_order
from graphwright.ops.tensorflow.sparse import FillEmptyRows, RowsAsSparse


def _rank(shape: Tensor) -> int:
    rank = shape.fact.size
    if not isinstance(rank, int):
        raise Unsupported("the rank of its sparse tensor must be known")
    return rank


@reads("SparseFillEmptyRows")
def fill_empty_rows(
    b: Builder, node: TfNode, indices: Tensor, values: Tensor, shape: Tensor, default: Tensor
) -> Sequence[Tensor]:
    return b.node(FillEmptyRows(), indices, values, shape, default).outputs


@reads("SparseToDense")
def to_dense(
    b: Builder, node: TfNode, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor
) -> Tensor:
    node.ignore("validate_indices")
    source = indices.producer
    if isinstance(source.op, RowsAsSparse) and [indices, values, shape] == source.outputs:
        rows = b.slice(indices.operands[0], 1, 0, b.gather(shape, [1]))  # a CTC decoder's output
        return rows if default.fact.ints == (-1,) else b.select(b.less(rows, 0), default, rows)
    if indices.rank < 2:
        indices = b.reshape(indices, [-1, 1])
    if values.rank == 0:
        values = b.expand(values, b.sizes(indices, 0, 1))
    return b(ScatterND(), b.expand(default, shape), indices, values)


@reads("SparseReshape")
def reshape(
    b: Builder, node: TfNode, indices: Tensor, old: Tensor, new: Tensor
) -> Sequence[Tensor]:
    if old.fact.entries is not None and old.fact.entries == new.fact.entries:
        return indices, old
    if not is_never_negative(new):
        total, negated = (b.reduce(ReduceProd, shape, [0]) for shape in (old, new))
        new = b.select(b.less(new, 0), b.div(total, b.maximum(b.sub(0, negated), 1)), new)
    offsets = b.gather(indices, 0, 1)
    for axis in range(1, _rank(old)):
        offsets = b.add(b.mul(offsets, b.gather(old, axis)), b.gather(indices, axis, 1))
    columns: list[Tensor] = []
    for axis in reversed(range(1, _rank(new))):
        size = b.gather(new, axis)
        quotients = b.div(offsets, b.maximum(size, 1))
        columns.insert(0, b.sub(offsets, b.mul(quotients, size)))
        offsets = quotients
    return b.slice(b.stack([offsets, *columns], 1), 1, 0, _rank(new)), new


@reads("SparseReorder")
def reorder(
    b: Builder, node: TfNode, indices: Tensor, values: Tensor, shape: Tensor
) -> Sequence[Tensor]:
    for axis in reversed(range(_rank(shape))):
        order = ascending_order(b, b.gather(indices, axis, 1))
        indices, values = b.gather(indices, order), b.gather(values, order)
    return indices, values


@reads("SparseTensorDenseMatMul")
def matmul(
    b: Builder, node: TfNode, indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor
) -> Tensor:
    kept = int(node.flag("adjoint_a"))
    dense = b.transpose(dense, [1, 0]) if node.flag("adjoint_b") else dense
    terms = b.mul(b.gather(dense, b.gather(indices, 1 - kept, 1)), b.unsqueeze(values, 1))
    return reduced_by_segment(b, terms, b.gather(indices, kept, 1), b.gather(shape, [kept]))


@reads("SparseTensorDenseAdd")
def add(
    b: Builder, node: TfNode, indices: Tensor, values: Tensor, shape: Tensor, dense: Tensor
) -> Tensor:
    return b(ScatterND("add"), dense, b.cast(indices, DType.i64), values)
