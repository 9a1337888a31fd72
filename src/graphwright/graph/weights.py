"""Weights: immutable values that are read or computed only when their bytes are needed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.graph.dtypes import DType
from graphwright.graph.source_files import WeightFile

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

BLOCK_BYTES = 1 << 21
_SAMPLE = 32  # elements per hashed sample; a multiple of 8, so packed types are byte-aligned


class Weight(ABC):
    """The value of a constant. Weights are equal if their type, shape and bits are."""

    cost = 0  # the number of recipes evaluated to read an element
    band_bytes = BLOCK_BYTES  # it is cheapest to read this much at a time

    def __init__(self, dtype: DType, shape: tuple[int, ...]) -> None:
        self.dtype, self.shape = dtype, shape
        self.size = prod(shape)
        self.work: float = self.size  # the element operations that reading all of it takes

    @property
    def nbytes(self) -> int:
        """The serialised size in bytes. Types under 8 bits are packed."""
        return (self.size * self.dtype.bits + 7) // 8

    @abstractmethod
    def elements(self, start: int, stop: int) -> Array:
        """The flattened elements from `start` to `stop`. The caller must not modify them."""

    def array(self) -> Array:
        return self.elements(0, self.size).reshape(self.shape)

    def chunks(self) -> Iterator[Array]:
        """All elements, a few MiB at a time."""
        step = BLOCK_BYTES // self.dtype.numpy.itemsize
        for start in range(0, self.size, step):
            yield self.elements(start, min(start + step, self.size))

    def blocks(self) -> Iterator[memoryview]:
        """The serialised bytes, a few MiB at a time. Not for strings, which are format-specific."""
        for chunk in self.chunks():
            yield pack(chunk, self.dtype).data

    def reshaped(self, shape: tuple[int, ...]) -> Weight:
        return self if shape == self.shape else _Reshaped(self, shape)

    def files(self) -> set[WeightFile]:
        """The files that its elements are read from."""
        return set()

    def _sample(self) -> object:
        if self.size <= _SAMPLE:
            return _bits(self.elements(0, self.size))
        middle = self.size // 16 * 8
        runs = ((start, min(start + _SAMPLE, self.size)) for start in {0, middle})
        return tuple(_bits(self.elements(*run)) for run in runs)

    def _is_stored_with(self, other: Weight) -> bool:
        """Do both start at one place in a file? Then they are compared without reading them."""
        return False

    @cached_property
    def _hash(self) -> int:
        return hash((self.dtype, self.shape, self._sample()))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Weight) or (self.dtype, self.shape) != (other.dtype, other.shape):
            return False
        if self._is_stored_with(other):
            return True
        if self.size <= _SAMPLE:
            return self._sample() == other._sample()
        pairs = zip(self.chunks(), other.chunks(), strict=True)
        return hash(self) == hash(other) and all(_bits(a) == _bits(b) for a, b in pairs)

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


class ArrayWeight(Weight):
    """A weight in memory. The array must not be modified afterwards."""

    def __init__(self, array: Array) -> None:
        super().__init__(DType.of(array.dtype), array.shape)
        self._flat = array.astype(object).ravel() if array.dtype.kind == "U" else array.ravel()
        self._flat.flags.writeable = False

    def elements(self, start: int, stop: int) -> Array:
        return self._flat[start:stop]

    def reshaped(self, shape: tuple[int, ...]) -> Weight:
        return ArrayWeight(self._flat.reshape(shape))


class FileWeight(Weight):
    """A weight stored in a byte range of a file, and read on demand."""

    def __init__(self, dtype: DType, shape: tuple[int, ...], file: WeightFile, offset: int) -> None:
        super().__init__(dtype, shape)
        self.file, self.offset = file, offset
        if offset < 0 or offset + self.nbytes > file.size:
            raise InvalidModel(
                f"{file.path.name!r} has {file.size} bytes, "
                f"but a weight lies at bytes {offset} to {offset + self.nbytes}",
                "The file may be truncated, or belong to another model.",
            )

    def elements(self, start: int, stop: int) -> Array:
        bits = self.dtype.bits
        first = start - start % 8 if bits < 8 else start
        length = ((stop - first) * bits + 7) // 8
        data = self.file.read(self.offset + first * bits // 8, length)
        return unpack(data, self.dtype, stop - first)[start - first :]

    def blocks(self) -> Iterator[memoryview]:
        for start in range(0, self.nbytes, BLOCK_BYTES):
            yield self.file.read(self.offset + start, min(BLOCK_BYTES, self.nbytes - start)).data

    def reshaped(self, shape: tuple[int, ...]) -> Weight:
        return FileWeight(self.dtype, shape, self.file, self.offset)

    def files(self) -> set[WeightFile]:
        return {self.file}

    def _is_stored_with(self, other: Weight) -> bool:
        place = (other.file, other.offset) if isinstance(other, FileWeight) else None
        return place == (self.file, self.offset)


class _Reshaped(Weight):
    def __init__(self, source: Weight, shape: tuple[int, ...]) -> None:
        super().__init__(source.dtype, shape)
        self._source = source
        self.cost, self.work, self.band_bytes = source.cost, source.work, source.band_bytes

    def elements(self, start: int, stop: int) -> Array:
        return self._source.elements(start, stop)

    def chunks(self) -> Iterator[Array]:
        return self._source.chunks()

    def reshaped(self, shape: tuple[int, ...]) -> Weight:
        return self._source.reshaped(shape)

    def files(self) -> set[WeightFile]:
        return self._source.files()

    def _sample(self) -> object:
        return self._source._sample()


def pack(flat: Array, dtype: DType) -> Array:
    """Serialise elements to bytes. Types under 8 bits are packed, lowest bits first."""
    data = np.ascontiguousarray(flat).view(np.uint8)
    if dtype.bits >= 8:
        return data
    if dtype.bits == 4:
        even = np.append(data, np.uint8(0)) if data.size % 2 else data
        pairs: Array = even.view("<u2") & 0x0F0F
        pairs |= pairs >> 4
        return pairs.astype(np.uint8)
    bits = np.unpackbits(data[:, None], axis=1, count=dtype.bits, bitorder="little")
    return np.packbits(bits, bitorder="little")


def unpack(data: Array, dtype: DType, count: int) -> Array:
    if dtype.bits == 4:
        pairs = data.astype("<u2")
        pairs |= pairs << 4
        pairs &= 0x0F0F
        data = pairs.view(np.uint8)[:count]
    elif dtype.bits < 8:
        bits = np.unpackbits(data, count=count * dtype.bits, bitorder="little")
        data = np.packbits(bits.reshape(count, dtype.bits), axis=1, bitorder="little").ravel()
    return data.view(dtype.numpy)


def _bits(flat: Array) -> object:
    return tuple(flat.tolist()) if flat.dtype.kind == "O" else flat.tobytes()
