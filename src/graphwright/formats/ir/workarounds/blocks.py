"""SpaceToBatch and BatchToSpace."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.blocks import BatchToSpace, SpaceToBatch
from graphwright.rewrite import Replacement


@workaround(
    SpaceToBatch,
    BatchToSpace,
    fault="Has SpaceToBatch and BatchToSpace only for ranks 4 and 5",
    remedy="Pad or Slice, Reshape and Transpose",
    when="Any other rank",
)
def batch_blocks_rank(
    b: Patcher, op: SpaceToBatch | BatchToSpace, x: Tensor, *margins: Tensor
) -> Replacement:
    return None if x.rank in (4, 5) else op.decompose(b, x, *margins)
