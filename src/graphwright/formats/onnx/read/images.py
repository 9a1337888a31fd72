"""Decoding image files."""

from __future__ import annotations

from typing import get_args

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import images as ops
from graphwright.ops.builder import Builder


@reads("ImageDecoder")
def image_decoder(b: Builder, node: OnnxNode, encoded: Tensor) -> Tensor:
    formats = {name: name for name in get_args(ops.PixelFormat)}
    return b(ops.ImageDecoder(node.choice("pixel_format", "RGB", formats)), encoded)
