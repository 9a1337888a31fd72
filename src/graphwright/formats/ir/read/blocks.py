"""DepthToSpace, SpaceToBatch, their inverses, and ShuffleChannels."""

from __future__ import annotations

from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops import blocks as ops
from graphwright.ops.builder import Builder
from graphwright.ops.support.known import known_ints


@reads("DepthToSpace", "SpaceToDepth")
def depth_blocks(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    kind = ops.DepthToSpace if layer.op_type == "DepthToSpace" else ops.SpaceToDepth
    depth_first = layer.choice("mode", "blocks_first", {"blocks_first": False, "depth_first": True})
    return b(kind(layer.int("block_size", 1), depth_first), x)


@reads("SpaceToBatch", "BatchToSpace")
def batch_blocks(
    b: Builder, layer: IrLayer, x: Tensor, blocks: Tensor, before: Tensor, after: Tensor
) -> Tensor:
    kind = ops.SpaceToBatch if layer.op_type == "SpaceToBatch" else ops.BatchToSpace
    return b(kind(known_ints(blocks, "blocks")), x, b.vector(before), b.vector(after))


@reads("ShuffleChannels")
def shuffle_channels(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b(ops.ShuffleChannels(layer.int("axis", 1), layer.int("group", 1)), x)
