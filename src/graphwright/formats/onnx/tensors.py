"""Decoding TensorProtos into weights, and TypeProtos into input specs."""

from __future__ import annotations

from math import prod
from pathlib import Path, PureWindowsPath

import numpy as np

from graphwright.errors import GraphwrightError, InvalidModel, Unsupported
from graphwright.formats.importing.request import DimSpec, DynamicDim, InputSpec
from graphwright.formats.io.protobuf import Message
from graphwright.formats.io.weight_paths import resolve_weight_path
from graphwright.formats.onnx.schema import DTYPES
from graphwright.formats.onnx.traversal import model_tensors
from graphwright.graph import Array, DType, Weight
from graphwright.graph.source_files import SourceFiles, WeightFile
from graphwright.graph.weights import ArrayWeight, FileWeight, unpack

_EXTERNAL = 1
_TINY = 32  # bytes; such constants are cached, as exporters repeat them thousands of times
_ANONYMOUS = {"", "?", "*", "-", "-1", "none", "null", "unk", "unknown"}
_DENSE_LIMIT = 1 << 30  # bytes that a sparse tensor may take once it is dense


def dtype_of(code: int) -> DType:
    if code not in DTYPES:
        raise Unsupported(f"the element type {code} is newer than this version of graphwright")
    return DTYPES[code]


def spec_of(name: str, type_: Message) -> InputSpec:
    """The element type and shape that a TypeProto declares."""
    for field, dtype in (("sequence_type", DType.list), ("optional_type", DType.optional)):
        if type_.HasField(field):
            length = DynamicDim(high=1 if dtype is DType.optional else None)
            item = spec_of(name, getattr(type_, field).elem_type)
            return InputSpec(name, dtype, (length,), item=item)
    if not type_.HasField("tensor_type"):
        return InputSpec(name, DType.opaque if type_.ByteSize() else None)
    tensor = type_.tensor_type
    shape = tuple(map(_dim_of, tensor.shape.dim)) if tensor.HasField("shape") else None
    return InputSpec(name, dtype_of(tensor.elem_type), shape)


def _dim_of(dim: Message) -> DimSpec:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return int(dim.dim_value)
    return DynamicDim(None if dim.dim_param.strip().lower() in _ANONYMOUS else dim.dim_param)


