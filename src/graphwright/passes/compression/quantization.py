"""A matrix in few bits, as three lazy weights: its levels, its scales and its zero points."""

from __future__ import annotations

from collections import deque
from collections.abc import Container, Hashable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from graphwright.graph import Array, DType, Weight
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import pack
from graphwright.passes.compression.blocks import map_blocks, read_rows
from graphwright.passes.compression.matrices import Matrix
from graphwright.passes.compression.search import fit_groups
from graphwright.passes.compression.survey import Survey

F16_PEAK = 2.0**15  # a larger value could round up past what f16 holds
_F16_LEAST_SCALE = 2.0**-16  # f16 has 8 bits left for it
_SMALL_GRID = 1024  # groups


class Parts(NamedTuple):
    """The matrix is about `(levels - zeros) * scales`, with a scale and a zero for each group."""

    levels: Weight
    scales: Weight
    zeros: Weight


class _Grid(NamedTuple):
    """Each has the shape [layers, channels, groups]."""

    scales: Array
    zeros: Array


class Grids:
    """The latest result of the search, since a writer stores a matrix's parts one after another.

    Those of `tables` are kept, as a tied head comes much later. So are small ones, which inference
    reads long before a writer does.
    """

    def __init__(self, tables: Container[Matrix] = ()) -> None:
        self._tables = tables
        self._large = deque[tuple["Quantization", _Grid]](maxlen=1)
        self._kept: dict[Quantization, _Grid] = {}

    def of(self, owner: Quantization) -> _Grid:
        grid = self._kept.get(owner) or dict(self._large).get(owner)
        if grid is None:
            self._large.clear()
            grid = owner.search()
            if grid.zeros.size <= _SMALL_GRID or owner.matrix in self._tables:
                self._kept[owner] = grid
            else:
                self._large.append((owner, grid))
        return grid


