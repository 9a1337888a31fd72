"""Choosing the scale and the zero point of each group of weights.

Plain rounding spans a group's range with its levels. Here several ranges around that one are tried.
Each is scored by its weighted squared error, with the scale that least squares fits to its levels.
"""

from __future__ import annotations

import numpy as np

from graphwright.graph import Array

# How many steps a group's range is stretched by in each trial. Above 0, it may be clipped.
_STRETCHES = np.linspace(-0.4, 1.4, 5, dtype=np.float32)[:, None]
_TILE = 1 << 16  # elements, so that the arrays of a trial stay in a core's cache


def fit_groups(groups: Array, importance: Array, top: int) -> tuple[Array, Array]:
    """A scale and a zero point for each row of `groups`, whose levels go from 0 to `top`.

    `importance` weighs the squared error of each element. A row of zeros gets the scale 0.
    """
    count, size = groups.shape
    step = -(-count // -(-groups.size // _TILE))
    # NumPy is fast only along a long axis.
    arrange = np.asfortranarray if size < step else np.ascontiguousarray
    tiles = (slice(start, start + step) for start in range(0, count, step))
    fits = [_fit(arrange(groups[tile]), arrange(importance[tile]), top) for tile in tiles]
    scales, zeros = map(np.concatenate, zip(*fits, strict=True))
    return scales, zeros


def _fit(x: Array, importance: Array, top: int) -> tuple[Array, Array]:
    low, high = x.min(1, initial=0), x.max(1, initial=0)
    span = high - low
    unit = np.where(span > 0, span, 1)
    x = x / unit[:, None]  # so that no square overflows or vanishes
    gains = top + _STRETCHES
    zeros = np.clip(np.rint(top / 2 - (low + high) / (2 * unit) * gains), 0, top)
    least, most = -zeros[..., None], top - zeros[..., None]

    weighted, exact, errors = x * importance, np.empty_like(x), np.empty_like(x)
    cross, square = np.empty_like(zeros), np.empty_like(zeros)
    for trial, gain in enumerate(gains[:, 0]):
        np.rint(np.multiply(x, gain, out=exact), out=errors)
        np.maximum(errors, least[trial], out=errors)
        np.minimum(errors, most[trial], out=errors)
        errors -= exact
        np.einsum("ij,ij->i", errors, weighted, out=cross[trial])
        np.einsum("ij,ij->i", np.square(errors, out=errors), importance, out=square[trial])

    # These are in terms of the errors, since sums over the levels themselves would cancel.
    energy = np.einsum("ij,ij->i", x, weighted)
    overlap = gains * energy + cross
    norm = np.maximum(gains * (overlap + cross) + square, np.finfo(np.float32).tiny)
    best = ((energy * square - cross * cross) / norm).argmin(0), np.arange(len(x))
    return span * (overlap / norm)[best], zeros[best].astype(np.uint8)
