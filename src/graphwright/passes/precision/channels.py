"""The largest magnitude in each channel of a weight, read a few MiB at a time."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from graphwright.graph import Array, Weight

_BLOCK = 1 << 16  # elements; the temporaries of so few stay in the processor's cache


class Grid(NamedTuple):
    """A weight seen as `groups` matrices, whose elements are kernels of `kernel` values."""

    groups: int
    rows: int
    columns: int
    kernel: int = 1

    @classmethod
    def of_matrices(cls, shape: tuple[int, ...]) -> Grid:
        """The last two axes that are longer than 1. A vector has a column for each element."""
        *groups, rows, columns = 1, 1, *(size for size in shape if size != 1)
        return cls(prod(groups), rows, columns)

    @classmethod
    def of_filters(cls, shape: tuple[int, ...], groups: int) -> Grid:
        return cls(groups, shape[0] // groups, shape[1], prod(shape[2:]))


def channel_peaks(weight: Weight, grid: Grid) -> tuple[Array, Array]:
    """The largest finite magnitude in each row, and in each column of each group."""
    width = grid.columns * grid.kernel
    rows, columns = [], np.zeros((grid.groups, width), weight.dtype.numpy)
    start = 0
    for block in _whole_rows(weight, width):
        magnitudes = np.abs(block)
        if not np.isfinite(peaks := magnitudes.max(axis=1)).all():
            magnitudes[~np.isfinite(magnitudes)] = 0
            peaks = magnitudes.max(axis=1)
        rows.append(peaks)
        if grid.groups == 1:
            np.maximum(columns[0], magnitudes.max(axis=0), out=columns[0])
        else:
            groups = np.arange(start, start + len(block)) // grid.rows
            firsts = np.flatnonzero(np.diff(groups, prepend=-1))
            found = np.maximum.reduceat(magnitudes, firsts)
            columns[groups[firsts]] = np.maximum(columns[groups[firsts]], found)
        start += len(block)
    return np.concatenate(rows), columns.reshape(-1, grid.kernel).max(axis=1)


def _whole_rows(weight: Weight, width: int) -> Iterator[Array]:
    """The weight as blocks of rows. Its own chunks may end within a row."""
    partial: list[Array] = []
    missing = 0
    for chunk in weight.chunks():
        head, rest = chunk[:missing], chunk[missing:]
        if missing:
            partial.append(head)
            missing -= head.size
            if not missing:
                yield np.concatenate(partial)[None]
        whole = rest.size - rest.size % width
        step = max(1, _BLOCK // width) * width
        for start in range(0, whole, step):
            yield rest[start : min(start + step, whole)].reshape(-1, width)
        if whole < rest.size:
            partial, missing = [rest[whole:].copy()], width - (rest.size - whole)
