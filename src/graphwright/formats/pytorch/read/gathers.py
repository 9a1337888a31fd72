"""Reading elements or slices at indices along one axis, and embeddings."""

from __future__ import annotations

from typing import Literal

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axis_for
from graphwright.formats.pytorch.read.magnitudes import renormalise
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.indexing import Combine, GatherElements, NonZero, OneHot, ScatterSlices
from graphwright.ops.support.axes import with_dim
from graphwright.ops.support.segments import reduced_by_segment, segment_ids
from graphwright.ops.support.vectors import flat, largest

_BAG_MODES: tuple[Combine, ...] = "add", "mean", "max"


def with_axis(b: Builder, x: Tensor) -> Tensor:
    """torch indexes a scalar as a vector of one element."""
    return x if x.rank else b.unsqueeze(x, 0)


def true_positions(b: Builder, mask: Tensor) -> Tensor:
    """Where the flattened mask is not zero."""
    return b.squeeze(b(NonZero(), flat(b, mask)), 0)


@reads("index_select")
def index_select(b: Builder, node: TorchNode, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return b.gather(x, with_axis(b, index), dim) if x.rank else x


@reads("gather")
def gather(
    b: Builder, node: TorchNode, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False
) -> Tensor:
    x, places = with_axis(b, x), with_axis(b, index)
    if x.rank != places.rank and 0 in places.dims:  # an empty index may have any rank
        return b.full(b.shape_of(index), 0, x.dtype)
    taken = b(GatherElements(axis_for(x, dim)), x, places)
    return taken if index.rank else b.scalar(taken)


@reads("take")
def take(b: Builder, node: TorchNode, x: Tensor, index: Tensor) -> Tensor:
    return b.gather(flat(b, x), index)


@reads("take_along_dim")
def take_along_dim(
    b: Builder, node: TorchNode, x: Tensor, indices: Tensor, dim: int | None = None
) -> Tensor:
    if dim is None:
        return take(b, node, x, flat(b, indices))

    def broadcast(tensor: Tensor, other: Tensor) -> Tensor:
        sizes: list[Size] = [b.size(other, axis) for axis in range(other.rank)]
        return b.expand(tensor, with_dim(sizes, dim, 1)) if sizes else tensor

    return gather(b, node, broadcast(x, indices), dim, broadcast(indices, x))


@reads("masked_select")
def masked_select(b: Builder, node: TorchNode, x: Tensor, mask: Tensor) -> Tensor:
    x = b.expand(x, b.shape_of(mask))
    return take(b, node, x, true_positions(b, b.expand(mask, b.shape_of(x))))


@reads("embedding")
def embedding(
    b: Builder,
    node: TorchNode,
    weight: Tensor,
    indices: Tensor,
    padding_idx: Size = -1,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The last three arguments bear only on gradients."""
    return b.gather(weight, indices)


@reads("embedding_renorm")
def embedding_renorm(
    b: Builder, node: TorchNode, x: Tensor, indices: Tensor, max_norm: float, norm_type: float
) -> Tensor:
    places = flat(b, indices)
    rows = renormalise(b, node, b.gather(x, places), norm_type, 0, max_norm)
    return b(ScatterSlices(0), x, places, rows)


@reads("embedding_bag", "_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    b: Builder,
    node: TorchNode,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scale_grad_by_freq: bool = False,
    mode: Literal[0, 1, 2] = 0,
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """Padding goes to a spare last bag. The other results serve the backward pass."""
    indices = flat(b, indices)
    rows, count = b.gather(weight, indices), b.sub(b.size(offsets, 0), int(include_last_offset))
    if per_sample_weights:
        rows = b.mul(rows, b.reshape(b.cast(per_sample_weights, rows.dtype), [-1, 1]))
    bags = segment_ids(b, b.slice(offsets, 0, 1, None), b.size(indices, 0))
    if padding_idx is not None and (padding_idx >= 0 or node.op_type == "embedding_bag"):
        padding = b.add(b.size(weight, 0), padding_idx) if padding_idx < 0 else padding_idx
        bags = b.select(b.equal(b.cast(indices, DType.i64), padding), count, bags)
    return b.slice(
        reduced_by_segment(b, rows, bags, b.add(count, 1), _BAG_MODES[mode]), 0, 0, count
    )


@reads("one_hot")
def one_hot(b: Builder, node: TorchNode, x: Tensor, num_classes: Size = -1) -> Tensor:
    depth = b.add(largest(b, flat(b, x), 0), 1) if num_classes == -1 else num_classes
    return b(OneHot(), x, b.scalar(b.vector([depth])), b.vector([0, 1]))
