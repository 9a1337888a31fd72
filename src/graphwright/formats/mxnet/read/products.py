"""Matrix products, and the products of attention on interleaved projections."""

from __future__ import annotations

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.mxnet.node import MxNode, reads
from graphwright.formats.mxnet.operands import require_rank, require_same_rank
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.matmul import MatMul
from graphwright.ops.support.products import contracted


@reads("FullyConnected")
def fully_connected(
    b: Builder, node: MxNode, x: Tensor, weights: Tensor, bias: Tensor | None = None
) -> Tensor:
    node.ignore("num_hidden", "no_bias")
    require_rank(weights, 2, "the weights")
    if node.flag("flatten", True) and x.rank != 2:
        x = b.reshape(x, [0, b.size(weights, 1)], special_zero=True)
    y = b.matmul(x, b.cast(weights, x.dtype), transpose_b=True)
    if bias is None:
        return y
    return b.add(y, b.cast(bias if bias.rank == 1 else b.reshape(bias, [-1]), x.dtype))


def _transposes(node: MxNode) -> MatMul:
    return MatMul(node.flag("transpose_a"), node.flag("transpose_b"))


@reads("dot")
def dot(b: Builder, node: MxNode, x: Tensor, y: Tensor) -> Tensor:
    op = _transposes(node)
    if x.rank == y.rank == 2:
        return b(op, x, y)
    return contracted(b, x, y, [0 if op.transpose_a else -1], [-1 if op.transpose_b else 0])


@reads("_np_dot", "_npi_dot")
def numpy_dot(b: Builder, node: MxNode, x: Tensor, y: Tensor) -> Tensor:
    if not x.rank or not y.rank:
        return b.mul(x, y)
    return b.matmul(x, y) if y.rank <= 2 else contracted(b, x, y, [-1], [-2])


@reads("_npi_tensordot")
def tensordot(b: Builder, node: MxNode, x: Tensor, y: Tensor) -> Tensor:
    return contracted(b, x, y, node.ints("a_axes_summed"), node.ints("b_axes_summed"))


@reads("_npi_tensordot_int_axes")
def tensordot_of_ends(b: Builder, node: MxNode, x: Tensor, y: Tensor) -> Tensor:
    count = node.int("axes")
    return contracted(b, x, y, range(-count, 0), range(count))


@reads("_npi_matmul")
def matmul(b: Builder, node: MxNode, x: Tensor, y: Tensor) -> Tensor:
    return b.matmul(x, y)


@reads("batch_dot")
def batch_dot(b: Builder, node: MxNode, x: Tensor, y: Tensor) -> Tensor:
    require_same_rank(x, y)
    if any(operand.shape is not None and operand.rank < 3 for operand in (x, y)):
        raise InvalidModel(f"the inputs must have rank 3 or more: {x.fact} and {y.fact}")
    return b(_transposes(node), x, y)


@reads("_linalg_gemm", "_linalg_gemm2")
def gemm(b: Builder, node: MxNode, x: Tensor, y: Tensor, addend: Tensor | None = None) -> Tensor:
    require_same_rank(x, y)
    if node.int("axis", -2) not in (-2, x.rank - 2):
        raise Unsupported("the rows of its matrices are not on the second last axis")
    result = b.mul(b(_transposes(node), x, y), node.float("alpha", 1.0))
    return result if addend is None else b.add(result, b.mul(addend, node.float("beta", 1.0)))


@reads("_npi_einsum")
def einsum(b: Builder, node: MxNode, *inputs: Tensor) -> Tensor:
    from graphwright.ops.einsum import Einsum

    node.ignore("optimize")
    return b(Einsum(node.string("subscripts").replace(" ", "")), *inputs)


def _heads(b: Builder, node: MxNode, x: Tensor, count: int, index: int) -> Tensor:
    """One of the `count` projections in [length, batch, heads * count * width].

    The result is [batch * heads, length, width].
    """
    require_rank(x, 3)
    heads = node.int("heads")
    if heads < 1:
        raise InvalidModel(f"it has {heads} heads")
    width = b.div(b.size(x, 2), heads * count)
    parts = b.reshape(x, [b.size(x, 0), b.mul(b.size(x, 1), heads), count, width])
    return b.transpose(b.gather(parts, index, 2), (1, 0, 2))


def _scores(b: Builder, queries: Tensor, keys: Tensor) -> Tensor:
    scale = b(Sqrt(), b.cast(b.size(queries, 2), queries.dtype))
    return b.div(b.matmul(queries, keys, transpose_b=True), scale)


@reads("_contrib_interleaved_matmul_selfatt_qk")
def self_attention_scores(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    return _scores(b, _heads(b, node, x, 3, 0), _heads(b, node, x, 3, 1))


@reads("_contrib_interleaved_matmul_encdec_qk")
def cross_attention_scores(b: Builder, node: MxNode, queries: Tensor, x: Tensor) -> Tensor:
    return _scores(b, _heads(b, node, queries, 1, 0), _heads(b, node, x, 2, 0))


@reads("_contrib_interleaved_matmul_selfatt_valatt", "_contrib_interleaved_matmul_encdec_valatt")
def attended_values(b: Builder, node: MxNode, x: Tensor, weights: Tensor) -> Tensor:
    require_rank(weights, 3, "the attention weights")
    count = 3 if "selfatt" in node.op_type else 2
    y = b.transpose(b.matmul(weights, _heads(b, node, x, count, count - 1)), (1, 0, 2))
    return b.reshape(y, [b.size(y, 0), b.size(x, 1), b.div(b.size(x, 2), count)])
