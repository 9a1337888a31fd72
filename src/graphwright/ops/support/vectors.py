"""Small helpers for vectors, whose length may depend on data."""

from __future__ import annotations

from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.sorting import TopK


def flat(b: Builder, x: Tensor) -> Tensor:
    return x if x.rank == 1 else b.reshape(x, [-1])


def leading(b: Builder, counts: Tensor, width: Tensor) -> Tensor:
    """A sequence mask: a new last axis of size `width`, true in the first `counts` positions."""
    return b.less(b.range(0, b.cast(width, counts.dtype)), b.unsqueeze(counts, -1))


def largest(b: Builder, vector: Tensor, floor: int) -> Tensor:
    """The maximum of `vector` and `floor`, with shape [1]. The vector may be empty."""
    return b.reduce(ReduceMax, b.pad(vector, [0], [1], floor), [0], keep_dims=True)


def ascending_order(b: Builder, keys: Tensor) -> Tensor:
    """A stable argsort of a vector."""
    return b.node(TopK(0, largest=False), keys, b.shape_of(keys)).outputs[1]
