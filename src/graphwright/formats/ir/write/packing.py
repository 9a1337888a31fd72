"""Pack and Unpack of bit fields. They are decomposed if OpenVINO computes the result exactly."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.onnx.packing import Pack, Packing, Unpack
from graphwright.rewrite import Replacement

_EXACT_BITS = 24  # the CPU plugin sums integers as f32


@writes(Pack, Unpack)
def packing(b: LayerBuilder, op: Packing, x: Tensor, count: Tensor | None = None) -> Replacement:
    bits = max(op.width, x.dtype.bits, b.root.output.dtype.bits)
    if bits > _EXACT_BITS:
        raise Unsupported(f"OpenVINO is not exact on numbers of {bits} bits")
    return None