class Quantization:
    """4 bits with a scale and a zero point for each `group` of a channel, or with None, 8 bits.

    `importance` has the shape [layers, depth], and weighs the errors at each position of a channel.
    """

    def __init__(
        self,
        matrix: Matrix,
        survey: Survey,
        group: int | None,
        importance: Array | None,
        grids: Grids,
    ) -> None:
        self.matrix, self.dtype = matrix, DType.u4 if group else DType.u8
        self.group, self._top = group or matrix.depth, self.dtype.limits[1]
        self.groups = matrix.depth // self.group
        fits_f16 = survey.peak <= F16_PEAK and survey.faintest / self._top >= _F16_LEAST_SCALE
        self.scale_type = DType.f16 if fits_f16 else DType.f32
        self._survey, self._importance, self._grids = survey, importance, grids

    def __str__(self) -> str:
        return f"int4 (groups of {self.group})" if self.dtype is DType.u4 else "int8"

    def in_8_bits(self) -> Quantization:
        return Quantization(self.matrix, self._survey, None, self._importance, self._grids)

    @property
    def grid(self) -> _Grid:
        return self._grids.of(self)

    def parts(self, *, by_rows: bool) -> Parts:
        """With `by_rows`, the last two axes are a channel and its elements, or its groups."""

        def shape(length: int) -> tuple[int, ...]:
            last = self.matrix.channels, length
            return *self.matrix.weight.shape[:-2], *(last if by_rows else last[::-1])

        return Parts(
            _Levels(self, by_rows, self.dtype, shape(self.matrix.depth)),
            _GridPart(self, by_rows, self.scale_type, shape(self.groups)),
            _GridPart(self, by_rows, self.dtype, shape(self.groups)),
        )

    def search(self) -> _Grid:
        matrix, group, importance = self.matrix, self.group, self._importance
        if importance is None:
            importance = np.broadcast_to(np.float32(1), (matrix.layers, matrix.depth))
        shape = matrix.layers, matrix.channels, self.groups
        grid = _Grid(np.empty(shape, self.scale_type.numpy), np.empty(shape, np.uint8))
        limits = np.finfo(self.scale_type.numpy)
        least = limits.smallest_subnormal if limits.bits == 16 else limits.smallest_normal

        def fit(groups: Array, weights: Array) -> tuple[Array, Array]:
            scales, zeros = fit_groups(groups, weights, self._top)
            return np.maximum(scales, least), zeros

        def fit_channels(first: int, block: Array) -> None:
            layer, start = divmod(first, matrix.channels)
            weights = np.broadcast_to(importance[layer], block.shape)
            fitted = fit(block.reshape(-1, group), weights.reshape(-1, group))
            for whole, part in zip(grid, fitted, strict=True):
                whole[layer, start : start + len(block)] = part.reshape(len(block), -1)

        def fit_across_channels(first: int, block: Array) -> None:
            layer, start = divmod(first, matrix.depth)
            weights = importance[layer, start : start + len(block), None]
            stacks = (x.reshape(-1, group, x.shape[1]) for x in np.broadcast_arrays(block, weights))
            fitted = fit(*(x.swapaxes(0, 1).reshape(group, -1).T for x in stacks))
            columns = slice(start // group, (start + len(block)) // group)
            for whole, part in zip(grid, fitted, strict=True):
                whole[layer, :, columns] = part.reshape(-1, matrix.channels).T

        if matrix.by_rows or self.groups == 1:
            deque(map_blocks(fit_channels, matrix.weight, transposed=not matrix.by_rows), 0)
        else:
            deque(map_blocks(fit_across_channels, matrix.weight, rows=group), 0)
        return grid

    def rounded(self, grid: _Grid, first: int, block: Array, *, by_rows: bool) -> Array:
        """The levels of some rows of one layer, as a flat u8 array."""
        if by_rows:
            rows = slice(first, first + len(block))
            scales, zeros = (x.reshape(-1, self.groups, 1)[rows].astype(np.float32) for x in grid)
            block = block.reshape(len(block), self.groups, self.group)
        else:
            layer, start = divmod(first, self.matrix.depth)
            groups = np.arange(start, start + len(block)) // self.group
            span, groups = slice(groups[0], groups[-1] + 1), groups - groups[0]
            scales, zeros = (x[layer, :, span].T.astype(np.float32, "C")[groups] for x in grid)
        steps = block / scales
        np.rint(steps, out=steps)
        steps += zeros
        levels: Array = steps.clip(0, self._top, out=steps).astype(np.uint8)
        return levels.ravel()


class _Part(Weight):
    """It equals another only if both come from one search, so comparing them computes nothing."""

    def __init__(
        self, owner: Quantization, by_rows: bool, dtype: DType, shape: tuple[int, ...]
    ) -> None:
        super().__init__(dtype, shape)
        self._owner, self._by_rows = owner, by_rows
        self.cost, self.work = 1 + owner.matrix.weight.cost, owner.matrix.weight.work

    def reshaped(self, shape: tuple[int, ...]) -> Weight:
        twin = copy(self)
        twin.shape = shape
        return twin

    def files(self) -> set[WeightFile]:
        return self._owner.matrix.weight.files()

    def _sample(self) -> Hashable:
        return type(self), self._owner, self._by_rows, self.dtype, self.shape

    def __hash__(self) -> int:
        return hash(self._sample())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Part) and self._sample() == other._sample()


class _GridPart(_Part):
    """The scales if its type is a float, and otherwise the zero points."""

    def elements(self, start: int, stop: int) -> Array:
        return self._flat()[start:stop].view(self.dtype.numpy)

    def blocks(self) -> Iterator[memoryview]:
        yield pack(self._flat(), self.dtype).data

    def _flat(self) -> Array:
        grid = self._owner.grid
        values = grid.scales if self.dtype.is_float else grid.zeros
        return (values if self._by_rows else values.swapaxes(1, 2)).ravel()


class _Levels(_Part):
    def elements(self, start: int, stop: int) -> Array:
        matrix, grid = self._owner.matrix, self._owner.grid
        width = matrix.depth if self._by_rows else matrix.channels
        rows = range(start // width, -(-stop // width))
        blocks = read_rows(matrix.weight, rows, transposed=self._is_transposed)
        levels = [self._owner.rounded(grid, *block, by_rows=self._by_rows) for block in blocks]
        return np.concatenate(levels)[start % width :][: stop - start].view(self.dtype.numpy)

    def blocks(self) -> Iterator[memoryview]:
        owner, grid = self._owner, self._owner.grid

        def packed(first: int, block: Array) -> memoryview:
            return pack(owner.rounded(grid, first, block, by_rows=self._by_rows), self.dtype).data

        # Pairs of rows fill whole bytes.
        return map_blocks(packed, owner.matrix.weight, transposed=self._is_transposed, rows=2)

    @property
    def _is_transposed(self) -> bool:
        return self._by_rows != self._owner.matrix.by_rows
