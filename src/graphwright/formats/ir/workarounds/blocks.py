"""SpaceToBatch and BatchToSpace."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import unfused
from graphwright.graph import Tensor
from graphwright.ops.blocks import BatchToSpace, SpaceToBatch, SpaceToDepth
from graphwright.passes.precision.demands import is_a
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


@workaround(
    SpaceToDepth,
    fault="Fuses a SpaceToBatch where the layers around only have the shapes of a swap of axes",
    remedy="A Maximum of the padded tensor with itself",
    when="A Pad and a SpaceToDepth stand between two Reshapes or Transposes",
)
def space_to_batch_lookalike(b: Patcher, op: SpaceToDepth, x: Tensor) -> Replacement:
    if not is_a(x.op, "Pad"):
        return None
    sides = [x.operands[0].producer], b.root.output.consumers
    if all(any(is_a(node.op, "Reshaping", "Transpose") for node in side) for side in sides):
        return b.become(op, unfused(b, x))
    return None
