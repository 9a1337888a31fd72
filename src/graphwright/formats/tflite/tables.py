"""Reading flatbuffer tables by the schema, with every offset and length checked."""

from __future__ import annotations

import struct
from functools import cache
from mmap import mmap
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import number_types as numbers
from flatbuffers.table import Table as RawTable

from graphwright.errors import InvalidModel
from graphwright.formats.tflite.enums import ENUMS
from graphwright.formats.tflite.schema import TABLES

_SCALARS = {
    "bool": numbers.BoolFlags,
    "i8": numbers.Int8Flags,
    "u8": numbers.Uint8Flags,
    "u16": numbers.Uint16Flags,
    "i32": numbers.Int32Flags,
    "u32": numbers.Uint32Flags,
    "i64": numbers.Int64Flags,
    "u64": numbers.Uint64Flags,
    "f32": numbers.Float32Flags,
}
_FAULTS = struct.error, TypeError, ValueError  # the library's errors for a bad offset
_REREADS = 8  # tables may share a vector, which lets a small file describe a huge model


class Field(NamedTuple):
    slot: int
    kind: str
    default: int


class Span(NamedTuple):
    """A range of the file's bytes."""

    start: int
    size: int


def corrupt(cause: str) -> InvalidModel:
    return InvalidModel(f"it is truncated or corrupt: {cause}", "Download or export it again.")


def member(enum: str, value: int) -> str:
    """An enum's member by name. One from a later schema is named by its number."""
    members = ENUMS[enum]
    return members[value] if 0 <= value < len(members) else f"{enum}{value}"


@cache
def fields_of(table: str) -> dict[str, Field]:
    fields = {}
    for slot, text in enumerate(TABLES.get(table, "").split()):
        if text != "-":
            name, kind, *default = text.replace("=", ":").split(":")
            fields[name] = Field(slot, kind, int(default[0]) if default else 0)
    return fields


class Flatbuffer:
    """A file's bytes, and how many more of them may be decoded."""

    def __init__(self, data: bytes | mmap) -> None:
        self.data, self._allowance = data, _REREADS * len(data) + (1 << 20)

    def root(self, kind: str) -> Table:
        return Table(self, kind, int.from_bytes(self.data[:4], "little"))

    def span(self, start: int, size: int) -> Span:
        if start + size > len(self.data):
            raise corrupt(f"it has {len(self.data)} bytes, but needs {start + size}")
        return Span(start, size)

    def read(self, span: Span) -> bytes:
        self._allowance -= span.size
        if self._allowance < 0:
            raise corrupt("its tables repeat the same bytes too often")
        return self.data[span.start : span.start + span.size]


class Table:
    """A table, indexed by field name. Vectors of numbers are arrays, and enums are names."""

    def __init__(self, file: Flatbuffer, kind: str, position: int) -> None:
        self.file, self.kind, self._fields = file, kind, fields_of(kind)
        try:
            self._raw = raw = RawTable(file.data, position)
            vtable = position - raw.Get(numbers.SOffsetTFlags, position)
            count = max(raw.Get(numbers.VOffsetTFlags, vtable) // 2 - 2, 0)
        except _FAULTS:
            raise corrupt(f"a table of the type {kind} lies outside it") from None
        if count > 64:
            raise corrupt(f"a table of the type {kind} has {count} fields")
        self._offsets: tuple[int, ...] = ()
        if count:
            file.span(vtable + 4, 2 * count)
            self._offsets = struct.unpack_from(f"<{count}H", file.data, vtable + 4)

    def __getitem__(self, name: str) -> Any:
        slot, kind, default = self._fields[name]
        offset = self._offset(slot)
        if kind in _SCALARS:
            return self._scalar(kind, offset) if offset else default
        if kind in ENUMS:
            width = "i32" if kind == "ReduceWindowFunction" else "i8"
            return member(kind, self._scalar(width, offset) if offset else default)
        if kind == "string":
            return self.file.read(self.span(name)).decode(errors="replace")
        if kind[0] != "[":
            return self.child(name, kind)
        if (item := kind[1:-1]) in _SCALARS:
            dtype = numbers.to_numpy_type(_SCALARS[item])
            return np.frombuffer(self.file.read(self.span(name, dtype.itemsize)), dtype)
        span = self.span(name, 4)
        jumps = np.frombuffer(self.file.read(span), "<u4").tolist()
        return [Table(self.file, item, span.start + 4 * i + jump) for i, jump in enumerate(jumps)]

    def span(self, name: str, width: int = 1) -> Span:
        """Where a vector's elements lie. They are not read."""
        if not (offset := self._offset(self._fields[name].slot)):
            return Span(0, 0)
        try:
            return self.file.span(self._raw.Vector(offset), self._raw.VectorLen(offset) * width)
        except _FAULTS:
            raise corrupt(f"the {name} of a {self.kind} lies outside it") from None

    def child(self, name: str, kind: str) -> Table | None:
        if not (offset := self._offset(self._fields[name].slot)):
            return None
        return Table(self.file, kind, self._raw.Pos + offset + self._scalar("u32", offset))

    def union(self, name: str, union: str) -> Table | None:
        number = self[f"{name}_type"]
        return self.child(name, member(union, number)) if number else None

    def changed(self) -> dict[str, Any]:
        """The fields that differ from their defaults. A later schema's have no name or value."""
        values: dict[str, Any] = {}
        for name, (slot, kind, default) in self._fields.items():
            if self._offset(slot):
                value = self[name]
                if isinstance(value, np.ndarray):
                    value = tuple(value.tolist())
                if value not in (default, (), member(kind, default) if kind in ENUMS else ""):
                    values[name] = value
        known = max((field.slot + 1 for field in self._fields.values()), default=0)
        later = (slot for slot in range(known, len(self._offsets)) if self._offsets[slot])
        return values | {f"field {slot} of {self.kind}": None for slot in later}

    def _offset(self, slot: int) -> int:
        return self._offsets[slot] if slot < len(self._offsets) else 0

    def _scalar(self, kind: str, offset: int) -> Any:
        try:
            return self._raw.Get(_SCALARS[kind], self._raw.Pos + offset)
        except _FAULTS:
            raise corrupt(f"a field of a {self.kind} lies outside it") from None
