"""Quantised matrices, in the form that onnxruntime runs without widening them.

It makes one kernel of a DequantizeLinear and its MatMul, if each column is a channel and no other
node reads the three initialisers. Any other DequantizeLinear computes all its floats in every run.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.exporting.lookups import gather_and_dequantize
from graphwright.formats.onnx.emit import OnnxBuilder
from graphwright.graph import DType, Fact, Node, Tensor, Weight
from graphwright.ops.builder import Builder
from graphwright.ops.matmul import MatMul
from graphwright.ops.quantization import Dequantize
from graphwright.passes.compression.matrices import is_lookup
from graphwright.passes.compression.quantization import Quantization
from graphwright.passes.precision.demands import is_a

_HALF_SCALES = 19  # the first opset whose DequantizeLinear has them


def read_quantized(
    b: Builder, node: Node, stored: Quantization, users: Sequence[Node], opset: int
) -> Tensor:
    dtype = node.output.dtype
    exact = dtype if dtype is stored.scale_type and opset >= _HALF_SCALES else DType.f32
    if not isinstance(node.op, MatMul):
        return gather_and_dequantize(b, node, stored, exact)
    # The runtime folds a Transpose into an initialiser of its own, in the graph that holds it. So
    # a table is stored once, and a body does not make it fail on an outer graph's initialiser.
    is_table = stored.matrix.by_rows and any(map(is_lookup, users))
    by_rows = is_table or any(user.graph and user.graph.owner for user in users)
    parts, lowered = stored.parts(by_rows=by_rows), OnnxBuilder(b.graph, opset)

    def matrix_of(part: Weight) -> Tensor:
        x = b.constant(part)
        if not by_rows:
            return x
        perm = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        fact = Fact(x.dtype, [x.dims[axis] for axis in perm])
        return lowered.emit("Transpose", [x], [fact], perm=perm)[0]

    def vector_of(part: Weight) -> Tensor:
        if not by_rows:
            return b.constant(part.reshaped((part.size,)))
        return lowered.emit("Reshape", [b.constant(part), [-1]], [Fact(part.dtype, [part.size])])[0]

    levels = matrix_of(parts.levels)
    if stored.dtype is DType.u4 or levels.rank > 2:
        op, grid = Dequantize(exact, levels.rank - 2, stored.group), map(matrix_of, parts[1:])
    else:
        op, grid = Dequantize(exact), map(vector_of, parts[1:])
    scales, zeros = grid
    matrix = b.cast(b(op, levels, b.cast(scales, exact), zeros), dtype)
    product = b(node.op.replace(transpose_b=False), node.inputs[0], matrix)
    if dtype is not DType.bf16 and _is_activated(node.output):  # no kernel groups or sums bf16
        return lowered.emit("Sum", [product], [product.fact])[0]
    return product


def _is_activated(product: Tensor) -> bool:
    """The runtime would group the product with its activation, and then compute it in floats."""
    users = [*product.consumers]
    if len(product.shape or ()) == 2:  # with its bias, it becomes a Gemm
        sums = [user.output for user in users if is_a(user.op, "Add")]
        users += [user for x in sums for user in x.consumers]
        return any(is_a(user.op, "Activation", "Clip") for user in users)
    return any(is_a(user.op, "Relu", "Clamp", "Clip") for user in users)
