"""Codes that are packed into words."""

from graphwright.formats.onnx.mirrors import read_mirrors
from graphwright.ops.packing import MIRRORS

read_mirrors(MIRRORS)
