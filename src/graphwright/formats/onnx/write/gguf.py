"""Weights in the block formats of GGUF files."""

from graphwright.formats.onnx.mirrors import write_mirrors
from graphwright.ops.gguf import MIRRORS

write_mirrors(MIRRORS)
