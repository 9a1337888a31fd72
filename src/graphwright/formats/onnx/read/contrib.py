"""onnxruntime's fused ops."""

from graphwright.formats.onnx.mirrors import read_mirrors
from graphwright.ops.contrib import MIRRORS

read_mirrors(MIRRORS)
