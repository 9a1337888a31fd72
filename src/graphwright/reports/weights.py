"""Listing and comparing the weights of models."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from graphwright.graph import Model, Weight


class NamedWeight(NamedTuple):
    name: str  # empty if the weight is unnamed
    weight: Weight


def weights_of(model: Model) -> list[NamedWeight]:
    """List the constants, including those in bodies, the largest first."""
    tensors = (tensor for node in model.graph.walk() for tensor in node.outputs)
    found = [NamedWeight(next(iter(t.names), ""), t.weight) for t in tensors if t.weight]
    return sorted(found, key=lambda named: -named.weight.nbytes)


def bytes_by_type(weights: list[NamedWeight]) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for _, weight in weights:
        sizes[str(weight.dtype)] += weight.nbytes
    return sizes


def largest_difference(first: Weight, second: Weight) -> float | None:
    """Return the largest absolute difference, or None for unequal shapes or non-numeric types."""
    if first.shape != second.shape or not (first.dtype.is_real and second.dtype.is_real):
        return None
    largest, start = np.float64(0), 0
    for chunk in first.chunks():
        a, b = chunk.astype(float), second.elements(start, start + chunk.size).astype(float)
        differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
        largest = np.abs(a[differs] - b[differs]).max(initial=largest)
        start += chunk.size
    return float(largest)
