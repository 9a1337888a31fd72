"""How a module's weight is put together from a checkpoint's tensors, and that weight, lazily."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from graphwright.errors import Unsupported
from graphwright.graph import Array, DType, Weight
from graphwright.graph.recipes import Recipe, Transposed, as_f32, layer_of
from graphwright.ops.support.axes import with_dim
from graphwright.record import Record

_SHORT_ROW = 1 << 16  # elements
_MOST_EXPERTS = 4096


class Stored(Record):
    name: str


class Reshaped(Record):
    source: Layout
    shape: tuple[int, ...]


class Permuted(Record):
    source: Layout
    perm: tuple[int, ...]


class Narrowed(Record):
    source: Layout
    axis: int
    start: int
    stop: int


class Joined(Record):
    sources: tuple[Layout, ...]
    axis: int


class Unknown(Record):
    """The result of an op that does more than move elements."""

    op: str


Layout: TypeAlias = Stored | Reshaped | Permuted | Narrowed | Joined | Unknown


def weight_of(layout: Layout, tensors: Mapping[str, Weight]) -> Weight:
    match layout:
        case Stored(name):
            return _computable(tensors[name])
        case Reshaped(source, shape):
            return weight_of(source, tensors).reshaped(shape)
        case Permuted(source, perm):
            return _permuted(weight_of(source, tensors), perm)
        case Narrowed(source, axis, start, stop):
            return _narrowed(weight_of(source, tensors), axis, start, stop)
        case Joined(sources, axis):
            return _joined([weight_of(source, tensors) for source in sources], axis)
    raise Unsupported(f"transformers computes it from the checkpoint with {layout.op}")


def _computable(weight: Weight) -> Weight:
    """The reader casts f16 and bf16 where they are used. Other floats are cast here."""
    is_kept = weight.dtype in (DType.f32, DType.f16, DType.bf16) or not weight.dtype.is_float
    return weight if is_kept else as_f32(weight)


def _permuted(weight: Weight, perm: tuple[int, ...]) -> Weight:
    if list(perm) == sorted(perm):
        return weight
    count, *rest = weight.shape
    if perm != (0, 2, 1) or count > _MOST_EXPERTS:
        return Transposed(weight, perm)
    # A recipe computes whole rows, and here each would be an expert's whole matrix.
    rows = (layer_of(weight, row) for row in range(count))
    return _joined([Transposed(row, (1, 0)).reshaped((1, *rest[::-1])) for row in rows], 0)


def _narrowed(weight: Weight, axis: int, start: int, stop: int) -> Weight:
    if stop - start == weight.shape[axis]:
        return weight
    step = prod(weight.shape[axis + 1 :])
    columns = _Columns(weight, weight.shape[axis] * step, start * step, stop * step)
    return _Spliced(tuple(with_dim(weight.shape, axis, stop - start)), [columns])


def _joined(weights: Sequence[Weight], axis: int) -> Weight:
    if len({weight.dtype for weight in weights}) > 1:
        weights = list(map(as_f32, weights))
    widths = [prod(weight.shape[axis:]) for weight in weights]
    parts = [_Columns(w, width, 0, width) for w, width in zip(weights, widths, strict=True)]
    shape = with_dim(weights[0].shape, axis, sum(weight.shape[axis] for weight in weights))
    return _Spliced(tuple(shape), parts)


class _Columns(NamedTuple):
    """A range of columns of a weight, which is taken as a matrix of that `width`."""

    source: Weight
    width: int
    start: int
    stop: int

    def rows(self, first: int, last: int) -> Array:
        flat = self.source.elements(first * self.width, last * self.width)
        return flat.reshape(-1, self.width)[:, self.start : self.stop]


class _Spliced(Recipe):
    """Columns of weights, side by side. Any run of elements is read without the rest of its row."""

    def __init__(self, shape: tuple[int, ...], parts: Sequence[_Columns]) -> None:
        sources, key = [part.source for part in parts], tuple(part[1:] for part in parts)
        super().__init__(sources[0].dtype, (prod(shape),), key, sources)
        self.shape, self._parts = shape, parts
        self.band_bytes = max(source.band_bytes for source in sources)
        self._ends = list(accumulate(part.stop - part.start for part in parts))
        self._has_short_rows = sum(part.width for part in parts) <= _SHORT_ROW

    def _rows(self, start: int, stop: int) -> Array:
        width = self._ends[-1]
        if self._has_short_rows:
            first, last = start // width, -(-stop // width)
            rows = np.concatenate([part.rows(first, last) for part in self._parts], axis=1)
            return rows.ravel()[start - first * width : stop - first * width]
        runs = [np.empty(0, self.dtype.numpy)]
        while start < stop:
            row, column = divmod(start, width)
            part = self._parts[index := bisect_right(self._ends, column)]
            left = self._ends[index] - column
            offset, count = row * part.width + part.stop - left, min(left, stop - start)
            runs.append(part.source.elements(offset, offset + count))
            start += count
        return runs[1] if len(runs) == 2 else np.concatenate(runs)
