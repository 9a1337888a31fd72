"""Products and convolutions of quantised tensors."""

from graphwright.formats.onnx.mirrors import read_mirrors
from graphwright.ops.integer import MIRRORS

read_mirrors(MIRRORS)
