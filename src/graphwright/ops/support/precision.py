"""Widths and ranges of element types. Floats under 32 bits accumulate in f32 to avoid overflow."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphwright.graph import Array, DType, Tensor

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder


def is_narrow(dtype: DType) -> bool:
    return dtype.is_float and dtype.bits < 32


def is_short(dtype: DType) -> bool:
    return dtype.is_integer and dtype.bits < 32


def widened(x: Array) -> Array:
    return x.astype(np.float32) if is_narrow(DType.of(x.dtype)) else x


def in_f32(b: Builder, x: Tensor) -> Tensor:
    """Cast floats under 32 bits to f32, and leave other types. The graph form of `widened`."""
    return b.cast(x, DType.f32) if is_narrow(x.dtype) else x


def largest(dtype: DType) -> float:
    """The largest finite value of a float type."""
    if dtype.is_native:
        return float(np.finfo(dtype.numpy).max)
    import ml_dtypes

    return float(ml_dtypes.finfo(dtype.numpy).max)


def working_type(dtype: DType) -> DType:
    """The float type for intermediate results: f64 for f64, and f32 otherwise."""
    return DType.f64 if dtype is DType.f64 else DType.f32


def value_range(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest value, which for floats are infinite."""
    return (-np.inf, np.inf) if dtype.is_float else dtype.limits
