"""Conditions that many fusions share."""

from __future__ import annotations

from graphwright.graph import DType, Tensor


def fits_attributes(tensor: Tensor) -> bool:
    """Is it a float no wider than f32? Files and kernels hold a slope or an epsilon as f32."""
    return tensor.dtype.is_float and tensor.dtype is not DType.f64
