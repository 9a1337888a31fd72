"""Checking that a weight converts to fp16 without overflow or harmful underflow."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from graphwright.graph import Array, Weight

_LARGEST = float(np.finfo(np.float16).max)
_TINY = 2.0**-17  # below this, f16 keeps under 8 bits of a value


def fits_fp16(
    weight: Weight, *, is_bulk: bool, take: Callable[[Array], object] | None = None
) -> bool:
    """True if no value overflows fp16, and few enough underflow.

    With `is_bulk`, up to half of the nonzero values may underflow. Otherwise none may, as it could
    be a divisor. `take` receives each chunk that does not overflow, so that the weight is read only
    once.
    """
    tiny = nonzero = 0
    for chunk in weight.chunks():
        magnitudes = np.abs(chunk)
        if not magnitudes.max() <= _LARGEST and (magnitudes[np.isfinite(chunk)] > _LARGEST).any():
            return False
        zeros = int(np.count_nonzero(magnitudes == 0))
        tiny += int(np.count_nonzero(magnitudes < _TINY)) - zeros
        nonzero += chunk.size - zeros
        if take:
            take(chunk)
    return tiny <= (nonzero // 2 if is_bulk else 0)
