"""Attention and rotary embeddings."""

from graphwright.formats.onnx.mirrors import read_mirrors
from graphwright.ops.transformers import MIRRORS

read_mirrors(MIRRORS)
