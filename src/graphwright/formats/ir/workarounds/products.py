"""Matrix products that go wrong once OpenVINO fuses the next layer into them."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier, gathered_copy
from graphwright.graph import Op, Tensor
from graphwright.ops.matmul import MatMul
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.support.known import may_be_empty_alone
from graphwright.passes.precision.demands import is_a, is_learned_layer
from graphwright.rewrite import Replacement

_SEARCH_DEPTH = 12


@workaround(
    MatMul,
    fault="Folds a scale into the wrong axis of a product with a vector",
    remedy="The vector as a matrix, and a Squeeze of the result",
    when="An elementwise op follows the product",
)
def product_with_vector(b: Patcher, op: MatMul, x: Tensor, y: Tensor) -> Replacement:
    if x.shape is None or y.shape is None or not _may_fuse(b.root.output):
        return None
    if y.rank == 1 and x.rank > 1:
        return b.squeeze(b(op.replace(transpose_b=False), x, b.unsqueeze(y, 1)), -1)
    if x.rank == 1 and y.rank > 2:
        return b.squeeze(b(op.replace(transpose_a=False), b.unsqueeze(x, 0), y), -2)
    return None


@workaround(
    "Einsum",
    fault="Folds a scale into the wrong axis of an Einsum with a vector",
    remedy="A PReLU of slope 1 after it",
    when="An elementwise op follows the Einsum",
)
def einsum_with_vector(b: Patcher, op: Op, *inputs: Tensor) -> Replacement:
    has_vector = any(len(x.shape or ()) == 1 for x in inputs)
    is_summed = len(b.root.output.shape or ()) < max(len(x.shape or ()) for x in inputs)
    if not (has_vector and is_summed and inputs[0].dtype.is_float and _may_fuse(b.root.output)):
        return None
    return barrier(b, b(op, *inputs))


@workaround(
    *(MatMul, "Einsum", "ScaledDotProductAttention"),
    fault="Returns stale memory or crashes if a fused product sums over an empty axis",
    remedy="A copy of the product, and a Select of zeros",
    when="That axis may be empty while the result is not, except in trained attention layers",
)
def product_over_empty_axis(b: Patcher, op: Op, *inputs: Tensor | None) -> Replacement:
    result = b.root.output
    if result.shape is None or not result.dtype.is_float:
        return None
    if _attends(b) and _is_trained(b.root.inputs[0]):
        return None  # the remedy would slow each cross-attention layer by a tenth
    for x, axes in _summed_axes(b):
        if empty := [axis for axis in axes if may_be_empty_alone(x.dims[axis], result)]:
            sizes = b.gather(b.shape_of(x), empty if empty[1:] else empty[0])
            least = b.reduce(ReduceMin, sizes, [0]) if empty[1:] else sizes
            # Without the copy, the plugin would fuse the Select too into an attention's kernel.
            return b.select(b.equal(least, 0), 0, gathered_copy(b, b(op, *inputs), least))
    return None


def _attends(b: Patcher) -> bool:
    """Is the root the last product of an attention?"""
    weights = b.root.inputs[0]
    while is_a(weights.op, "Reshaping", "Convert"):
        weights = weights.operands[0]
    return is_a(b.root.op, "ScaledDotProductAttention") or is_a(weights.op, "Softmax")


def _is_trained(x: Tensor) -> bool:
    """Do the queries come from a learned layer?"""
    for _ in range(_SEARCH_DEPTH):
        if not x.operands or is_learned_layer(x.producer):
            return bool(x.operands)
        x = next((operand for operand in x.operands if not operand.weight), x)
    return False


def _summed_axes(b: Patcher) -> list[tuple[Tensor, list[int]]]:
    """Operands, each with the axes that the root may sum over in a fused kernel."""
    op, inputs = b.root.op, b.root.inputs
    if is_a(op, "ScaledDotProductAttention"):
        return [(inputs[2], [inputs[2].rank - 2])]
    if not (_may_fuse(b.root.output) or _attends(b)) or any(x.shape is None for x in inputs):
        return []
    if not isinstance(op, MatMul):
        return [(x, list(range(x.rank))) for x in inputs]
    x, y = inputs
    x_axis = max(x.rank - 1 - op.transpose_a, 0)
    y_axis = max(y.rank - 2 + op.transpose_b, 0)
    return [] if dims.lowest(y.dims[y_axis]) > 0 else [(x, [x_axis])]


def _may_fuse(product: Tensor, depth: int = 3) -> bool:
    """OpenVINO moves an elementwise op up through reshapes and transposes, and then fuses it."""
    return any(
        is_a(user.op, "Elementwise", "PRelu", "FakeQuantize", "BatchNorm", "Softmax")
        or (depth and is_a(user.op, "Reshaping", "Transpose") and _may_fuse(user.output, depth - 1))
        for user in product.consumers
    )
