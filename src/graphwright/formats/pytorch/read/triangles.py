"""Triangles and diagonals of matrices, and tuples of elements."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import as_type
from graphwright.formats.pytorch.read.gathers import true_positions
from graphwright.formats.pytorch.read.reshapes import move_axes
from graphwright.formats.pytorch.read.strided import meshgrid
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import And, Less, LessEqual
from graphwright.ops.indexing import NonZero
from graphwright.ops.linalg import Trilu
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.support.diagonals import Band, diagonal_matrix
from graphwright.ops.support.vectors import flat

_LONGEST_COMBINATION = 64


@reads("tril", "triu")
def triangle(b: Builder, node: TorchNode, x: Tensor, diagonal: Size = 0) -> Tensor:
    return b(Trilu(upper=node.op_type == "triu"), x, as_type(b, diagonal, DType.i64))


@reads("tril_indices", "triu_indices")
def triangle_indices(
    b: Builder, node: TorchNode, row: Size, col: Size, offset: Size = 0, dtype: DType | None = None
) -> Tensor:
    return triangle_places(b, row, col, offset, upper=node.op_type == "triu_indices")


def triangle_places(b: Builder, rows: Size, columns: Size, offset: Size, *, upper: bool) -> Tensor:
    """The row and the column of each element of a triangle, as [2, count]."""
    everywhere = b.full([rows, columns], True, DType.boolean)
    return b(NonZero(), b(Trilu(upper), everywhere, as_type(b, offset, DType.i64)))


@reads("diag_embed")
def diag_embed(
    b: Builder, node: TorchNode, x: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1
) -> Tensor:
    matrices, zeros = diagonal_matrix(b, x), [0] * (x.rank - 1)
    if offset:
        above, below = max(offset, 0), max(-offset, 0)
        matrices = b.pad(matrices, [*zeros, below, above], [*zeros, above, below])
    return move_axes(b, node, matrices, (-2, -1), (dim1, dim2))


@reads("diag")
def diag(b: Builder, node: TorchNode, x: Tensor, diagonal: int = 0) -> Tensor:
    if x.rank == 1:
        return diag_embed(b, node, x, diagonal)
    return Band(diagonal, diagonal).read(b, x, 0)


@reads("diagflat")
def diagflat(b: Builder, node: TorchNode, x: Tensor, offset: int = 0) -> Tensor:
    return diag_embed(b, node, flat(b, x), offset)


@reads("trace")
def trace(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b.reduce(ReduceSum, b.cast(Band().read(b, x, 0), node.result_type), [0])


@reads("block_diag")
def block_diag(b: Builder, node: TorchNode, tensors: Sequence[Tensor]) -> Tensor:
    if not tensors:
        return b.full([1, 0], 0, node.result_type)
    blocks = [b.unsqueeze(b.cast(x, node.result_type), *range(2 - x.rank)) for x in tensors]
    width, start, rows = reduce(b.add, [b.size(x, 1) for x in blocks]), b.constant(0), []
    for block in blocks:
        stop = b.add(start, b.size(block, 1))
        rows.append(b.pad(block, [0, start], [0, b.sub(width, stop)]))
        start = stop
    return b.concat(rows, 0)


@reads("cartesian_prod")
def cartesian_prod(b: Builder, node: TorchNode, tensors: Sequence[Tensor]) -> Tensor:
    if not tensors:
        raise InvalidModel("it has no tensors")
    columns = [flat(b, grid) for grid in meshgrid(b, node, tensors)]
    return b.stack(columns, 1) if len(columns) > 1 else columns[0]


@reads("combinations")
def combinations(
    b: Builder, node: TorchNode, x: Tensor, r: int = 2, with_replacement: bool = False
) -> Tensor:
    if not 0 <= r <= _LONGEST_COMBINATION:
        raise Unsupported(f"it combines {r} elements, and the limit is {_LONGEST_COMBINATION}")
    if r < 2:
        return b.unsqueeze(x, 1) if r else b.constant([], x.dtype)
    grids = [flat(b, grid) for grid in meshgrid(b, node, [b.range(0, b.size(x, 0))] * r)]
    rises = [b(LessEqual() if with_replacement else Less(), *pair) for pair in pairwise(grids)]
    chosen = true_positions(b, reduce(lambda left, right: b(And(), left, right), rises))
    return b.gather(x, b.gather(b.stack(grids, 1), chosen))
