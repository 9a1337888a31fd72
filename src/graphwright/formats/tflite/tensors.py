"""What a file declares about a tensor: its type, shape, quantisation and value."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tflite.tables import Flatbuffer, Span, Table, corrupt, member
from graphwright.graph import DType, Weight
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import ArrayWeight, FileWeight, unpack
from graphwright.record import Record

_TYPES = {
    "FLOAT16": DType.f16,
    "FLOAT32": DType.f32,
    "FLOAT64": DType.f64,
    "BFLOAT16": DType.bf16,
    "FLOAT8_E4M3FN": DType.f8e4m3,
    "FLOAT8_E5M2": DType.f8e5m2,
    "COMPLEX64": DType.c64,
    "COMPLEX128": DType.c128,
    "BOOL": DType.boolean,
    "STRING": DType.string,
    **{f"INT{bits}": DType[f"i{bits}"] for bits in (2, 4, 8, 16, 32, 64)},
    **{f"UINT{bits}": DType[f"u{bits}"] for bits in (4, 8, 16, 32, 64)},
}
_RANK_LIMIT = 32
_EAGER_BYTES = 512  # inference reads small constants anyway


class Storage(NamedTuple):
    """Where the constants lie. `file` is None for a model in memory."""

    content: Flatbuffer
    file: WeightFile | None
    buffers: Sequence[Span]


class Levels(Record):
    """A quantisation: `value = scale * (integer - zero)`. See `Scaled` for the granularity."""

    scale: Weight
    zero: Weight | None
    axis: int = 1
    block_size: int = 0


class TensorInfo:
    def __init__(
        self, table: Table, index: int, storage: Storage, siblings: Sequence[TensorInfo]
    ) -> None:
        self._table, self._storage, self._siblings, self.index = table, storage, siblings, index
        self.name: str = table["name"] or f"tensor_{index}"
        self.type_name = member("TensorType", table["type"])
        self.dtype = _TYPES.get(self.type_name, DType.opaque)
        self.is_variable = bool(table["is_variable"])
        self.shape: tuple[int, ...] = tuple(table["shape"].tolist())
        if len(self.shape) > _RANK_LIMIT:
            raise Unsupported(f"{self.name!r} has more than {_RANK_LIMIT} axes")
        if (buffer := table["buffer"]) and buffer >= len(storage.buffers):
            raise corrupt(f"the buffer of {self.name!r} is missing")
        self._data = storage.buffers[buffer] if buffer else Span(0, 0)

    @property
    def dims(self) -> tuple[int | None, ...]:
        """The shape, with None for a dynamic dim."""
        signature = self._table["shape_signature"].tolist()
        sizes = signature if len(signature) == len(self.shape) else self.shape
        return tuple(size if size >= 0 else None for size in sizes)

    @property
    def has_value(self) -> bool:
        is_stored = self._data.size or self._table["external_buffer"] or self._table["sparsity"]
        return bool(is_stored) or 0 in self.shape

    @cached_property
    def weight(self) -> Weight:
        if self._table["external_buffer"]:
            raise Unsupported(f"the value of {self.name!r} is in an external buffer")
        if self.dtype in (DType.opaque, DType.string):
            raise Unsupported(f"a constant of the type {self.type_name} is not supported")
        if min(self.shape, default=0) < 0 or prod(filter(None, self.shape)) >> 48:
            raise InvalidModel(f"the constant {self.name!r} has the shape {list(self.shape)}")
        if not (sparsity := self._table["sparsity"]):
            return self._stored(self.shape)
        from graphwright.formats.tflite.sparsity import densified

        values = self._stored((self._data.size * 8 // self.dtype.bits,))
        return densified(values, self.name, self.shape, sparsity)

    def _stored(self, shape: tuple[int, ...]) -> Weight:
        (content, file, _), count = self._storage, prod(shape)
        size, start = (count * self.dtype.bits + 7) // 8, self._data.start
        if size > self._data.size:
            raise corrupt(f"{self.name!r} needs {size} bytes, but has {self._data.size}")
        if file and size > _EAGER_BYTES:
            return FileWeight(self.dtype, shape, file, start)
        # A slice of a mapping is a copy, so the weight outlives it.
        data = content.data[start : start + size] if file else memoryview(content.data)[start:]
        flat = unpack(np.frombuffer(data, np.uint8, size), self.dtype, count)
        return ArrayWeight(flat.reshape(shape))

    @cached_property
    def levels(self) -> Levels | None:
        """None for a tensor that is not quantised. Floats may record a range, which is unused."""
        table = self._table["quantization"]
        if table is None or not (self.dtype.is_integer or self.dtype.name.startswith("f8")):
            return None
        if details := table.union("details", "QuantizationDetails"):
            return self._blockwise(details)
        scale, zero = table["scale"], table["zero_point"]
        if not scale.any():
            return None
        low, high = self.dtype.limits
        is_valid = np.all(np.isfinite(scale) & (scale >= 0)) and zero.size in (0, 1, scale.size)
        if not is_valid or np.any((zero < low) | (zero > high)):
            raise InvalidModel(f"{self.name!r} has invalid scales or zero points")
        shape = () if scale.size == 1 else scale.shape
        zeros = np.resize(zero, shape).astype(self.dtype.numpy)
        # Old converters gave a bias the axis of its filter.
        axis = 1 if not shape else 0 if len(self.shape) == 1 else table["quantized_dimension"]
        is_plain = self.dtype.bits != 8 and not zero.any()  # onnxruntime's int8 kernels want one
        return Levels(
            ArrayWeight(scale.reshape(shape)), None if is_plain else ArrayWeight(zeros), axis
        )

    def _blockwise(self, details: Table) -> Levels:
        """The blocks run along the last axis. Scales and zero points are tensors of their own."""
        if details.kind != "BlockwiseQuantization":
            raise Unsupported(f"{self.name!r} has a {details.kind}, which is not supported")
        if details["block_shape"].size:
            raise Unsupported(f"{self.name!r} has blocks of several axes")
        size = details["block_size"]
        if size < 1 or not self.shape or self.shape[-1] % size:
            raise InvalidModel(f"{self.name!r} does not divide into blocks of {size}")
        shape = *self.shape[:-1], self.shape[-1] // size

        def parameter(index: int) -> Weight:
            if not 0 <= index < len(self._siblings):
                raise corrupt(f"the scales or zero points of {self.name!r} are missing")
            if (weight := self._siblings[index].weight).size != prod(shape):
                raise InvalidModel(
                    f"{self.name!r} has {prod(shape)} blocks, but not as many scales"
                )
            return weight.reshaped(shape)

        zero = None if details["zero_points"] < 0 else parameter(details["zero_points"])
        return Levels(parameter(details["scales"]), zero, len(shape) - 1, size)
