"""Weights in the block formats of GGUF files."""

from graphwright.formats.onnx.mirrors import read_mirrors
from graphwright.ops.gguf import MIRRORS

read_mirrors(MIRRORS)
