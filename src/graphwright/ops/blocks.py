"""DepthToSpace, SpaceToBatch and their inverses, ShuffleChannels and CenterCropPad."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import TYPE_CHECKING, TypeVar

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.graph import Fact, Inference, Tensor
from graphwright.ops.composite import Composite
from graphwright.ops.support.axes import inverse, resolve_axes, resolve_axis
from graphwright.ops.support.checked import CheckedComposite

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder, Size

S = TypeVar("S", bound="Size")


class _DepthBlocks(Composite):
    """Base of DepthToSpace and SpaceToDepth. `depth_first` selects CRD order instead of DCR.

    In DCR the offset in the block varies slowest along the depth axis; in CRD the channel does.
    """

    block: int
    depth_first: bool = False

    def to_space(self, rank: int) -> list[int]:
        """The permutation from [N, *split depth, *spatial] to [N, C, *(spatial, offset) pairs]."""
        _check_blocks([self.block] * rank)
        channel, first = (1, 2) if self.depth_first else (rank + 1, 1)
        return [
            0,
            channel,
            *_interleaved(range(rank + 2, 2 * rank + 2), range(first, first + rank)),
        ]


class DepthToSpace(_DepthBlocks, conforms=True):
    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        blocks, perm = [self.block] * (x.rank - 2), self.to_space(x.rank - 2)
        batch, channels, sizes = b.size(x, 0), b.div(b.size(x, 1), prod(blocks)), b.sizes(x, 2)
        depth: list[Size] = [channels, *blocks] if self.depth_first else [*blocks, channels]
        moved = b.transpose(b.reshape(x, [batch, *depth, sizes]), perm)
        return b.reshape(moved, [batch, channels, b.mul(sizes, self.block)])


class SpaceToDepth(_DepthBlocks, conforms=True):
    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        blocks, perm = [self.block] * (x.rank - 2), inverse(self.to_space(x.rank - 2))
        sizes = [b.div(b.size(x, axis), self.block) for axis in range(2, x.rank)]
        moved = b.transpose(b.reshape(x, [b.sizes(x, 0, 2), *_interleaved(sizes, blocks)]), perm)
        return b.reshape(moved, [b.size(x, 0), b.mul(b.size(x, 1), prod(blocks)), *sizes])


class _BatchBlocks(Composite):
    """Base of SpaceToBatch and BatchToSpace.

    `blocks` and the pads or crops have an entry for every axis: 1, 0 and 0 for the batch axis.
    """

    blocks: tuple[int, ...]

    def to_space(self, x: Fact) -> list[int]:
        """The permutation from [*block offsets, N, *spatial] to [N, *(spatial, offset) pairs]."""
        _check_blocks(self.blocks[1:])
        if len(self.blocks) != x.rank or self.blocks[0] != 1:
            raise InvalidModel(f"the block shape {list(self.blocks)} is not valid for {x}")
        rank = x.rank - 1
        return [rank, *_interleaved(range(rank + 1, 2 * rank + 1), range(rank))]


class SpaceToBatch(_BatchBlocks, CheckedComposite, conforms=True):
    """Pads with zeros, then moves spatial blocks into the batch axis."""

    def infer(self, ctx: Inference, x: Fact, before: Fact, after: Fact) -> Fact:
        """Constrains each axis separately: one constraint on the element count is slow to solve."""
        self.to_space(x)
        margins = (ctx.entries(side, x.rank) for side in (before, after))
        sizes = []
        for block, size, first, last in zip(self.blocks, x.dims, *margins, strict=True):
            padded = ctx.size_from(first + size + last, "a padded size")
            ctx.require(padded, "is a multiple of", block, "a padded size and its block")
            sizes.append(dims.floordiv(padded, block))
        return x.with_shape([x.dims[0] * prod(self.blocks), *sizes[1:]])

    def decompose(self, b: Builder, x: Tensor, before: Tensor, after: Tensor) -> Tensor:
        perm, blocks = inverse(self.to_space(x.fact)), self.blocks[1:]
        batch, padded = b.size(x, 0), b.pad(x, before, after)
        sizes = [b.div(b.size(padded, axis), block) for axis, block in enumerate(blocks, 1)]
        moved = b.transpose(b.reshape(padded, [batch, *_interleaved(sizes, blocks)]), perm)
        return b.reshape(moved, [b.mul(batch, prod(blocks)), *sizes])


class BatchToSpace(_BatchBlocks, conforms=True):
    """Moves blocks from the batch axis to the spatial axes, then crops."""

    def decompose(self, b: Builder, x: Tensor, before: Tensor, after: Tensor) -> Tensor:
        perm, blocks = self.to_space(x.fact), self.blocks[1:]
        batch, sizes = b.div(b.size(x, 0), prod(blocks)), b.sizes(x, 1)
        moved = b.transpose(b.reshape(x, [*blocks, batch, sizes]), perm)
        whole = b.reshape(moved, [batch, b.mul(sizes, b.vector(blocks))])
        return b.pad(whole, b.sub(0, before), b.sub(0, after))


class ShuffleChannels(Composite):
    """Channel shuffle: splits `axis` into `groups` groups and interleaves their elements."""

    axis: int
    groups: int

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        _check_blocks([self.groups])
        axis = resolve_axis(self.axis, x.rank)
        runs = self.groups, b.div(b.size(x, axis), self.groups)
        split = b.reshape(x, [b.sizes(x, 0, axis), *runs, b.sizes(x, axis + 1)])
        return b.reshape(b.move_axis(split, axis, axis + 1), b.shape_of(x))


class CenterCropPad(Composite):
    """Centre-crops or zero-pads each of `axes` to a size. The odd element is at the upper end."""

    axes: tuple[int, ...]

    def decompose(self, b: Builder, x: Tensor, sizes: Tensor) -> Tensor:
        axes = resolve_axes(self.axes, x.rank)
        gains = b.vector([b.sub(sizes, b.gather(b.shape_of(x), axes)), 0])
        gains = b.gather(gains, [axes.index(a) if a in axes else -1 for a in range(x.rank)])
        before = b.div(gains, 2)
        return b.pad(x, before, b.sub(gains, before))


def _check_blocks(blocks: Sequence[int]) -> None:
    if min(blocks, default=0) < 1:
        raise InvalidModel(f"expected one or more positive block sizes, but got {list(blocks)}")


def _interleaved(first: Iterable[S], second: Iterable[S]) -> list[S]:
    return [item for pair in zip(first, second, strict=True) for item in pair]
