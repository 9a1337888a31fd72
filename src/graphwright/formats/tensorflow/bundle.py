"""Reading checkpoints (tensor bundles): an index in LevelDB table format, and data shards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from io import BytesIO
from math import prod
from pathlib import Path

import google_crc32c
import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.io.protobuf import Message
from graphwright.formats.tensorflow.schema import SCHEMA
from graphwright.formats.tensorflow.tensors import dtype_of, shape_of, text_of
from graphwright.graph import Array, DType, Weight
from graphwright.graph.inference import RANK_LIMIT
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import ArrayWeight, FileWeight

Extents = Sequence[tuple[int, int]]  # (start, length) per axis; (0, -1) is the whole axis

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_CORRUPT_HINT = "Download or save the checkpoint again."


class Bundle:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self._files: dict[int, WeightFile] = {}
        index = f"{prefix.name}.index"
        try:
            self._entries = dict(_table(prefix.with_name(index).read_bytes()))
            self._header = SCHEMA.parse("BundleHeaderProto", self._entries.pop(b""))
        except (IndexError, KeyError, OverflowError, ValueError) as error:
            raise InvalidModel(f"{index!r} is truncated or corrupt", _CORRUPT_HINT) from error
        if self._header.endianness:
            raise Unsupported("the checkpoint was written on a big-endian machine")

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._entries

    def weight(self, name: str, part: Extents = ()) -> Weight:
        """A checkpoint tensor, or the slice `part` of it for a partitioned variable."""
        if part and (key := _part_key(name, part)) in self._entries:
            return self._stored(name, self._entry(key))
        entry = self._entry(_key(name))
        whole = self._assembled(name, entry) if entry.slices else self._stored(name, entry)
        return ArrayWeight(whole.array()[_slices(name, part, whole.shape)]) if part else whole

    def _entry(self, key: bytes) -> Message:
        if key not in self._entries:
            raise InvalidModel(f"the checkpoint lacks {text_of(key)!r}", _CORRUPT_HINT)
        return SCHEMA.parse("BundleEntryProto", self._entries[key])

    def _assembled(self, name: str, entry: Message) -> Weight:
        parts = [
            tuple((a.start, a.length if a.HasField("length") else -1) for a in part.extent)
            for part in entry.slices
        ]
        shape = _shape(name, entry)
        places = [_slices(name, part, shape) for part in parts]
        weights = [self._stored(name, self._entry(_part_key(name, part))) for part in parts]
        if sum(weight.size for weight in weights) != prod(shape) or len(set(parts)) < len(parts):
            raise InvalidModel(f"the checkpoint has only some slices of {name!r}")
        whole = np.zeros(shape, weights[0].dtype.numpy)
        for place, weight in zip(places, weights, strict=True):
            if (np.shape(whole[place]), whole.dtype) != (weight.shape, weight.dtype.numpy):
                raise InvalidModel(f"a part of {name!r} does not fit its place", _CORRUPT_HINT)
            whole[place] = weight.array()
        return ArrayWeight(whole)

    def _stored(self, name: str, entry: Message) -> Weight:
        dtype, shape = dtype_of(entry.dtype), _shape(name, entry)
        if dtype is DType.opaque:
            raise Unsupported(f"the variable {name!r} is not a tensor")
        file = self._file(entry.shard_id)
        if dtype is DType.string:
            data = FileWeight(DType.u8, (max(entry.size, 0),), file, entry.offset).array().tobytes()
            return ArrayWeight(_strings(name, data, shape, entry.crc32c))
        span = FileWeight(dtype, shape, file, entry.offset)
        if span.nbytes != entry.size:
            raise InvalidModel(
                f"{name!r} has {entry.size} bytes, not {span.nbytes} as {span} needs", _CORRUPT_HINT
            )
        return _ChecksummedWeight(name, span, entry.crc32c)

    def _file(self, shard: int) -> WeightFile:
        if shard not in self._files:
            name = f"{self.prefix.name}.data-{shard:05}-of-{self._header.num_shards:05}"
            try:
                self._files[shard] = WeightFile(self.prefix.with_name(name))
            except OSError as error:
                cause = f"cannot read the variables from {name!r}: {error.strerror}"
                raise InvalidModel(cause, _CORRUPT_HINT) from error
        return self._files[shard]


class _ChecksummedWeight(Weight):
    """A file span with a CRC check. Not a FileWeight, since writers may copy those unchecked."""

    def __init__(self, name: str, span: FileWeight, checksum: int) -> None:
        super().__init__(span.dtype, span.shape)
        self._name, self._span, self._checksum = name, span, checksum

    def blocks(self) -> Iterator[memoryview]:
        crc = 0
        for block in self._span.blocks():
            crc = google_crc32c.extend(crc, np.frombuffer(block.toreadonly(), np.uint8))
            yield block
        if _masked(crc) != self._checksum:
            raise _checksum_error(self._name)

    @cached_property
    def _verified_span(self) -> FileWeight:
        for _ in self.blocks():
            pass
        return self._span

    def elements(self, start: int, stop: int) -> Array:
        return self._verified_span.elements(start, stop)

    def _sample(self) -> object:
        return self._span._sample()


def _checksum_error(name: str) -> InvalidModel:
    return InvalidModel(f"the variable {name!r} is corrupt: its checksum is wrong", _CORRUPT_HINT)


def _masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _strings(name: str, data: bytes, shape: tuple[int, ...], checksum: int) -> Array:
    """Decode a string tensor: varint lengths, a 4-byte checksum, then the strings' bytes.

    The entry's CRC covers the lengths as u32 values, not as varints.
    """
    stream = BytesIO(data)
    try:
        lengths = [_varint(stream) for _ in range(prod(shape))]
        summed = np.array(lengths, "<u4").tobytes() + data[stream.tell() :]
    except (IndexError, OverflowError):
        raise _checksum_error(name) from None
    if _masked(google_crc32c.value(summed)) != checksum:
        raise _checksum_error(name)
    stream.read(4)
    return np.array([text_of(stream.read(length)) for length in lengths], object).reshape(shape)


def _table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    if not data.endswith(_MAGIC):
        raise ValueError("not a table")
    footer = BytesIO(data[-_FOOTER_BYTES:])
    _varint(footer), _varint(footer)  # skip the metaindex block's offset and size
    for _, place in _block(data, footer):
        yield from _block(data, BytesIO(place))


def _block(data: bytes, place: BytesIO) -> Iterator[tuple[bytes, bytes]]:
    start, length = _varint(place), _varint(place)
    end = start + length  # followed by a compression byte and a 4-byte CRC
    if _masked(google_crc32c.value(data[start : end + 1])) != _u32(data[end + 1 : end + 5]):
        raise ValueError("wrong checksum")
    if data[end]:
        raise Unsupported("the checkpoint's index is compressed")
    entries, key = BytesIO(data[start:end]), b""
    while entries.tell() < length - 4 * (1 + _u32(data[end - 4 : end])):
        shared, own, size = _varint(entries), _varint(entries), _varint(entries)
        key = key[:shared] + entries.read(own)
        yield key, entries.read(size)


def _u32(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _varint(stream: BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            break
    return value


def _key(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def _part_key(name: str, part: Extents) -> bytes:
    """The index key of a tensor slice: 0, the name, the rank and the extents, in OrderedCode."""
    numbers = (_ordered_code(number) for extent in part for number in extent)
    return b"".join([b"\0", _key(name), b"\0\1", bytes([1, len(part)]), *numbers])


def _ordered_code(number: int) -> bytes:
    """OrderedCode's signed integer: a prefix of one 1 bit per byte, inverted if negative."""
    size = max(number, ~number).bit_length() // 7 + 1
    prefix = (1 << size) - 1 << 7 * size
    return (number % (1 << 8 * size) ^ prefix).to_bytes(size, "big")


def _shape(name: str, entry: Message) -> tuple[int, ...]:
    shape = shape_of(entry.shape) or ()
    if len(shape) > RANK_LIMIT or -1 in shape or prod(filter(None, shape)) >> 56:
        raise InvalidModel(f"{name!r} cannot have the shape {list(shape)}", _CORRUPT_HINT)
    return shape


def _slices(name: str, part: Extents, shape: tuple[int, ...]) -> tuple[slice, ...]:
    if len(part) != len(shape) or any(
        not 0 <= start <= size - max(length, 0)
        for (start, length), size in zip(part, shape, strict=True)
    ):
        raise InvalidModel(f"a slice of {name!r} lies outside its shape, {list(shape)}")
    return tuple(slice(start, None if length < 0 else start + length) for start, length in part)
