"""Quantised matrices, in the form that onnxruntime runs without widening them.

It makes one kernel of a DequantizeLinear and its MatMul, if each column is a channel and no other
node reads the three initialisers. Any other DequantizeLinear computes all its floats in every run.
"""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.onnx.emit import OnnxBuilder
from graphwright.graph import DType, Node, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Add, Subtract
from graphwright.ops.matmul import MatMul
from graphwright.ops.quantization import Dequantize
from graphwright.passes.compression.matrices import is_lookup
from graphwright.passes.compression.quantization import Quantization
from graphwright.passes.precision.demands import is_a

_HALF_SCALES = 19  # the first opset whose DequantizeLinear has them


def read_quantized(
    b: Builder, node: Node, stored: Quantization, users: Sequence[Node], opset: int
) -> Tensor:
    dtype, is_table = node.output.dtype, any(map(is_lookup, users))
    exact = dtype if dtype is stored.scale_type and opset >= _HALF_SCALES else DType.f32
    parts = stored.parts(by_rows=is_table)
    if not isinstance(node.op, MatMul):
        rows = (b.gather(b.constant(part), node.inputs[1]) for part in parts)
        levels, scales, zeros = (b.cast(x, exact) for x in rows)
        return b.cast(b.mul(b.sub(levels, zeros), scales), dtype)

    levels, op, grid = b.constant(parts.levels), Dequantize(exact), [parts.scales, parts.zeros]
    if is_table:  # as a lowered node, so that the runtime folds it and the file has one copy
        fact = levels.fact.with_shape(levels.dims[::-1])
        (levels,) = OnnxBuilder(b.graph, opset).emit("Transpose", [levels], [fact], perm=[1, 0])
    if stored.dtype is DType.u4 or levels.rank > 2:
        op = Dequantize(exact, levels.rank - 2, stored.group)
    else:
        grid = [part.reshaped((part.size,)) for part in grid]
    scales, zeros = map(b.constant, grid)
    matrix = b.cast(b(op, levels, b.cast(scales, exact), zeros), dtype)
    _keep_from_gemm(b, node.output)
    return b(node.op.replace(transpose_b=False), node.inputs[0], matrix)


def _keep_from_gemm(b: Builder, product: Tensor) -> None:
    """The runtime would rather fuse a product, a bias and an activation, and compute in floats."""
    for user in list(product.consumers) if len(product.shape or ()) == 2 else ():
        others = [x for x in user.inputs if x is not product]
        if not isinstance(user.op, Add) or not others:
            continue
        if any(is_a(later.op, "Activation") for later in user.output.consumers):
            user.op = Subtract()
            user.rewire([product, b.mul(others[0], -1)])
