"""Sampling at computed coordinates, channels first: GridSample, AffineGrid and DeformConv."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from graphwright.errors import InvalidModel, RankUnknown
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.graph.facts import element_count
from graphwright.ops.composite import Composite
from graphwright.ops.convolution import Conv, Convolution
from graphwright.ops.elementwise import Abs, And, Floor, LessEqual
from graphwright.ops.math import Round
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.slicing import Gather
from graphwright.ops.support.axes import with_dim
from graphwright.ops.support.checked import CheckedComposite
from graphwright.ops.support.interpolation import RADIUS, Mode, clamp, weigh
from graphwright.ops.support.precision import working_type
from graphwright.ops.support.windows import coordinates, flat_channels, product

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

Outside = Literal["zeros", "border", "reflection"]


class GridSample(CheckedComposite):
    """Samples `x` at a grid `[batch, *outputs, rank]` of (x, y, ...) coordinates in [-1, 1].

    -1 and 1 are the centres of the corner pixels with `align_corners`, or else their outer edges.
    """

    mode: Mode = "linear"
    outside: Outside = "zeros"
    align_corners: bool = False

    def infer(self, ctx: Inference, x: Fact, grid: Fact) -> Fact:
        if x.rank < 3:
            raise InvalidModel(f"the input {x} has no spatial axis")
        batch, *outputs, axes = ctx.ranked(grid, x.rank, "the grid")
        ctx.same(axes, x.rank - 2, "the grid's last dim and the number of spatial axes")
        return x.with_shape([ctx.same(x.dims[0], batch, "the batch sizes"), x.dims[1], *outputs])

    def decompose(self, b: Builder, x: Tensor, grid: Tensor) -> Tensor:
        outputs, rank, dtype = b.sizes(grid, 1, -1), x.rank - 2, working_type(grid.dtype)
        points = b.reshape(b.cast(grid, dtype), [b.size(x, 0), 1, product(b, outputs), rank])
        positions = []
        for axis in range(rank):
            size = b.cast(b.size(x, axis + 2), dtype)
            shifted = b.add(b.gather(points, rank - 1 - axis, 3), 1)
            if self.align_corners:
                positions.append(b.mul(b.mul(shifted, 0.5), b.sub(size, 1)))
            else:
                positions.append(b.mul(b.sub(b.mul(shifted, size), 1), 0.5))
        return b.reshape(self.sample(b, x, positions), [b.sizes(x, 0, 2), outputs])

    def sample(self, b: Builder, x: Tensor, positions: Sequence[Tensor]) -> Tensor:
        """Samples `[N, C, points]` at pixel coordinates, `[N, 1, points]` per spatial axis."""
        index, weight = self._taps(b, x, 2, positions[0])
        for axis, position in enumerate(positions[1:], 3):
            places, weights = (b.unsqueeze(t, 1) for t in self._taps(b, x, axis, position))
            shape = [b.size(x, 0), b.mul(b.size(index, 1), b.size(places, 2)), b.size(index, 2)]
            index = b.reshape(b.add(b.unsqueeze(b.mul(index, b.size(x, axis)), 2), places), shape)
            weight = b.reshape(b.mul(b.unsqueeze(weight, 2), weights), shape)
        values, weight = b(Gather(2, 1), flat_channels(b, x), index), b.unsqueeze(weight, 1)
        if self.mode == "nearest":
            return b.squeeze(b.select(b.equal(weight, 0), 0, values), 2)
        terms = b.mul(*(b.cast(t, working_type(x.dtype)) for t in (values, weight)))
        return b.cast(b.reduce(ReduceSum, terms, [2]), x.dtype)

    def _taps(self, b: Builder, x: Tensor, axis: int, position: Tensor) -> tuple[Tensor, Tensor]:
        """The input indices and interpolation weights of each point, as `[N, taps, points]`."""
        last = b.cast(b.sub(b.size(x, axis), 1), position.dtype)
        if self.mode == "nearest":
            places = b(Round(), self.reflected(b, position, last))
            weights = b.full(b.shape_of(places), 1, position.dtype)
        else:
            # Clamp to near the image, so that an infinite coordinate gives finite weights.
            radius = RADIUS[self.mode]
            if self.outside != "reflection":
                position = clamp(b, position, -radius, b.add(last, radius))
            steps = b.constant([[step] for step in range(1 - radius, radius + 1)], position.dtype)
            places = b.add(b(Floor(), position), steps)
            weights = weigh(b, self.mode, b.sub(places, position))
            places = self.reflected(b, places, last)
        inside = clamp(b, places, 0, last)
        if self.outside == "zeros":
            weights = b.select(b.equal(places, inside), weights, 0)
        return b.cast(inside, DType.i64), weights

    def reflected(self, b: Builder, position: Tensor, last: Tensor) -> Tensor:
        """A pixel coordinate, folded back into the image if the op reflects."""
        if self.outside != "reflection":
            return position
        margin = 0 if self.align_corners else 0.5
        span = b.maximum(b.add(last, 2 * margin), 1)
        offset, period = b.add(position, margin), b.mul(span, 2)
        phase = b.sub(offset, b.mul(b(Floor(), b.div(offset, period)), period))
        return b.sub(b.sub(span, margin), b(Abs(), b.sub(phase, span)))


class AffineGrid(Composite):
    """A grid for GridSample, from a batch of affine matrices and the output's full shape."""

    align_corners: bool = False

    def decompose(self, b: Builder, theta: Tensor, shape: Tensor) -> Tensor:
        rank = theta.dims[1] if theta.shape and len(theta.shape) == 3 else None
        if not isinstance(rank, int):
            rank = shape.fact.size - 2
        if not isinstance(rank, int):
            raise RankUnknown
        sizes, dtype = b.slice(shape, 0, 2, None), working_type(theta.dtype)
        columns = [b.full([product(b, sizes)], 1, dtype)]
        for axis, index in enumerate(coordinates(b, sizes, rank)):
            twice, size = b.mul(b.cast(index, dtype), 2), b.cast(b.gather(sizes, axis), dtype)
            if self.align_corners:
                columns.append(b.sub(b.div(twice, b.maximum(b.sub(size, 1), 1)), 1))
            else:
                columns.append(b.sub(b.div(b.add(twice, 1), size), 1))
        points = b.matmul(b.stack(columns[::-1], 1), b.cast(theta, dtype), transpose_b=True)
        return b.cast(b.reshape(points, [b.size(theta, 0), sizes, rank]), theta.dtype)


