"""Embedding bags, and GatherTree for beam search."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.openvino import embedding as ops
from graphwright.rewrite import Replacement


@writes(ops.EmbeddingSums)
def embedding_sums(b: LayerBuilder, op: ops.EmbeddingSums, *inputs: Tensor) -> Replacement:
    return b.layer("EmbeddingSegmentsSum", 3, *inputs)


@writes(ops.GatherTree)
def gather_tree(b: LayerBuilder, op: ops.GatherTree, *inputs: Tensor) -> Replacement:
    return b.layer("GatherTree", 1, *inputs)
