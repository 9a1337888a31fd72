"""FakeQuantize with levels or ranges that the plugin treats specially."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.folding import is_stored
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
    fault="Takes a FakeQuantize's ranges to vary along the channels, or misplaces its levels",
    remedy="The arithmetic that defines it",
    when="Its ranges vary along another axis, and its input is computed",
)
def ranges_across_channels(b: Patcher, op: FakeQuantize, x: Tensor, *ends: Tensor) -> Replacement:
    return op.decompose(b, x, *ends) if _varies_across(x, ends) and not is_stored(x) else None


def _varies_across(x: Tensor, ends: Sequence[Tensor]) -> bool:
    if x.shape is None:
        return False
    axes = (pair for end in ends for pair in enumerate(end.dims, x.rank - end.rank))
    return any(size != 1 != axis for axis, size in axes)


@workaround(
    FakeQuantize,
    fault="Spreads 256 levels over a range that has 15, 255 or 65,535, before most kinds of layer",
    remedy="For 255, a Maximum and one more level below it. Else the arithmetic that defines it",
    when="It has that many levels and stored ranges, and its input is computed",
)
def narrow_activations(b: Patcher, op: FakeQuantize, x: Tensor, *ends: Tensor) -> Replacement:
    if op.levels not in (15, 255, 2**16 - 1) or is_stored(x) or _varies_across(x, ends):
        return None
    if not all(map(is_stored, ends)):
        return None
    low, high, first, last = ends
    rises = low.weight and high.weight and (low.weight.array() < high.weight.array()).all()
    if op.levels != 255 or not rises:
        return op.decompose(b, x, *ends)
    lower, before = (b.sub(a, b.div(b.sub(z, a), 254)) for a, z in ((low, high), (first, last)))
    return b(FakeQuantize(256), b.maximum(x, low), lower, high, before, last)
