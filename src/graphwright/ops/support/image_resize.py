"""Resizing NHWC images to a given size, with the rounding of TensorFlow and TensorFlow Lite."""

from __future__ import annotations

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.resize import Coordinates, Nearest, Resize
from graphwright.ops.support.channels_last import NHWC

_TYPICAL_SIZE, _CHECKED_SIZE = 1 << 13, 1 << 20  # an integer scale rounds alike at any size


def _resized(b: Builder, op: Resize, x: Tensor, size: Tensor) -> Tensor:
    return NHWC.leave(b, b(op, NHWC.enter(b, x), b.vector(size)))


def resize_bilinear(b: Builder, x: Tensor, size: Tensor, coordinates: Coordinates) -> Tensor:
    op = Resize((2, 3), "sizes", "linear", coordinates)
    return _resized(b, op, b.cast(x, DType.f32), size)


def resize_nearest(b: Builder, x: Tensor, size: Tensor, coordinates: Coordinates) -> Tensor:
    """Nearest-neighbour resize. On a pixel boundary, f32 rounding decides which pixel is read.

    Runtimes round differently, so this gathers explicit indices unless rounding cannot matter.
    """
    size = b.vector(size)
    sizes = zip((x.shape or ())[1:3], size.fact.entries or (), strict=False)
    if x.shape and all(rounding_agrees(coordinates, old, new) for old, new in sizes):
        rounding: Nearest = "floor" if coordinates == "asymmetric" else "round_prefer_ceil"
        return _resized(b, Resize((2, 3), "sizes", "nearest", coordinates, rounding), x, size)
    olds, news = b.cast(b.sizes(x, 1, 3), DType.f32), b.cast(size, DType.f32)
    if coordinates == "align_corners":
        olds, news = b.sub(olds, 1), b.maximum(b.sub(news, 1), 1)
    for axis in (0, 1):
        places = b.cast(b.range(0, b.gather(size, axis)), DType.f32)
        scale = b.gather(b.div(olds, news), axis)
        places = b.mul(b.add(places, 0.5) if coordinates == "half_pixel" else places, scale)
        pixels = b.cast(b.add(places, 0.5) if coordinates == "align_corners" else places, DType.i64)
        x = b.gather(x, b.minimum(pixels, b.sub(b.size(x, 1 + axis), 1)), 1 + axis)
    return x


def rounding_agrees(coordinates: Coordinates, old: Dim, new: Dim) -> bool:
    """Whether the different f32 formulas for the source coordinates all pick the same pixels."""
    if not isinstance(old, int) or not isinstance(new, int):
        factor = dims.exact_quotient(new, old)
        if not isinstance(factor, int) or coordinates == "align_corners":
            return False
        old, new = _TYPICAL_SIZE, _TYPICAL_SIZE * factor
    if not 0 < new <= _CHECKED_SIZE or old == 0:
        return False
    places, offset = np.arange(new, dtype=np.float32), 0.0
    if coordinates == "align_corners":
        old, new, offset = max(old - 1, 1), max(new - 1, 1), 0.5
    elif coordinates == "half_pixel":
        places += 0.5
    ways = places * np.float32(old / new), places / np.float32(new / old), places * old / new
    pixels = np.floor(np.stack(ways) + offset)
    return bool((pixels == pixels[0]).all())
