"""onnxruntime's quantised ops."""

from graphwright.formats.onnx.mirrors import read_mirrors
from graphwright.ops.contrib_quantized import MIRRORS

read_mirrors(MIRRORS)