class TensorDecoder:
    """Decodes a model's TensorProtos into weights. `file` is None for a model given as bytes."""

    def __init__(self, model: Message, file: WeightFile | None, files: SourceFiles) -> None:
        self._file, self._files = file, files
        self._external: dict[str, WeightFile] = {}
        self._tiny: dict[tuple[int, tuple[int, ...], bytes], Weight] = {}
        if file:
            external = (t for t in model_tensors(model) if t.data_location == _EXTERNAL)
            for location in {_place(tensor).get("location", "") for tensor in external}:
                files.add(file.path.parent.joinpath(*PureWindowsPath(location).parts))

    def weight(self, tensor: Message) -> Weight:
        key = tensor.data_type, tuple(tensor.dims), tensor.raw_data
        try:
            if not 0 < len(key[2]) <= _TINY:
                return self._weight(tensor, dtype_of(key[0]), key[1])
            if key not in self._tiny:
                self._tiny[key] = self._weight(tensor, dtype_of(key[0]), key[1])
            return self._tiny[key]
        except GraphwrightError as error:
            raise error.within(f"tensor {tensor.name!r}") from error.__cause__

    def densified(self, sparse: Message) -> Weight:
        values, indices = self.weight(sparse.values).array(), self.weight(sparse.indices).array()
        if prod(sparse.dims) * values.itemsize > _DENSE_LIMIT:
            raise Unsupported(f"a sparse tensor would take over {_DENSE_LIMIT} bytes when dense")
        shape = tuple(sparse.dims)
        if min(shape, default=0) < 0 or values.ndim != 1 or indices.shape[:1] != values.shape:
            raise InvalidModel("a sparse tensor needs a shape, and one index for each value")
        if indices.ndim > 1:
            indices = np.asarray(np.ravel_multi_index(tuple(indices.T), shape))
        if indices.dtype.kind != "i" or ((indices < 0) | (indices >= prod(shape))).any():
            raise InvalidModel(f"an index of a sparse tensor is not within {list(shape)}")
        return _Sparse(shape, indices, values)

    def _weight(self, tensor: Message, dtype: DType, shape: tuple[int, ...]) -> Weight:
        if min(shape, default=0) < 0 or dtype is DType.dynamic:
            raise InvalidModel(f"{dtype}{list(shape)} is not the type of a constant")
        count = prod(shape)
        if dtype is DType.string:
            if len(tensor.string_data) != count:
                raise InvalidModel(f"it has {len(tensor.string_data)} strings, but needs {count}")
            texts = [text.decode(errors="surrogateescape") for text in tensor.string_data]
            return ArrayWeight(np.array(texts, object).reshape(shape))

        def expect(length: int) -> None:
            needed = (count * dtype.bits + 7) // 8
            if length != needed:
                raise InvalidModel(
                    f"it has {length} bytes, but {dtype}{list(shape)} takes {needed}"
                )

        if tensor.data_location == _EXTERNAL:
            place = _place(tensor)
            file = self._external_file(place.get("location", ""))
            if "length" in place:
                expect(int(place["length"]))
            return FileWeight(dtype, shape, file, int(place.get("offset", 0)))
        if tensor.span:
            if self._file is None or len(tensor.span) != 3:
                raise InvalidModel("its data is stored in several pieces")
            _, offset, length = tensor.span
            expect(length)
            return FileWeight(dtype, shape, self._file, offset)
        raw = tensor.raw_data
        data = np.frombuffer(raw, np.uint8) if raw else _typed_data(tensor, dtype)
        if not raw and dtype.bits == 6 and data.size == count:  # one 6-bit value per entry
            return ArrayWeight(data.view(dtype.numpy).reshape(shape))
        expect(data.size)
        return ArrayWeight(unpack(data, dtype, count).reshape(shape))

    def _external_file(self, location: str) -> WeightFile:
        if location not in self._external:
            if self._file is None:
                raise Unsupported(
                    f"its data is in the file {location!r}", "Load the model from its path."
                )
            path = _confined(self._file.path, location)
            try:
                self._external[location] = self._files.open(path)
            except OSError as error:
                raise InvalidModel(
                    f"cannot read its data from {location!r}: {error.strerror}",
                    "Keep the weights in the model's folder, under the name that they were given.",
                ) from error
        return self._external[location]


class _Sparse(Weight):
    """A sparse weight, densified chunk by chunk, since a tiny file can declare a huge shape."""

    def __init__(self, shape: tuple[int, ...], indices: Array, values: Array) -> None:
        super().__init__(DType.of(values.dtype), shape)
        order = np.argsort(indices, kind="stable")
        self._indices, self._values = indices[order], values[order]

    def elements(self, start: int, stop: int) -> Array:
        run = np.full(stop - start, "" if self.dtype is DType.string else 0, self._values.dtype)
        listed = slice(*np.searchsorted(self._indices, (start, stop)))
        run[self._indices[listed] - start] = self._values[listed]
        return run


def _typed_data(tensor: Message, dtype: DType) -> Array:
    """The bytes of a tensor that is stored as a list of numbers."""
    if dtype in (DType.f32, DType.c64):
        numbers = np.array(tensor.float_data, np.float32)
    elif dtype in (DType.f64, DType.c128):
        numbers = np.array(tensor.double_data, np.float64)
    elif dtype is DType.i64:
        numbers = np.array(tensor.int64_data, np.int64)
    elif dtype in (DType.u32, DType.u64):
        numbers = np.array(tensor.uint64_data, np.uint64).astype(dtype.numpy)
    else:
        numbers = np.array(tensor.int32_data, np.int32).astype(f"u{max(1, dtype.bits // 8)}")
    return numbers.view(np.uint8)


def _place(tensor: Message) -> dict[str, str]:
    """The location, offset and length of a tensor's external data."""
    return {entry.key: entry.value for entry in tensor.external_data}


def _confined(model: Path, location: str) -> Path:
    """Resolve an external data location, which must be inside the model's folder."""
    written = PureWindowsPath(location)  # accepts both / and \ as separators
    if not location or "\0" in location or written.anchor:
        raise InvalidModel(f"the weight location {location!r} is not a relative path")
    return resolve_weight_path(model, *written.parts)
