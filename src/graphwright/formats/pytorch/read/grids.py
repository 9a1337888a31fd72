"""Sampling an image on a grid, and moving pixels between its channels and its spatial axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import Op, Tensor
from graphwright.ops.blocks import DepthToSpace, ShuffleChannels, SpaceToDepth
from graphwright.ops.builder import Builder, Size
from graphwright.ops.math import Round
from graphwright.ops.sampling import AffineGrid, GridSample, Outside
from graphwright.ops.support.interpolation import Mode, clamp
from graphwright.ops.support.windows import product

_MODES: tuple[Mode, ...] = "linear", "nearest", "cubic"
_OUTSIDES: tuple[Outside, ...] = "zeros", "border", "reflection"


@reads("grid_sampler", "grid_sampler_2d", "grid_sampler_3d", "_grid_sampler_2d_cpu_fallback")
def grid_sampler(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    grid: Tensor,
    interpolation_mode: Literal[0, 1, 2],
    padding_mode: Literal[0, 1, 2],
    align_corners: bool,
) -> Tensor:
    op = GridSample(_MODES[interpolation_mode], _OUTSIDES[padding_mode], bool(align_corners))
    if (op.mode, op.outside) == ("nearest", "reflection") and not align_corners:
        return b(op.replace(outside="border"), x, _reflected(b, grid))
    return b(op, x, grid)


def _reflected(b: Builder, grid: Tensor) -> Tensor:
    """torch reflects before it rounds. The runtimes round first, which turns a tie around."""
    near = b.sub(grid, b.mul(b(Round(), b.mul(grid, 0.25)), 4))
    return b.sub(b.mul(clamp(b, near, -1, 1), 2), near)


@reads("affine_grid_generator")
def affine_grid(
    b: Builder, node: TorchNode, theta: Tensor, size: Sequence[Size], align_corners: bool
) -> Tensor:
    if align_corners:  # torch puts an axis's only pixel at 0, and not at -1
        is_long = b.less(1, b.vector([*reversed(size[2:]), 2]))
        theta = b.mul(theta, b.cast(is_long, theta.dtype))
    return b(AffineGrid(bool(align_corners)), theta, b.vector(size))


@reads("pixel_shuffle")
def pixel_shuffle(b: Builder, node: TorchNode, x: Tensor, upscale_factor: int) -> Tensor:
    return _on_images(b, DepthToSpace(upscale_factor, depth_first=True), x)


@reads("pixel_unshuffle")
def pixel_unshuffle(b: Builder, node: TorchNode, x: Tensor, downscale_factor: int) -> Tensor:
    return _on_images(b, SpaceToDepth(downscale_factor, depth_first=True), x)


def _on_images(b: Builder, op: Op, x: Tensor) -> Tensor:
    """Applies an op to the last three axes."""
    if x.rank < 3:
        raise InvalidModel(f"its input needs three axes, but is {x.fact}")
    if x.rank == 4:
        return b(op, x)
    leading = b.sizes(x, 0, -3)
    y = b(op, b.reshape(x, [product(b, leading), b.sizes(x, -3)]))
    return b.reshape(y, [leading, b.sizes(y, 1)])


@reads("channel_shuffle", "native_channel_shuffle")
def channel_shuffle(b: Builder, node: TorchNode, x: Tensor, groups: int) -> Tensor:
    return b(ShuffleChannels(1, groups), x)
