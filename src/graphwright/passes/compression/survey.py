"""One pass over a matrix, for what decides whether it can be quantised."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from graphwright.graph import Array
from graphwright.passes.compression.blocks import map_blocks
from graphwright.passes.compression.matrices import Matrix

_SAMPLE = 4096  # elements
_LEARNED_VALUES = 64
_LONG_LINE = 64  # elements; in a shorter row or column, too many are its peak


class Survey(NamedTuple):
    """A peak is the largest magnitude among some elements. Peaks of 0 are left out."""

    peak: float  # NaN if an element is
    faintest: float  # the least peak of a channel
    excess: float  # the largest peak of a position in the channels, over the median one
    deficit: float  # that median, over the least
    is_learned: bool  # and not a mask, a filter bank, a table of ids, or one of sines


def survey(matrix: Matrix) -> Survey:
    *_, height, width = matrix.weight.shape
    stride = matrix.weight.size // _SAMPLE | 1

    def summarise(first: int, block: Array) -> tuple[int, Array, Array, Array]:
        sizes = np.abs(block)
        sample = block.ravel()[-first * width % stride :: stride]
        return first, sizes.max(1), sizes.max(0), sample.copy()

    rows = np.zeros(matrix.layers * height, np.float32)
    columns, samples = np.zeros((matrix.layers, width), np.float32), []
    for first, row_peaks, column_peaks, sample in map_blocks(summarise, matrix.weight):
        rows[first : first + len(row_peaks)] = row_peaks
        columns[first // height] = np.maximum(columns[first // height], column_peaks)
        samples.append(sample)
    peak = float(rows.max())
    if not 0 < peak < np.inf:
        return Survey(peak, peak, 1, 1, is_learned=False)
    channels, positions = (rows, columns) if matrix.by_rows else (columns, rows)
    positions, values = positions[positions > 0], np.concatenate(samples)
    median = float(np.median(positions))
    is_varied = len(np.unique(values[values != values.round()])) >= _LEARNED_VALUES
    row, column = np.divmod(np.arange(0, matrix.weight.size, stride), width)
    lines = (rows[row], width), (columns[row // height, column], height)
    # A window gives each row or column of a Fourier basis its own amplitude.
    amplitudes = [peak, *(peaks for peaks, length in lines if length >= _LONG_LINE)]
    are_sines = any(_are_sines(values, amplitude) for amplitude in amplitudes)
    return Survey(
        peak,
        faintest=float(channels[channels > 0].min()),
        excess=peak / median,
        deficit=median / float(positions.min()),
        is_learned=is_varied and not are_sines and not _are_filters(values),
    )


def _are_filters(values: Array) -> bool:
    """Mel filters and the like weigh a few inputs each. A pruned matrix has both signs."""
    return bool(values.min() >= 0 and np.count_nonzero(values) < values.size / 2)


def _are_sines(values: Array, amplitude: Array | float) -> bool:
    """A fifth of a sine's values are this near its peak, but only a twentieth of uniform ones."""
    return bool(np.mean(np.abs(values) > 0.95 * amplitude) > 0.12)
