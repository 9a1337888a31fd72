"""Moving blocks between the depth, space and batch axes."""

from __future__ import annotations

from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.graph import Tensor
from graphwright.ops.blocks import DepthToSpace, SpaceToDepth
from graphwright.ops.builder import Builder
from graphwright.ops.support.batch_blocks import batch_to_space, space_to_batch
from graphwright.ops.support.channels_last import NHWC
from graphwright.ops.support.known import known_ints


@reads("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def depth_blocks(b: Builder, node: LiteNode, x: Tensor) -> Tensor:
    kind = DepthToSpace if node.op_type == "DEPTH_TO_SPACE" else SpaceToDepth
    return NHWC.leave(b, b(kind(node.int("block_size")), NHWC.enter(b, x)))


@reads("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")
def batch_blocks(b: Builder, node: LiteNode, x: Tensor, blocks: Tensor, margins: Tensor) -> Tensor:
    moved = space_to_batch if node.op_type == "SPACE_TO_BATCH_ND" else batch_to_space
    return moved(b, x, known_ints(blocks, "block shape"), margins)
