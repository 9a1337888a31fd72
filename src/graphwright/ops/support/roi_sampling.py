"""Decompositions of the RoiAlign and RoiPool modes that some target lacks."""

from __future__ import annotations

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import And, Floor, LessEqual
from graphwright.ops.indexing import GatherND
from graphwright.ops.reductions import ReduceMax, ReduceSum
from graphwright.ops.roi import RoiAlign, RoiPool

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
