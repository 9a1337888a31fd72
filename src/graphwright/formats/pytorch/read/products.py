"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, axis_for
from graphwright.formats.pytorch.read.arithmetic import scaled
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.shape import Transpose
from graphwright.ops.slicing import Split
from graphwright.ops.support.products import contracted

_MOST_GROUPS = 4096


def factors(b: Builder, node: TorchNode, *tensors: Tensor) -> list[Tensor]:
    """The tensors in the result's type. Booleans are multiplied and added as integers."""
    dtype = DType.i32 if node.result_type is DType.boolean else node.result_type
    return [b.cast(x, dtype) for x in tensors]


@reads("linear")
def linear(
    b: Builder, node: TorchNode, x: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor:
    y = b.matmul(*factors(b, node, x, weight), transpose_b=weight.rank > 1)
    return b.add(y, b.cast(bias, y.dtype)) if bias else y


@reads("matmul", "linalg_matmul")
def matmul(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    return b.matmul(*factors(b, node, x, other))


@reads("mm", "bmm", "_int_mm")
def mm(
    b: Builder, node: TorchNode, x: Tensor, mat2: Tensor, out_dtype: DType | None = None
) -> Tensor:
    return matmul(b, node, x, mat2)


@reads("mv")
def mv(b: Builder, node: TorchNode, x: Tensor, vec: Tensor) -> Tensor:
    return matmul(b, node, x, vec)


@reads("dot")
def dot(b: Builder, node: TorchNode, x: Tensor, tensor: Tensor) -> Tensor:
    return vecdot(b, node, x, tensor)


@reads("vdot")
def vdot(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    return vecdot(b, node, x, other)


@reads("linalg_vecdot")
def vecdot(b: Builder, node: TorchNode, x: Tensor, y: Tensor, dim: int = -1) -> Tensor:
    if node.op_type != "dot" and not x.dtype.is_real:
        raise Unsupported("its input is complex")
    terms = b.mul(*factors(b, node, x, y))
    return b.reduce(ReduceSum, terms, [dim]) if terms.rank else terms


@reads("outer", "ger")
def outer(b: Builder, node: TorchNode, x: Tensor, vec2: Tensor) -> Tensor:
    return b.mul(*factors(b, node, b.unsqueeze(x, 1), vec2))


@reads("inner")
def inner(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    x, other = factors(b, node, x, other)
    return contracted(b, x, other, [-1], [-1]) if x.rank and other.rank else b.mul(x, other)


@reads("tensordot")
def tensordot(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    other: Tensor,
    dims_self: Sequence[int],
    dims_other: Sequence[int],
) -> Tensor:
    if len(dims_self) != len(dims_other):
        raise InvalidModel(f"it pairs the axes {list(dims_self)} with {list(dims_other)}")
    x, other = factors(b, node, x, other)
    for left, right in zip(dims_self, dims_other, strict=True):  # a size of 1 broadcasts
        x = stretched(b, x, left, other, right)
        other = stretched(b, other, right, x, left)
    return contracted(b, x, other, dims_self, dims_other)


def stretched(b: Builder, x: Tensor, dim: int, other: Tensor, other_dim: int) -> Tensor:
    """`x`, with one axis broadcast to an axis of `other`."""
    return b.expand(x, [b.size(other, other_dim), *[1] * (x.rank - axis_for(x, dim) - 1)])


@reads("linalg_multi_dot", "chain_matmul")
def multi_dot(b: Builder, node: TorchNode, tensors: Sequence[Tensor]) -> Tensor:
    if not tensors:
        raise InvalidModel("it has no tensors")
    return reduce(b.matmul, factors(b, node, *tensors))


@reads("addmm")
def addmm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    out_dtype: DType | None = None,
    beta: Scalar = 1,
    alpha: Scalar = 1,
) -> Tensor:
    return _added(b, x, matmul(b, node, mat1, mat2), beta, alpha)


@reads("baddbmm", "addbmm")
def add_batches(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    out_dtype: DType | None = None,
    beta: Scalar = 1,
    alpha: Scalar = 1,
) -> Tensor:
    left, right = factors(b, node, batch1, batch2)
    is_summed = node.op_type == "addbmm"
    product = contracted(b, left, right, [0, 2], [0, 1]) if is_summed else b.matmul(left, right)
    return _added(b, x, product, beta, alpha)


@reads("addmv")
def addmv(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    mat: Tensor,
    vec: Tensor,
    beta: Scalar = 1,
    alpha: Scalar = 1,
) -> Tensor:
    return _added(b, x, matmul(b, node, mat, vec), beta, alpha)


@reads("addr")
def addr(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    vec1: Tensor,
    vec2: Tensor,
    beta: Scalar = 1,
    alpha: Scalar = 1,
) -> Tensor:
    return _added(b, x, outer(b, node, vec1, vec2), beta, alpha)


def _added(b: Builder, x: Tensor, product: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    """With a `beta` of 0, `x` is not read: it may be uninitialised."""
    product = scaled(b, product, alpha)
    return product if beta == 0 else b.add(product, scaled(b, b.cast(x, product.dtype), beta))


@reads("kron")
def kron(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    rank = max(x.rank, other.rank)
    x, other = (b.unsqueeze(y, *range(rank - y.rank)) for y in factors(b, node, x, other))
    outer_part = b.unsqueeze(x, *range(1, 2 * rank, 2))
    inner_part = b.unsqueeze(other, *range(0, 2 * rank, 2))
    return b.reshape(b.mul(outer_part, inner_part), b.mul(b.shape_of(x), b.shape_of(other)))


@reads("linalg_cross")
def linalg_cross(b: Builder, node: TorchNode, x: Tensor, other: Tensor, dim: int = -1) -> Tensor:
    left, right = factors(b, node, x, other)
    plus, minus = (
        b.mul(b.gather(left, first, dim), b.gather(right, second, dim))
        for first, second in (([1, 2, 0], [2, 0, 1]), ([2, 0, 1], [1, 2, 0]))
    )
    return b.sub(plus, minus)


@reads("cross")
def cross(b: Builder, node: TorchNode, x: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    if dim is None:
        dim = x.dims.index(3) if 3 in x.dims else x.rank
        if dim == x.rank or not all(isinstance(size, int) for size in x.dims[:dim]):
            cause = f"it takes the first axis of size 3, which is not known for {x.fact}"
            raise Unsupported(cause, "Pass `dim` to torch.cross.")
    return linalg_cross(b, node, x, other, dim)


@reads("_grouped_mm")
def grouped_mm(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    mat2: Tensor,
    offs: Tensor | None = None,
    out_dtype: DType | None = None,
) -> Tensor:
    return grouped_rows(b, node, x, mat2, offs) if offs else matmul(b, node, x, mat2)


@reads("transformers::grouped_mm_fallback")
def grouped_rows(b: Builder, node: TorchNode, x: Tensor, weight: Tensor, offs: Tensor) -> Tensor:
    """The rows up to each offset meet that group's matrix. Those after the last give zeros.

    A product for each group does no more work than torch does, where GroupedMatMul would.
    """
    if (x.rank, weight.rank) != (2, 3):
        raise Unsupported("its offsets divide something other than the rows of its input")
    x, weight = factors(b, node, x, weight)
    count, shape = weight.dims[0], [b.size(x, 0), b.size(weight, 2)]
    if not isinstance(count, int) or not 0 < count <= _MOST_GROUPS:
        raise Unsupported(f"it has {count} groups, and needs a fixed number up to {_MOST_GROUPS}")
    is_transposed = weight.op == Transpose((0, 2, 1))
    matrices = weight.operands[0] if is_transposed else weight
    sizes = b.sub(b.vector([offs, shape[0]]), b.vector([0, offs]))
    *groups, rest = b.node(Split(0, count + 1), x, sizes).outputs
    products = [
        b.matmul(rows, b.gather(matrices, index), transpose_b=is_transposed)
        for index, rows in enumerate(groups)
    ]
    zeros = b.full([b.size(rest, 0), shape[1]], 0, x.dtype)
    return b.reshape(b.concat([*products, zeros], 0), shape)
