"""Attention and rotary embeddings."""

from graphwright.formats.onnx.mirrors import write_mirrors
from graphwright.ops.transformers import MIRRORS

write_mirrors(MIRRORS)
