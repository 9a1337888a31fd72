"""Decoding TensorProtos, element types and shapes."""

from __future__ import annotations

from math import prod
from typing import TypeAlias

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.io.protobuf import Message
from graphwright.formats.tensorflow.schema import DTYPES, REFERENCE, SCHEMA
from graphwright.graph import Array, DType, Weight
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import ArrayWeight, FileWeight

PartialShape: TypeAlias = tuple[int, ...] | None  # -1 is an unknown dim; None, an unknown rank

_CONTENT_FIELD = SCHEMA["TensorProto"].TENSOR_CONTENT_FIELD_NUMBER
_FILL_LIMIT = 1 << 31  # the most bytes that repeating a constant's last value may produce
_LISTS = {  # each type's TensorProto field and storage type; other types use `int_val`
    DType.f32: ("float_val", "f4"),
    DType.f64: ("double_val", "f8"),
    DType.c64: ("scomplex_val", "f4"),
    DType.c128: ("dcomplex_val", "f8"),
    DType.f16: ("half_val", "u2"),
    DType.bf16: ("half_val", "u2"),
    DType.i64: ("int64_val", "i8"),
    DType.u32: ("uint32_val", "u4"),
    DType.u64: ("uint64_val", "u8"),
    DType.boolean: ("bool_val", "?"),
}


def dtype_of(code: int) -> DType:
    if code % REFERENCE not in DTYPES:
        raise Unsupported(f"the element type {code} is not supported")
    return DTYPES[code % REFERENCE]


def shape_of(shape: Message) -> PartialShape:
    return None if shape.unknown_rank else tuple([max(dim.size, -1) for dim in shape.dim])


def text_of(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def weight_of(tensor: Message, file: WeightFile | None = None) -> Weight:
    """Decode a TensorProto. `file` holds its data if the parser left a large payload in place."""
    dtype, shape = dtype_of(tensor.dtype), shape_of(tensor.tensor_shape)
    if dtype is DType.opaque:
        raise Unsupported("a constant resource or variant is not supported")
    if shape is None or -1 in shape:
        raise InvalidModel("a constant's shape is not fully known")
    count = prod(shape)
    if tensor.span:
        if file is None or len(tensor.span) != 3 or dtype is DType.string:
            raise Unsupported("a constant's data uses an unsupported encoding")
        field, offset, length = tensor.span
        values: Weight = FileWeight(dtype, (length * 8 // dtype.bits,), file, offset)
        is_whole = field == _CONTENT_FIELD
    else:
        values, is_whole = ArrayWeight(_values(tensor, dtype)), bool(tensor.tensor_content)
    if values.size == count:
        return values.reshaped(shape)
    if is_whole or values.size > count:
        raise InvalidModel(f"it has {values.size} values, but {dtype}{list(shape)} takes {count}")
    if count * dtype.bits // 8 > _FILL_LIMIT:
        raise Unsupported(f"{dtype}{list(shape)} would take over {_FILL_LIMIT} bytes when filled")
    return _Filled(values, shape)


def _values(tensor: Message, dtype: DType) -> Array:
    if dtype is DType.string:
        if tensor.tensor_content:
            raise Unsupported("a constant's strings are in tensor_content, which is not supported")
        return np.array([text_of(text) for text in tensor.string_val], object)
    if content := tensor.tensor_content or tensor.float8_val:
        return np.frombuffer(content, dtype.numpy)
    field, stored = _LISTS.get(dtype, ("int_val", dtype.numpy))
    return np.array(getattr(tensor, field)[:]).astype(stored).view(dtype.numpy)


class _Filled(Weight):
    """A constant with fewer values than elements. The last value repeats, or zero if none."""

    def __init__(self, values: Weight, shape: tuple[int, ...]) -> None:
        super().__init__(values.dtype, shape)
        self._values = values

    def elements(self, start: int, stop: int) -> Array:
        listed = self._values.size
        zero = "" if self.dtype is DType.string else 0
        last = self._values.elements(listed - 1, listed) if listed else zero
        flat = np.full(stop - start, last, self.dtype.numpy)
        if start < listed:
            flat[: listed - start] = self._values.elements(start, min(stop, listed))
        return flat
