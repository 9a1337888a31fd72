"""Codes that are packed into words."""

from graphwright.formats.onnx.mirrors import write_mirrors
from graphwright.ops.packing import MIRRORS

write_mirrors(MIRRORS)
