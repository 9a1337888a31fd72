"""Decoding image files."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.onnx import images as ops
from graphwright.rewrite import Replacement


@writes(ops.ImageDecoder)
def image_decoder(b: OnnxBuilder, op: ops.ImageDecoder, encoded: Tensor) -> Replacement:
    return b.onnx("ImageDecoder", encoded, pixel_format=op.pixel_format)
