"""DepthToSpace, SpaceToBatch, their inverses, and ShuffleChannels."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops import blocks as ops
from graphwright.rewrite import Replacement


@writes(ops.DepthToSpace, ops.SpaceToDepth)
def depth_blocks(
    b: LayerBuilder, op: ops.DepthToSpace | ops.SpaceToDepth, x: Tensor
) -> Replacement:
    if x.rank > 5:
        return None
    mode = "depth_first" if op.depth_first else "blocks_first"
    return b.layer(op.kind, 1, x, block_size=op.block, mode=mode)


@writes(ops.SpaceToBatch, ops.BatchToSpace)
def batch_blocks(
    b: LayerBuilder, op: ops.SpaceToBatch | ops.BatchToSpace, x: Tensor, *margins: Tensor
) -> Replacement:
    return b.layer(op.kind, 2, x, op.blocks, *map(b.vector, margins))


@writes(ops.ShuffleChannels)
def shuffle_channels(b: LayerBuilder, op: ops.ShuffleChannels, x: Tensor) -> Replacement:
    return b.layer("ShuffleChannels", 3, x, axis=op.axis, group=op.groups)
