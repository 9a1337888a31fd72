"""Recipes: lazy weights that are computed from other weights as they are written, never cached."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import ceil, prod

import numpy as np

from graphwright.graph.dtypes import DType
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import BLOCK_BYTES, Array, ArrayWeight, Weight

_LONG_ROW = 1 << 16  # bytes; of a longer row, it is cheaper to read only the part that is needed


class Recipe(Weight):
    """A lazy weight, computed in whole rows of its first axis. `key` identifies the computation."""

    def __init__(
        self, dtype: DType, shape: tuple[int, ...], key: Hashable, sources: Sequence[Weight]
    ) -> None:
        super().__init__(dtype, shape)
        self._key, self._sources = key, tuple(sources)
        self._row = self.size // prod(shape[:1])
        self.cost = 1 + sum(source.cost for source in sources)
        self.work += sum(source.work for source in sources)

    @abstractmethod
    def _rows(self, start: int, stop: int) -> Array: ...

    def elements(self, start: int, stop: int) -> Array:
        first = start // self._row
        with np.errstate(all="ignore"):
            rows = self._rows(first, -(-stop // self._row))
        return rows.reshape(-1)[start - first * self._row : stop - first * self._row]

    def chunks(self) -> Iterator[Array]:
        step = BLOCK_BYTES // self.dtype.numpy.itemsize
        band = step * max(self.band_bytes // BLOCK_BYTES, -(-self._row // step))
        for start in range(0, self.size, band):
            flat = self.elements(start, min(start + band, self.size))
            yield from (flat[offset : offset + step] for offset in range(0, flat.size, step))

    def files(self) -> set[WeightFile]:
        return {file for source in self._sources for file in source.files()}

    def _sample(self) -> object:
        return self._key, self._sources


class Mapped(Recipe):
    """An elementwise function of weights, which broadcast."""

    def __init__(
        self, dtype: DType, function: Callable[..., Array], key: Hashable, *sources: Weight
    ) -> None:
        shape = np.broadcast_shapes(*(source.shape for source in sources))
        ones = next((axis for axis, size in enumerate(shape) if size > 1), 0)
        rows = shape[ones:] or (1,)  # without leading axes of size 1, whose row is the whole weight
        rank = len(rows)
        aligned = [s.reshaped(((1,) * rank + s.shape)[-rank:]) for s in sources]
        super().__init__(dtype, rows, key, aligned)
        self.shape, self._function = shape, function
        # A smaller band would compute a source's band again for each block.
        for source in sources:
            if source.band_bytes > BLOCK_BYTES and source.size:
                share = min(1, source.band_bytes / source.nbytes)
                self.band_bytes = max(self.band_bytes, ceil(share * self.nbytes) + BLOCK_BYTES)

    def _rows(self, start: int, stop: int) -> Array:
        parts = (s.array() if s.shape[0] == 1 else _rows_of(s, start, stop) for s in self._sources)
        return self._function(*parts)


class Transposed(Recipe):
    band_bytes = 8 * BLOCK_BYTES  # each band costs one pass over the source

    def __init__(self, source: Weight, perm: tuple[int, ...]) -> None:
        super().__init__(source.dtype, tuple(source.shape[axis] for axis in perm), perm, [source])
        self._perm = perm
        self.band_bytes = max(self.band_bytes, source.band_bytes)
        self.work += source.work * (self.nbytes // self.band_bytes) * (perm[0] != 0)

    @property
    def swapped_source(self) -> Weight | None:
        """The source, if only its last two axes change places."""
        *leading, _, _ = axes = range(len(self._perm))
        return self._sources[0] if self._perm == (*leading, axes[-1], axes[-2]) else None

    def _rows(self, start: int, stop: int) -> Array:
        (source,), axis = self._sources, self._perm[0]
        if axis == 0:
            return _rows_of(source, start, stop).transpose(self._perm)
        band = np.empty((stop - start, *self.shape[1:]), self.dtype.numpy)
        if len(self.shape) == 2 and not source.cost and source.nbytes > _LONG_ROW * band.shape[1]:
            for column, first in enumerate(range(0, source.size, self.shape[0])):
                band[:, column] = source.elements(first + start, first + stop)
            return band
        in_source_order = band.transpose(np.argsort(self._perm))
        step = max(1, source.band_bytes * source.shape[0] // source.nbytes)
        for row in range(0, source.shape[0], step):
            rows = _rows_of(source, row, min(row + step, source.shape[0]))
            in_source_order[row : row + step] = rows[(slice(None),) * axis + (slice(start, stop),)]
        return band


class Computed(Recipe):
    """An arbitrary function of whole weights. All of its sources are in memory while it runs."""

    def __init__(
        self,
        dtype: DType,
        shape: tuple[int, ...],
        function: Callable[..., Array],
        key: Hashable,
        *sources: Weight,
    ) -> None:
        super().__init__(dtype, shape, key, sources)
        self._function = function
        self.band_bytes = self.size * dtype.numpy.itemsize + BLOCK_BYTES

    def _rows(self, start: int, stop: int) -> Array:
        whole = self._function(*(source.array() for source in self._sources))
        return np.atleast_1d(whole)[start:stop]


class _Layer(Recipe):
    def __init__(self, stack: Weight, index: int) -> None:
        super().__init__(stack.dtype, (prod(stack.shape[-2:]),), ("layer", index), [stack])
        self.shape, self._start = stack.shape[-2:], index * self.size
        self.cost, self.band_bytes = stack.cost, stack.band_bytes  # it computes nothing itself

    def _rows(self, start: int, stop: int) -> Array:
        return self._sources[0].elements(self._start + start, self._start + stop)


def layer_of(stack: Weight, index: int) -> Weight:
    """One matrix of a stack, counted through all the leading axes."""
    return _Layer(stack, index) if prod(stack.shape[:-2]) > 1 else stack.reshaped(stack.shape[-2:])


def as_f32(weight: Weight) -> Weight:
    if weight.dtype is DType.f32:
        return weight
    if not weight.size:
        return ArrayWeight(np.zeros(weight.shape, np.float32))
    flat = weight.reshaped((weight.size,))  # a row of a stack may be far larger than a block
    return Mapped(DType.f32, lambda x: x.astype(np.float32), "f32", flat).reshaped(weight.shape)


def _rows_of(weight: Weight, start: int, stop: int) -> Array:
    row = weight.size // weight.shape[0]
    return weight.elements(start * row, stop * row).reshape(stop - start, *weight.shape[1:])
