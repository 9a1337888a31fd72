"""onnxruntime's quantised ops."""

from graphwright.formats.onnx.mirrors import write_mirrors
from graphwright.ops.contrib_quantized import MIRRORS

write_mirrors(MIRRORS)
