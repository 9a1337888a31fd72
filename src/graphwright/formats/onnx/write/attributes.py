"""ONNX's float attributes are f32, so they cannot hold every number of an f64 computation."""

from __future__ import annotations

import numpy as np

from graphwright.graph import DType


def fit_attributes(dtype: DType, *numbers: float) -> bool:
    """Do these numbers keep, as attributes, all the precision that `dtype` computes with?"""
    with np.errstate(over="ignore"):
        return dtype is not DType.f64 or np.array_equal(np.array(numbers, np.float32), numbers)
