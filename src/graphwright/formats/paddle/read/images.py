"""Sampling an image at a grid, and moving data between its axes."""

from __future__ import annotations

from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import layout_of, merged
from graphwright.graph import DType, Tensor
from graphwright.ops.blocks import DepthToSpace, ShuffleChannels, SpaceToDepth
from graphwright.ops.builder import Builder
from graphwright.ops.math import RoundAway
from graphwright.ops.sampling import AffineGrid, GridSample, Outside
from graphwright.ops.support.interpolation import Mode

_MODES: dict[str, Mode] = {"bilinear": "linear", "nearest": "nearest"}


@reads("grid_sample grid_sampler", "X Grid -> Output")
def grid_sample(b: Builder, node: PaddleNode, x: Tensor, grid: Tensor) -> Tensor:
    mode, outside = (
        node.choice("mode", "bilinear", _MODES),
        node.word("padding_mode", "zeros", Outside),
    )
    op = GridSample(mode, outside, node.flag("align_corners", True))
    if mode == "linear" or node.release >= (3, 2):
        return b(op, x, grid)
    # Earlier releases round a tie away from zero, so move each point to its pixel.
    sizes = b.cast(b.slice(b.sizes(x, 2), 0, None, None, -1), grid.dtype)
    last = b.sub(sizes, 1)
    places = b.mul(b.add(grid, 1), b.mul(last if op.align_corners else sizes, 0.5))
    pixels = b(
        RoundAway(), op.reflected(b, places if op.align_corners else b.sub(places, 0.5), last)
    )
    return b(op.replace(align_corners=False), x, b.sub(b.div(b.add(b.mul(pixels, 2), 1), sizes), 1))


@reads("affine_grid", "Theta #OutputShape|output_shape -> Output")
def affine_grid(b: Builder, node: PaddleNode, theta: Tensor, sizes: Tensor) -> Tensor:
    sizes = b.vector([b.size(theta, 0), b.slice(sizes, 0, 1, None)])  # the batch may be given as -1
    return b(AffineGrid(node.flag("align_corners", True)), theta, sizes)


@reads("pixel_shuffle pixel_unshuffle")
def pixel_shuffle(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    kind = DepthToSpace if node.op_type == "pixel_shuffle" else SpaceToDepth
    layout, block = layout_of(node, x), node.int("upscale_factor|downscale_factor", 1)
    return layout.leave(b, b(kind(block, depth_first=True), layout.enter(b, x)))


@reads("channel_shuffle shuffle_channel")
def channel_shuffle(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    axis = x.rank - 1 if layout_of(node, x).channels_last else 1
    return b(ShuffleChannels(axis, node.int("groups|group", 1)), x)


@reads("temporal_shift")
def temporal_shift(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    """A share of the channels comes from the frame before, and a share from the one after."""
    layout, frames = layout_of(node, x), node.int("seg_num")
    x, ratio = layout.enter(b, x), node.float("shift_ratio", 0.25)
    channels = b.cast(b.size(x, 1), DType.f32)
    first, second = (b.cast(b.mul(channels, ratio * n), DType.i64) for n in (1, 2))
    clips = b.reshape(x, [b.div(b.size(x, 0), frames), frames, b.sizes(x, 1)])
    padded = b.pad(clips, [0, 1, 0, 0, 0], [0, 1, 0, 0, 0])
    parts = [
        b.slice(b.slice(padded, 2, start, stop), 1, shift, shift + frames)
        for shift, start, stop in ((0, None, first), (2, first, second), (1, second, None))
    ]
    return layout.leave(b, merged(b, b.concat(parts, 2), 0, 2))
