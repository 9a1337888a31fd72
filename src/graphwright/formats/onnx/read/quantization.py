"""Linear quantisation."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.quantization import Dequantize, DynamicQuantize, Quantize


@reads("QuantizeLinear")
def quantize(
    b: Builder, node: OnnxNode, x: Tensor, scale: Tensor, zero: Tensor | None = None
) -> Tensor:
    to = _type(node, "output_dtype") or (zero.dtype if zero else DType.u8)
    if zero and zero.dtype is not to:
        raise InvalidModel(f"output_dtype is {to}, but the zero point is {zero.dtype}")
    op = Quantize(to, *_granularity(node), _type(node, "precision"), node.flag("saturate", True))
    return b(op, x, scale, zero)


@reads("DequantizeLinear")
def dequantize(
    b: Builder, node: OnnxNode, x: Tensor, scale: Tensor, zero: Tensor | None = None
) -> Tensor:
    to = _type(node, "output_dtype") or (scale.dtype if scale.dtype.bits > 8 else DType.f32)
    return b(Dequantize(to, *_granularity(node)), x, scale, zero)


@reads("DynamicQuantizeLinear")
def dynamic_quantize(b: Builder, node: OnnxNode, x: Tensor) -> Sequence[Tensor]:
    return b.node(DynamicQuantize(), x).outputs


def _granularity(node: OnnxNode) -> tuple[int, int]:
    return node.int("axis", 1), node.int("block_size", 0)


def _type(node: OnnxNode, name: str) -> DType | None:
    return node.dtype(name) if node.int(name, 0) else None
