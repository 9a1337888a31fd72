"""FakeQuantize with levels that the plugin treats specially."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.quantization import FakeQuantize
from graphwright.rewrite import Replacement


@workaround(
    FakeQuantize,
    fault="Removes a 16-bit FakeQuantize, and its clipping with it",
    remedy="The arithmetic that defines it",
    when="It has 65,536 levels",
)
def quantize_to_16_bits(b: Patcher, op: FakeQuantize, *inputs: Tensor) -> Replacement:
    return op.decompose(b, *inputs) if op.levels == 2**16 else None


@workaround(
    FakeQuantize,
    fault="Misplaces the levels of a FakeQuantize that has 15 or 255, and may refuse one of 2",
    remedy="The arithmetic that defines it",
    when="Its ranges vary along an axis after the second, and its input is computed",
)
def narrow_range(b: Patcher, op: FakeQuantize, x: Tensor, *ends: Tensor) -> Replacement:
    if op.levels not in (2, 15, 255) or x.shape is None or _is_stored(x):
        return None
    late_sizes = (size for end in ends for size in (end.shape or ())[::-1][: max(x.rank - 2, 0)])
    return op.decompose(b, x, *ends) if any(size != 1 for size in late_sizes) else None


def _is_stored(x: Tensor, depth: int = 4) -> bool:
    """Is it a weight, or one that is being decompressed?"""
    if x.weight or not depth or not x.operands:
        return x.weight is not None
    return all(_is_stored(operand, depth - 1) for operand in x.operands)
