"""Kaldi's encodings of a matrix: text, doubles, and three kinds of compression."""

from __future__ import annotations

import numpy as np

from graphwright.graph import Array, DType, Weight
from graphwright.graph.recipes import Computed
from graphwright.graph.weights import ArrayWeight

_PERCENTILE_CODES = 0, 64, 192, 255  # the bytes for a column's 0th, 25th, 75th and 100th percentile


def from_text(text: bytes) -> Weight:
    """Parse what stands between the brackets. A single row is a vector, as are pairs like `1,2`."""
    if not text.strip():
        return ArrayWeight(np.zeros(0, np.float32))
    rows = text.translate(bytes.maketrans(b";,", b"\n ")).decode("ascii").splitlines()
    values = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    return ArrayWeight(values[0] if len(values) == 1 else values)


def column_range(matrix: Weight, start: int, stop: int) -> Weight:
    shape, key = (matrix.shape[0], stop - start), ("columns", start, stop)
    return Computed(matrix.dtype, shape, lambda values: values[:, start:stop], key, matrix)


def compressed_size(kind: str, rows: int, columns: int) -> int:
    return {"CM": rows + 8, "CM2": 2 * rows, "CM3": rows}[kind] * columns


def decompressed(
    kind: str, low: float, span: float, shape: tuple[int, int], data: Weight
) -> Weight:
    """A compressed matrix, whose codes stand for values from `low` to `low + span`."""
    if 0 in shape:
        return ArrayWeight(np.zeros(0, np.float32))

    def scaled(codes: Array) -> Array:
        return np.float32(low) + codes * np.float32(span / np.iinfo(codes.dtype).max)

    def decode(codes: Array) -> Array:
        if kind != "CM":
            return scaled(codes.view("<u2" if kind == "CM2" else "u1")).reshape(shape)
        # Each column has four percentiles, and its bytes interpolate between them.
        header = 8 * shape[1]
        percentiles = scaled(codes[:header].view("<u2")).reshape(-1, 4)
        values = np.empty(shape, np.float32)
        for k, column in enumerate(codes[header:].reshape(shape[::-1])):
            values[:, k] = np.interp(column, _PERCENTILE_CODES, percentiles[k])
        return values

    return Computed(DType.f32, shape, decode, (kind, low, span, shape), data)
