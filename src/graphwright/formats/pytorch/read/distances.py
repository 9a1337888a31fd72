"""Distances and similarities of vectors."""

from __future__ import annotations

from typing import Literal

from graphwright import dims
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axis_for
from graphwright.formats.pytorch.read.magnitudes import p_norm
from graphwright.formats.pytorch.read.products import factors, stretched
from graphwright.formats.pytorch.read.triangles import triangle_places
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Sqrt
from graphwright.ops.reductions import ReduceSum, ReduceSumSquare

_FEW_POINTS = 25  # with more, torch finds Euclidean distances by a matrix product


@reads("dist")
def dist(b: Builder, node: TorchNode, x: Tensor, other: Tensor, p: float = 2) -> Tensor:
    return p_norm(b, b.sub(*factors(b, node, x, other)), p, None)


@reads("pairwise_distance")
def pairwise_distance(
    b: Builder,
    node: TorchNode,
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    eps: float = 1e-6,
    keepdim: bool = False,
) -> Tensor:
    return p_norm(b, b.add(b.sub(*factors(b, node, x1, x2)), eps), p, [-1], keepdim)


@reads("pdist", "_pdist_forward")
def pdist(b: Builder, node: TorchNode, x: Tensor, p: float = 2.0) -> Tensor:
    pairs = triangle_places(b, b.size(x, 0), b.size(x, 0), 1, upper=True)
    first, second = (b.gather(x, b.gather(pairs, side)) for side in (0, 1))
    return p_norm(b, b.sub(first, second), p, [1])


@reads("cdist", "_cdist_forward")
def cdist(
    b: Builder,
    node: TorchNode,
    x1: Tensor,
    x2: Tensor,
    p: float = 2.0,
    compute_mode: Literal[0, 1, 2] | None = None,
) -> Tensor:
    """Mode 1 always takes the matrix product, which is fast but cancels, and mode 2 never does."""

    def by_differences(b: Builder) -> list[Tensor]:
        left, right = factors(b, node, x1, x2)
        return [p_norm(b, b.sub(b.unsqueeze(left, -2), b.unsqueeze(right, -3)), p, [-1])]

    def by_product(b: Builder) -> list[Tensor]:
        return [euclidean_distances(b, node, x1, x2)]

    if p != 2 or compute_mode:
        return (by_product if (p, compute_mode) == (2, 1) else by_differences)(b)[0]
    are_many = b.less(_FEW_POINTS, b.maximum(b.size(x1, -2), b.size(x2, -2)))
    return b.branch(are_many, by_product, by_differences)[0]


@reads("_euclidean_dist")
def euclidean_distances(b: Builder, node: TorchNode, x1: Tensor, x2: Tensor) -> Tensor:
    x1, x2 = factors(b, node, x1, x2)
    left, right = (b.reduce(ReduceSumSquare, x, [-1]) for x in (x1, x2))
    squares = b.add(b.unsqueeze(left, -1), b.unsqueeze(right, -2))
    return b(Sqrt(), b.maximum(b.sub(squares, b.mul(b.matmul(x1, x2, transpose_b=True), 2)), 0))


@reads("cosine_similarity")
def cosine_similarity(
    b: Builder, node: TorchNode, x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8
) -> Tensor:
    rank = max(x1.rank, x2.rank, 1)
    x1, x2 = (b.unsqueeze(x, *range(rank - x.rank)) for x in factors(b, node, x1, x2))
    axis = axis_for(x1, dim)
    if not dims.equal(x1.dims[axis], x2.dims[axis]):  # a vector of one element is broadcast first
        x1, x2 = stretched(b, x1, axis, x2, axis), stretched(b, x2, axis, x1, axis)
    units = [b.div(x, b.maximum(p_norm(b, x, 2, [axis], True), eps)) for x in (x1, x2)]
    return b.reduce(ReduceSum, b.mul(*units), [axis])
