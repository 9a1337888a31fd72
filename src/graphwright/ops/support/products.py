"""Tensor contractions, as one matrix product."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, axes_of
from graphwright.ops.support.windows import product


def contracted(
    b: Builder, x: Tensor, y: Tensor, x_axes: Sequence[int], y_axes: Sequence[int]
) -> Tensor:
    """NumPy's `tensordot`."""
    x_axes, y_axes = axes_of(x, x_axes), axes_of(y, y_axes)
    x_rest = [axis for axis in range(x.rank) if axis not in x_axes]
    y_rest = [axis for axis in range(y.rank) if axis not in y_axes]
    x, y = b.transpose(x, [*x_rest, *x_axes]), b.transpose(y, [*y_axes, *y_rest])
    rows, columns = b.sizes(x, 0, len(x_rest)), b.sizes(y, len(y_axes))
    x = b.reshape(x, [rows, product(b, b.sizes(x, len(x_rest)))])
    y = b.reshape(y, [product(b, b.sizes(y, 0, len(y_axes))), product(b, columns)])
    return b.reshape(b.matmul(x, y), [rows, columns])
