"""onnxruntime's attention ops."""

from graphwright.formats.onnx.mirrors import write_mirrors
from graphwright.ops.contrib_attention import MIRRORS

write_mirrors(MIRRORS)
