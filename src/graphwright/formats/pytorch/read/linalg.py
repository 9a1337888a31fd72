"""Determinants, inverses and linear systems. A system is solved with the inverse of its matrix."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.read.reshapes import move_axes
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.cumulative import CumProd, CumSum
from graphwright.ops.elementwise import Abs, Log
from graphwright.ops.linalg import Det, Inverse, Trilu, diagonals, gauss_jordan
from graphwright.ops.math import Sign
from graphwright.ops.matmul import MatMul
from graphwright.ops.reductions import ReduceProd, ReduceSum
from graphwright.ops.support.vectors import flat
from graphwright.ops.support.windows import product


def _real(x: Tensor) -> Tensor:
    if not x.dtype.is_real:
        raise Unsupported("its input is complex")
    return x


def _is_diagonal(b: Builder, x: Tensor) -> Tensor:
    return b.equal(diagonals(b, b.size(x, -2), b.size(x, -1)), 0)


@reads("linalg_det", "_linalg_det", "det")
def det(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(Det(), _real(x))


@reads("linalg_slogdet", "_linalg_slogdet", "slogdet")
def slogdet(b: Builder, node: TorchNode, x: Tensor) -> list[Tensor]:
    """The determinant itself may overflow."""
    _, pivots = gauss_jordan(b, _real(x))
    sign = b.reduce(ReduceProd, b(Sign(), pivots), [-1])
    return [sign, b.reduce(ReduceSum, b(Log(), b(Abs(), pivots)), [-1])]


@reads("logdet")
def logdet(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    sign, logarithm = slogdet(b, node, x)
    return b.select(b.less(sign, 0), float("nan"), logarithm)


@reads("linalg_inv", "inverse")
def inverse(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(Inverse(), _real(x))


@reads("linalg_inv_ex")
def inverse_with_info(
    b: Builder, node: TorchNode, x: Tensor, check_errors: bool = False
) -> list[Tensor | None]:
    return [inverse(b, node, x), _info(b, node, x)]


@reads("linalg_solve_ex", "_linalg_solve_ex")
def solve_with_info(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    b_: Tensor,
    left: bool = True,
    check_errors: bool = False,
) -> list[Tensor | None]:
    """The LU factors, which the second op has between the two, are not given."""
    return [solve(b, node, x, b_, left), *[None] * (node.output_count - 2), _info(b, node, x)]


def _info(b: Builder, node: TorchNode, x: Tensor) -> Tensor | None:
    """The last result: 0, or the first pivot that is zero, counted from 1."""
    if not node.wants(node.output_count - 1):
        return None
    if x.dims[-1] == 0:  # OpenVINO would lose the batch of a sum over nothing
        return b.full(b.sizes(x, 0, -2), 0, DType.i64)
    _, pivots = gauss_jordan(b, x)
    is_zero = b.cast(b.equal(pivots, 0), DType.i64)
    is_first = b.mul(is_zero, b.cast(b.equal(b(CumSum(x.rank - 2), is_zero), 1), DType.i64))
    return b.reduce(ReduceSum, b.mul(is_first, b.add(b.range(0, b.size(x, -1)), 1)), [-1])


@reads("linalg_solve")
def solve(b: Builder, node: TorchNode, x: Tensor, b_: Tensor, left: bool = True) -> Tensor:
    """A right side with the shape of a column of `x` is a batch of vectors."""
    solver = inverse(b, node, x)
    if b_.rank > 1 and b_.rank == x.rank - 1 == len(node.traced_result.sizes):
        return b.squeeze(b.matmul(solver, b.unsqueeze(b_, -1)), -1)
    return b.matmul(solver, b_) if left else b.matmul(b_, solver)


@reads("linalg_solve_triangular")
def solve_triangular(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    b_: Tensor,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
) -> Tensor:
    solver = _triangle_inverse(b, x, upper, unitriangular)
    return b.matmul(solver, b_) if left else b.matmul(b_, solver)


@reads("triangular_solve")
def triangular_solve(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    a: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> list[Tensor]:
    solver = _triangle_inverse(b, a, upper, unitriangular)
    solution = b(MatMul(transpose_a=bool(transpose)), solver, x)
    return [solution, b.expand(a, [b.sizes(solution, 0, -2), 1, 1])]


def _triangle_inverse(b: Builder, x: Tensor, is_upper: bool, is_unit: bool = False) -> Tensor:
    """A lower triangle is transposed: an upper one needs no swap of rows, so its zeros stay."""
    if not is_upper:
        return b.move_axis(_triangle_inverse(b, b.move_axis(x, -1, -2), True, is_unit), -1, -2)
    triangle = b(Trilu(upper=True), _real(x))
    return b(Inverse(), b.select(_is_diagonal(b, x), 1, triangle) if is_unit else triangle)


@reads("cholesky_inverse")
def cholesky_inverse(b: Builder, node: TorchNode, x: Tensor, upper: bool = False) -> Tensor:
    factor = _triangle_inverse(b, x, upper)
    return b(MatMul(transpose_a=not upper, transpose_b=bool(upper)), factor, factor)


@reads("cholesky_solve")
def cholesky_solve(
    b: Builder, node: TorchNode, x: Tensor, input2: Tensor, upper: bool = False
) -> Tensor:
    return b.matmul(cholesky_inverse(b, node, input2, upper), x)


@reads("linalg_tensorinv")
def tensor_inverse(b: Builder, node: TorchNode, x: Tensor, ind: int = 2) -> Tensor:
    rows, columns = b.sizes(x, 0, ind), b.sizes(x, ind)
    matrix = b.reshape(x, [product(b, rows), product(b, columns)])
    return b.reshape(inverse(b, node, matrix), [columns, rows])


@reads("linalg_tensorsolve")
def tensor_solve(
    b: Builder, node: TorchNode, x: Tensor, other: Tensor, dims: Sequence[int] | None = None
) -> Tensor:
    x = move_axes(b, node, x, dims, range(-len(dims), 0)) if dims else x
    sides = flat(b, other)
    matrix = b.reshape(x, [b.shape_of(sides)] * 2)
    return b.reshape(b.matmul(inverse(b, node, matrix), sides), b.sizes(x, other.rank))


@reads("linalg_matrix_power", "matrix_power")
def matrix_power(b: Builder, node: TorchNode, x: Tensor, n: int) -> Tensor:
    if not n:
        return b.expand(b.cast(_is_diagonal(b, x), x.dtype), b.shape_of(x))
    power = base = inverse(b, node, x) if n < 0 else x
    for bit in f"{abs(n):b}"[1:]:
        power = b.matmul(power, power)
        power = b.matmul(power, base) if bit == "1" else power
    return power


@reads("linalg_vander", "vander")
def vander(
    b: Builder, node: TorchNode, x: Tensor, n: Size | None = None, increasing: bool = False
) -> Tensor:
    x = b.cast(x if x.rank else b.unsqueeze(x, 0), node.result_type)
    copies = b.expand(b.unsqueeze(x, -1), [b.size(x, -1) if n is None else n])
    is_falling = node.op_type == "vander" and not increasing
    return b(CumProd(x.rank, exclusive=True, reverse=is_falling), copies)
