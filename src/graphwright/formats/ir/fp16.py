"""Storing f32 weights as f16, where the only loss is rounding."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from graphwright.formats.exporting.fp16 import fits_fp16
from graphwright.graph import Constant, Graph, Node, Tensor, Weight

# For each layer type, the inputs from this index on are sizes, ranges or thresholds.
_EXACT_FROM = {
    "FakeConvert": 1,
    "FakeQuantize": 1,
    "Interpolate": 1,
    "NonMaxSuppression": 2,
    "Range": 0,
}
# The search for sensitive tensors stops at these layers. The output of a MatMul or a convolution
# is approximate anyway, and a shape does not depend on values.
_BARRIERS = {"ShapeOf", "MatMul", "Convolution", "GroupConvolution"}


class Fp16Constant(Constant):
    """A constant to store as f16, if it is f32 and its values allow."""


def precision_sensitive(graph: Graph) -> set[Tensor]:
    """The tensors of a lowered graph that feed a size, an index or a quantisation range."""
    found: set[Tensor] = set()
    for node in graph.nodes:
        inner = set().union(*map(precision_sensitive, node.op.bodies))
        found |= inner
        reaches_out = any(tensor in inner for body in node.op.bodies for tensor in body.inputs)
        stack = list(node.inputs if reaches_out else _exact_inputs(node))
        while stack:
            tensor = stack.pop()
            if tensor not in found:
                found.add(tensor)
                if tensor.op.kind not in _BARRIERS:
                    stack += tensor.operands
                    stack += [output for body in tensor.op.bodies for output in body.outputs]
    return found


def _exact_inputs(node: Node) -> Iterator[Tensor]:
    kind = node.op.kind
    if kind in _EXACT_FROM:
        yield from node.inputs[_EXACT_FROM[kind] :]
    elif kind == "Convert" and node.output.dtype.is_integer:
        yield from node.inputs
    elif kind in ("Multiply", "Subtract") and any(map(_is_dequantised, node.inputs)):
        yield from (tensor for tensor in node.inputs if tensor.weight is not None)


def _is_dequantised(tensor: Tensor) -> bool:
    if tensor.op.kind == "Subtract":
        tensor = tensor.operands[0]
    return tensor.op.kind == "Convert" and tensor.operands[0].dtype.is_integer


def write_as_fp16(weight: Weight, file: BinaryIO) -> bool:
    """Write as f16. Returns False, maybe after a partial write, on overflow or underflow."""
    is_matrix = sum(size > 1 for size in weight.shape) > 1
    return fits_fp16(
        weight, is_bulk=is_matrix, take=lambda x: file.write(x.astype(np.float16).data)
    )
