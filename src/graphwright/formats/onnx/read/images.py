"""Decoding image files."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.onnx import images as ops


@reads("ImageDecoder")
def image_decoder(b: Builder, node: OnnxNode, encoded: Tensor) -> Tensor:
    return b(ops.ImageDecoder(node.word("pixel_format", "RGB", ops.PixelFormat)), encoded)