class DeformConv(Convolution, CheckedComposite):
    """Deformable Conv: `offsets` moves each kernel tap, and `mask` scales it. Pads are explicit.

    The channels of both run over `offset_groups`, then taps, then (for offsets) spatial axes.
    Samples past the edge interpolate with zeros. With `hard_edge`, coordinates in [0, size) are
    clamped to the edge pixel instead, and the others give 0.
    """

    offset_groups: int = 1
    hard_edge: bool = False

    def infer(
        self,
        ctx: Inference,
        x: Fact,
        weights: Fact,
        offsets: Fact,
        bias: Fact | None = None,
        mask: Fact | None = None,
    ) -> Fact:
        y = Conv(self.window, self.groups).infer(ctx, x, weights, bias)
        if self.offset_groups < 1:
            raise InvalidModel(f"offset groups must be positive, but is {self.offset_groups}")
        taps = element_count(weights.dims[2:]) * self.offset_groups
        for fact, channels in ((offsets, taps * self.window.rank), (mask, taps)):
            if fact is not None and fact.shape is not None:
                ctx.same_shape(fact.shape, with_dim(y.dims, 1, channels), "the offsets' sizes")
        return y

    def decompose(
        self,
        b: Builder,
        x: Tensor,
        weights: Tensor,
        offsets: Tensor,
        bias: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        window, groups = self.window, self.groups
        batch, kernel, outputs = b.size(x, 0), b.sizes(weights, 2), b.sizes(offsets, 2)
        images, taps, width = (
            b.mul(batch, self.offset_groups),
            product(b, kernel),
            product(b, outputs),
        )
        flat = b.vector([images, 1, b.mul(taps, width)])
        x = b.reshape(x, [images, b.div(b.size(x, 1), self.offset_groups), b.sizes(x, 2)])
        moves = b.reshape(b.cast(offsets, DType.f32), [images, taps, window.rank, width])
        positions = []
        for axis, places in enumerate(window.places(b, kernel, outputs)):
            start = b.cast(b.sub(places, window.before[axis]), DType.f32)
            positions.append(b.reshape(b.add(start, b.gather(moves, axis, 2)), flat))
        patches = GridSample(outside="border" if self.hard_edge else "zeros").sample(
            b, x, positions
        )
        for axis, position in enumerate(positions if self.hard_edge else (), 2):
            below = b.less(position, b.cast(b.size(x, axis), DType.f32))
            patches = b.select(b(And(), b.apply(LessEqual(), 0, position), below), patches, 0)
        if mask is not None:
            patches = b.mul(patches, b.reshape(mask, flat))
        filters, depth = b.size(weights, 0), b.mul(b.size(weights, 1), taps)
        matrices = b.reshape(weights, [groups, b.div(filters, groups), depth])
        y = b.matmul(matrices, b.reshape(patches, [batch, groups, depth, width]))
        return self.add_bias(b, b.reshape(y, [batch, filters, outputs]), bias)
