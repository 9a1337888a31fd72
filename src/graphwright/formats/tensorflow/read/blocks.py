"""DepthToSpace, SpaceToBatch and their inverses; Roll and Reverse."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.layout import layout_of
from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.blocks import DepthToSpace, SpaceToDepth
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.indexing import Roll
from graphwright.ops.support.batch_blocks import batch_to_space, space_to_batch
from graphwright.ops.support.known import known_ints


@reads("DepthToSpace", "SpaceToDepth")
def depth_blocks(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    layout, kind = layout_of(node, 2), DepthToSpace if node.op_type[0] == "D" else SpaceToDepth
    return layout.leave(b, b(kind(node.int("block_size")), layout.enter(b, x)))


@reads("SpaceToBatchND", "BatchToSpaceND")
def batch_blocks_nd(b: Builder, node: TfNode, x: Tensor, blocks: Tensor, margins: Tensor) -> Tensor:
    return _batch_blocks(b, node, x, known_ints(blocks, "block shape"), margins)


@reads("SpaceToBatch", "BatchToSpace")
def batch_blocks(b: Builder, node: TfNode, x: Tensor, margins: Tensor) -> Tensor:
    return _batch_blocks(b, node, x, (node.int("block_size"),) * 2, margins)


def _batch_blocks(
    b: Builder, node: TfNode, x: Tensor, blocks: Sequence[int], margins: Tensor
) -> Tensor:
    moved = space_to_batch if node.op_type.startswith("Space") else batch_to_space
    return moved(b, x, blocks, margins)


@reads("Roll")
def roll(b: Builder, node: TfNode, x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    op = Roll(tuple(axis_of(x, axis) for axis in known_ints(axes, "axes")))
    return b(op, x, b.vector(shifts))


@reads("Reverse")
def reverse(b: Builder, node: TfNode, x: Tensor, flags: Tensor) -> Tensor:
    for axis in range(x.rank):
        flipped = b.slice(x, axis, None, None, -1)
        if flags.fact.array is None:
            x = b.select(b.gather(flags, axis), flipped, x)
        elif flags.fact.array[axis]:
            x = flipped
    return x
