"""Decompositions of the kinds of ROI pooling that some target lacks."""

from __future__ import annotations

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import And, Ceiling, Floor, LessEqual
from graphwright.ops.indexing import GatherND
from graphwright.ops.math import RoundAway
from graphwright.ops.reductions import ReduceMax, ReduceSum
from graphwright.ops.roi import PSRoiPool, RoiAlign, RoiPool
from graphwright.ops.support.boxes import before_end

_Taps = tuple[Tensor, Tensor]  # pixel indices and weights, each [regions, bins, taps per bin]


def largest_terms(b: Builder, op: RoiAlign, x: Tensor, regions: Tensor, images: Tensor) -> Tensor:
    """RoiAlign in `max_term` mode: the maximum of the weighted bilinear terms in each bin."""
    if op.samples < 1:
        raise Unsupported("ONNX's max mode needs a fixed sampling_ratio here")
    regions = b.mul(b.add(regions, 0.5 * (op.alignment == "half_pixel")), op.scale)
    corners = b.split(b.sub(regions, 0.5 * (op.alignment != "asymmetric")), 1, 4)

    def taps(side: int) -> _Taps:
        start, stop, count = corners[1 - side], corners[3 - side], op.size[side] * op.samples
        length = b.sub(stop, start)
        length = b.maximum(length, 1) if op.alignment == "asymmetric" else length
        places = b.add(start, b.mul(length, b.constant((np.arange(count) + 0.5) / count, x.dtype)))
        return _taps(b, places, _last_pixel(b, x, side), op.size[side], margin=1)

    terms = _terms(b, x, images, taps(0), taps(1))
    return b.move_axis(b.reduce(ReduceMax, terms, [2, 4]), -1, 1)


def bilinear_crops(b: Builder, op: RoiPool, x: Tensor, regions: Tensor) -> Tensor:
    """RoiPool in `bilinear` mode: one bilinear sample per bin."""
    images, *corners = b.split(regions, 1, 5)

    def taps(side: int) -> _Taps:
        count, last = op.size[side], _last_pixel(b, x, side)
        parts = b.constant(np.linspace(0, 1, count) if count > 1 else [0.5], x.dtype)
        start, stop = b.mul(corners[1 - side], last), b.mul(corners[3 - side], last)
        places = b.add(start, b.mul(b.sub(stop, start), parts))
        places = b.select(b.equal(parts, 1), stop, places)  # avoids rounding past the edge
        return _taps(b, places, last, count, margin=0)

    terms = _terms(b, x, b.squeeze(images, 1), taps(0), taps(1))
    return b.move_axis(b.reduce(ReduceSum, terms, [2, 4]), -1, 1)


def position_sensitive_means(b: Builder, op: PSRoiPool, x: Tensor, regions: Tensor) -> Tensor:
    """PSRoiPool as two products with masks. An integral image would lose small bins' precision."""
    images, *corners = b.split(b(RoundAway(), regions), 1, 5)
    bins = op.size[0]

    def shares(side: int) -> Tensor:
        """Each pixel's weight in each bin along one axis: [regions, bins, pixels]."""
        start = b.mul(corners[1 - side], op.scale)
        stop = b.mul(b.add(corners[3 - side], 1), op.scale)
        step = b.div(b.maximum(b.sub(stop, start), 0.1), bins)
        edges = b.add(b.mul(b.constant(np.arange(bins + 1), regions.dtype), step), start)
        edges = b.unsqueeze(edges, 2)
        first, last = b(Floor(), b.slice(edges, 1, 0, -1)), b(Ceiling(), b.slice(edges, 1, 1, None))
        pixels = b.cast(b.range(0, b.size(x, 2 + side)), regions.dtype)
        inside = b.cast(b(And(), b(LessEqual(), first, pixels), b.less(pixels, last)), x.dtype)
        return b.div(inside, b.maximum(b.reduce(ReduceSum, inside, [2], keep_dims=True), 1))

    is_own = b.equal(images, b.cast(b.range(0, b.size(x, 0)), regions.dtype))
    return bin_means(b, x, b(And(), is_own, before_end(b, regions)), shares(0), shares(1))


def bin_means(b: Builder, x: Tensor, is_own: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Position-sensitive pooling by each pixel's weight in each bin, [regions, bins, pixels].

    `is_own` [regions, images] marks each region's image.
    """
    batch, height, width = (b.size(x, axis) for axis in (0, 2, 3))
    count, down, across = b.size(rows, 0), b.size(rows, 1), b.size(columns, 1)
    channels = b.div(b.size(x, 1), b.mul(down, across))
    owners = b.unsqueeze(b.cast(is_own, x.dtype), 0, 3)
    rows = b.mul(owners, b.unsqueeze(b.move_axis(rows, 1, 0), 2))
    lines = b.mul(batch, height)  # of all the images, one below the other
    maps = b.reshape(x, [batch, channels, down, across, height, width])
    maps = b.transpose(maps, (2, 0, 4, 3, 1, 5))
    maps = b.reshape(maps, [down, lines, b.mul(width, b.mul(across, channels))])
    strips = b.matmul(b.reshape(rows, [down, count, lines]), maps)
    strips = b.reshape(strips, [down, count, across, channels, width])
    means = b.squeeze(b.matmul(strips, b.unsqueeze(columns, 3)), 4)
    return b.transpose(means, (1, 3, 0, 2))


def _last_pixel(b: Builder, x: Tensor, side: int) -> Tensor:
    return b.cast(b.sub(b.size(x, 2 + side), 1), x.dtype)


def _taps(b: Builder, places: Tensor, last: Tensor, bins: int, margin: int) -> _Taps:
    """Bilinear taps along one axis. Samples more than `margin` outside the image get weight 0."""
    bounds = b.apply(LessEqual(), -margin, places), b(LessEqual(), places, b.add(last, margin))
    inside = b.cast(b(And(), *bounds), places.dtype)
    places = b.minimum(b.maximum(places, 0), last)
    low = b(Floor(), places)
    pixels = b.stack([low, b.minimum(b.add(low, 1), last)], 2)
    upper = b.mul(b.sub(places, low), inside)
    weights = b.stack([b.sub(inside, upper), upper], 2)
    shape: list[Size] = [b.size(places, 0), bins, b.div(b.mul(b.size(places, 1), 2), bins)]
    return b.reshape(b.cast(pixels, DType.i64), shape), b.reshape(weights, shape)


def _terms(b: Builder, x: Tensor, images: Tensor, rows: _Taps, columns: _Taps) -> Tensor:
    """Weighted pixels, with the axes [region, row, row tap, column, column tap, channel]."""
    (ys, y_weights), (xs, x_weights) = (
        [b.unsqueeze(part, *axes) for part in taps]
        for taps, axes in ((rows, (3, 4)), (columns, (1, 2)))
    )
    weights = b.mul(y_weights, x_weights)
    owners = b.unsqueeze(b.cast(images, DType.i64), 1, 2, 3, 4)
    coordinates = [b.expand(part, b.shape_of(weights)) for part in (owners, ys, xs)]
    pixels = b(GatherND(), b.move_axis(x, 1, -1), b.stack(coordinates, 5))
    return b.mul(pixels, b.unsqueeze(weights, 5))
