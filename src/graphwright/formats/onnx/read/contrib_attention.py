"""onnxruntime's attention ops."""

from graphwright.formats.onnx.mirrors import read_mirrors
from graphwright.ops.contrib_attention import MIRRORS

read_mirrors(MIRRORS)
