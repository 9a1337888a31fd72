"""Reading a weight a few rows at a time, and working on those blocks with every core."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from math import prod
from typing import TypeVar

import numpy as np

from graphwright.graph import Array, Weight
from graphwright.graph.recipes import Transposed, layer_of
from graphwright.graph.weights import ArrayWeight

T = TypeVar("T")

_BLOCK = 1 << 18  # elements


def map_blocks(
    function: Callable[[int, Array], T], weight: Weight, *, transposed: bool = False, rows: int = 1
) -> Iterator[T]:
    """Yield `function(first_row, block)` for each block in order, while later ones are computed.

    A block is an f32 matrix with a multiple of `rows` rows, from one matrix of a stack. Rows are
    counted through the whole stack. With `transposed`, they are the columns of each matrix.
    """

    def work(first: int, block: Array) -> T:
        with np.errstate(all="ignore"):
            return function(first, block.astype(np.float32, copy=False))

    every_row = range(weight.size // weight.shape[-2 if transposed else -1])
    cores, pending = _core_count(), deque[Future[T]]()
    with ThreadPoolExecutor(cores) as pool:
        for first, block in read_rows(weight, every_row, transposed=transposed, multiple=rows):
            pending.append(pool.submit(work, first, block))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_rows(
    weight: Weight, rows: range, *, transposed: bool = False, multiple: int = 1, size: int = _BLOCK
) -> Iterator[tuple[int, Array]]:
    """These rows in blocks of about `size` elements of the weight's type, each with its first."""
    height, width = weight.shape[:-3:-1] if transposed else weight.shape[-2:]
    step = multiple * max(1, size // (multiple * width))
    indices = range(rows.start // height, -(-rows.stop // height))
    for index, layer in zip(indices, _layers(weight, indices), strict=True):
        matrix, offset = Transposed(layer, (1, 0)) if transposed else layer, index * height
        band = step * max(1, matrix.band_bytes * height // matrix.nbytes // step)
        bottom = min(height, rows.stop - offset)
        for top in range(max(0, rows.start - offset), bottom, band):
            values = matrix.elements(top * width, min(top + band, bottom) * width).reshape(
                -1, width
            )
            for row in range(0, len(values), step):
                yield offset + top + row, values[row : row + step]


def _layers(stack: Weight, indices: range) -> Iterator[Weight]:
    """Those in one band are read together, since a stack may be computed whole for each read."""
    shape = stack.shape[-2:]
    size = prod(shape)
    count = min(len(indices), stack.band_bytes * stack.size // stack.nbytes // size)
    if count < 2:
        yield from (layer_of(stack, index) for index in indices)
        return
    for first in indices[::count]:
        band = stack.elements(first * size, min(first + count, indices.stop) * size)
        yield from map(ArrayWeight, band.reshape(-1, *shape))


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
