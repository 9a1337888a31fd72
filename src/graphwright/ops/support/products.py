"""Tensor contractions, as one matrix product."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, axes_of
from graphwright.ops.support.windows import product


def contracted(
    b: Builder,
    x: Tensor,
    y: Tensor,
    x_axes: Sequence[int],
    y_axes: Sequence[int],
    batch: Sequence[tuple[int, int]] = (),
) -> Tensor:
    """NumPy's `tensordot`. Each pair of axes in `batch` broadcasts to one, and those come first."""
    x_axes, y_axes = axes_of(x, x_axes), axes_of(y, y_axes)
    x_batch, y_batch, count = [i for i, _ in batch], [j for _, j in batch], len(batch)
    x_rest = [axis for axis in range(x.rank) if axis not in (*x_batch, *x_axes)]
    y_rest = [axis for axis in range(y.rank) if axis not in (*y_batch, *y_axes)]
    x = b.transpose(x, [*x_batch, *x_rest, *x_axes])
    y = b.transpose(y, [*y_batch, *y_axes, *y_rest])

    def reshaped(z: Tensor, *sizes: Tensor) -> Tensor:
        return b.reshape(z, [*(b.size(z, axis) for axis in range(count)), *sizes])

    x_middle, y_middle = count + len(x_rest), count + len(y_axes)
    rows, columns = b.sizes(x, count, x_middle), b.sizes(y, y_middle)
    x = reshaped(x, product(b, rows) if batch else rows, product(b, b.sizes(x, x_middle)))
    y = reshaped(y, product(b, b.sizes(y, count, y_middle)), product(b, columns))
    return reshaped(b.matmul(x, y), rows, columns)
