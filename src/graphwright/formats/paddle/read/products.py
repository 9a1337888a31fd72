"""Matrix products, and other linear algebra."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import axis_in, merged, promoted
from graphwright.graph import Tensor
from graphwright.ops.activations import Relu
from graphwright.ops.builder import Builder
from graphwright.ops.einsum import Einsum
from graphwright.ops.linalg import Det, Inverse, Trilu, diagonals
from graphwright.ops.matmul import Gemm, MatMul
from graphwright.ops.reductions import ReduceL2, ReduceSum
from graphwright.ops.support.diagonals import Band

_ANY_AXIS = 9  # `cross` then takes the first axis of size 3


@reads("matmul matmul_v2 legacy_matmul bmm mv", "X Y|Vec")
def matmul(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    if node.int("head_number", 1) != 1:
        raise Unsupported("a product that is split into heads is not supported")
    flips_x = node.flag("transpose_x|trans_x|transpose_X") and x.rank > 1
    flips_y = node.flag("transpose_y|trans_y|transpose_Y") and y.rank > 1
    product, alpha = b(MatMul(flips_x, flips_y), *promoted(b, x, y)), node.float("alpha", 1.0)
    return product if alpha == 1 else b.mul(product, alpha)


@reads("mul matmul_with_flatten", "X Y")
def flattened_product(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    node.ignore("scale_x", "scale_y", "scale_out")
    rows, inner = node.int("x_num_col_dims", 1), node.int("y_num_col_dims", 1)
    matrix = merged(b, merged(b, y, inner, y.rank), 0, inner)
    product = b.matmul(merged(b, x, rows, x.rank), matrix)
    if y.rank == inner + 1:
        return product
    return b.reshape(product, [b.sizes(x, 0, rows), b.sizes(y, inner)])


@reads("fc", "Input W Bias")
def fully_connected(
    b: Builder, node: PaddleNode, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    if node.flag("padding_weights"):
        raise Unsupported("its weights are padded for one backend")
    y = b.matmul(merged(b, x, node.int("in_num_col_dims", 1), x.rank), weights)
    y = b.add(y, bias) if bias else y
    return b(Relu(), y) if node.choice("activation_type", "", {"": False, "relu": True}) else y


@reads("linear_v2", "input weight bias -> out")
def linear(b: Builder, node: PaddleNode, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    return b.add(b.matmul(x, weights, transpose_b=node.flag("transpose_weight")), bias)


@reads("addmm baddbmm", "Input X Y")
def addmm(b: Builder, node: PaddleNode, bias: Tensor, x: Tensor, y: Tensor) -> Tensor:
    alpha, beta = node.float("alpha|Alpha", 1.0), node.float("beta|Beta", 1.0)
    if x.rank == 2:
        return b(Gemm(alpha=alpha, beta=beta), x, y, bias)
    return b.add(b.mul(b.matmul(x, y), alpha), b.mul(bias, beta))


@reads("dot", "X Y")
def dot(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    return b.reduce(ReduceSum, b.mul(x, y), [-1], keep_dims=node.declared_rank == x.rank)


@reads("cos_sim", "X Y")
def cosine(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    x, y = merged(b, x, 1, x.rank), merged(b, y, 1, y.rank)
    lengths = b.mul(*(b.reduce(ReduceL2, rows, [1], keep_dims=True) for rows in (x, y)))
    return b.div(b.reduce(ReduceSum, b.mul(x, y), [1], keep_dims=True), lengths)


@reads("einsum", "*Operands")
def einsum(b: Builder, node: PaddleNode, operands: list[Tensor]) -> Tensor:
    return b(Einsum(node.string("equation")), *operands)


@reads("bilinear bilinear_tensor_product", "X Y Weight Bias")
def bilinear(
    b: Builder, node: PaddleNode, x: Tensor, y: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    products = b.reduce(ReduceSum, b.mul(b.matmul(x, weights), y), [2])
    products = b.transpose(products, (1, 0))
    return b.add(products, bias) if bias else products


@reads("kron", "X Y")
def kron(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    rank = max(x.rank, y.rank)
    x, y = (b.unsqueeze(factor, *range(rank - factor.rank)) for factor in (x, y))
    spread = b.unsqueeze(x, *range(1, 2 * rank, 2)), b.unsqueeze(y, *range(0, 2 * rank, 2))
    return b.reshape(b.mul(*spread), b.mul(b.shape_of(x), b.shape_of(y)))


@reads("cross", "X Y")
def cross(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    if (axis := node.int("axis|dim", _ANY_AXIS)) == _ANY_AXIS:
        possible = [axis for axis, size in enumerate(x.dims) if not dims.differ(size, 3)]
        axis = x.dims.index(3) if 3 in x.dims else possible[0]
        if len(possible) > 1 and x.dims[possible[0]] != 3:
            node.note(
                f"it works along axis {axis}, whereas Paddle takes the first axis whose size is 3; "
                "name the axis in the model, or fix the sizes with --input"
            )
    x1, x2, y1, y2 = (b.gather(v, order, axis) for v in (x, y) for order in ([1, 2, 0], [2, 0, 1]))
    return b.sub(b.mul(x1, y2), b.mul(x2, y1))


@reads("inverse", "Input -> Output")
def inverse(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Inverse(), x)


@reads("det determinant", "Input")
def determinant(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Det(), x)


@reads("matrix_power")
def matrix_power(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    exponent, side = node.int("n"), b.size(x, -1)
    y = b.expand(b.cast(b.equal(diagonals(b, side, side), 0), x.dtype), b.shape_of(x))
    x = b(Inverse(), x) if exponent < 0 else x
    for digit in reversed(f"{abs(exponent):b}"):
        y, x = b.matmul(y, x) if digit == "1" else y, b.matmul(x, x)
    return y


@reads("tril triu tril_triu")
def triangle(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    is_lower = node.flag("lower", node.op_type == "tril")
    return b(Trilu(upper=not is_lower), x, b.constant(node.int("diagonal", 0)))


def _last_two(x: Tensor, first: int, second: int) -> list[int]:
    """The permutation that moves two axes to the end."""
    pair = [axis_in(x, first), axis_in(x, second)]
    return [axis for axis in range(x.rank) if axis not in pair] + pair


@reads("diagonal trace", "Input")
def diagonal(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    offset, order = node.int("offset", 0), _last_two(x, node.int("axis1", 0), node.int("axis2", 1))
    if node.op_type == "trace" and node.release < (3, 1):  # it ignores the order of the two axes
        order[-2:] = sorted(order[-2:])
    y = Band(offset, offset).read(b, b.transpose(x, order), 0)
    return b.reduce(ReduceSum, y, [-1]) if node.op_type == "trace" else y


def _on_diagonal(b: Builder, x: Tensor, offset: int, padding: float) -> Tensor:
    side = b.add(b.size(x, -1), abs(offset))
    return Band(offset, offset).written(
        b, b.full([b.sizes(x, 0, -1), side, side], padding, x.dtype), x
    )


@reads("diag diag_v2 legacy_diag", "X|Diagonal")
def diag(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    offset, padding = node.int("offset", 0), node.float("padding_value", 0.0)
    if x.rank > 2:
        raise InvalidModel("its input must be a vector or a matrix")
    if x.rank == 2:
        return Band(offset, offset).read(b, x, 0)
    return _on_diagonal(b, b.reshape(x, [-1]), offset, padding)


@reads("diag_embed", "Input")
def diag_embed(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    y = _on_diagonal(b, x, node.int("offset", 0), 0)
    order = _last_two(y, node.int("dim1", -2), node.int("dim2", -1))
    return b.transpose(y, map(order.index, range(y.rank)))
