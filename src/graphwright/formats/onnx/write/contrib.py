"""onnxruntime's fused ops."""

from graphwright.formats.onnx.mirrors import write_mirrors
from graphwright.ops.contrib import MIRRORS

write_mirrors(MIRRORS)
