"""Products and convolutions of quantised tensors."""

from graphwright.formats.onnx.mirrors import write_mirrors
from graphwright.ops.integer import MIRRORS

write_mirrors(MIRRORS)
