"""Which integer tensors hold only values that are exact in f32."""

from __future__ import annotations

from graphwright.graph import Tensor
from graphwright.graph.exactness import FLOAT_SIZE_LIMIT, magnitude
from graphwright.ops import elementwise as ops
from graphwright.ops.indexing import NonZero
from graphwright.ops.nms import NonMaxSuppression
from graphwright.ops.shape import Range, Rearrangement, ShapeOf
from graphwright.ops.slicing import Concat, Pad
from graphwright.ops.sorting import TopK


def fits_f32(x: Tensor) -> bool:
    """Are all of the tensor's integers exact in f32? Sizes and indices are assumed to be."""
    while x.dtype.is_integral:
        entries = x.fact.entries
        if x.dtype.bits <= 16:
            return True
        if entries is not None and all(magnitude(n, FLOAT_SIZE_LIMIT) <= 2**24 for n in entries):
            return True
        match x.op:
            case NonZero() | NonMaxSuppression() | ShapeOf():
                return True
            case TopK():
                return x.index == 1
            case Range():
                return all(map(fits_f32, x.operands[:2]))
            case Concat() | Pad():  # these take values from several inputs
                return False
            case ops.Mod() | ops.FloorMod():
                x = x.operands[1]
            case Rearrangement() | ops.Convert() | ops.Divide() | ops.FloorDivide():
                x = x.operands[0]
            case _:
                return False
    return False
