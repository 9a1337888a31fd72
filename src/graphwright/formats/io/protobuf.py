"""Protobuf without generated code, and without loading large tensors."""

from __future__ import annotations

from collections.abc import Mapping
from io import BytesIO, TextIOWrapper
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph.source_files import WeightFile

Message: TypeAlias = Any  # the classes are made at run time

SPAN_FIELD = 500_000
"""The number of the private `span` field: a skipped payload's field, offset and length."""

_LARGE = 1024  # a shorter field is left to the protobuf library
_DEPTH_LIMIT = 96  # the protobuf library stops at 100
_WINDOW = 1 << 15
_Field, _Features = descriptor_pb2.FieldDescriptorProto, descriptor_pb2.FeatureSet


class Schema:
    """Message classes in a private descriptor pool, so that they never clash with a framework's.

    A message is a list of fields, each `name = number type`. `type[]` repeats, `type[packed]` is
    packed too, and `type?` is a payload: bytes, or packed numbers, that may stay in the file. Only
    the text format needs `enums`: elsewhere an `int32` will do.
    """

    def __init__(
        self,
        package: str,
        messages: Mapping[str, str],
        enums: Mapping[str, Mapping[str, int]] = {},
    ) -> None:
        file = descriptor_pb2.FileDescriptorProto(name=package, package=package)
        # proto2 semantics, plus UTF-8 validation: proto2 returns bytes for an invalid string.
        file.syntax, file.edition = "editions", descriptor_pb2.EDITION_2023
        file.options.features.enum_type = _Features.CLOSED
        file.options.features.repeated_field_encoding = _Features.EXPANDED
        for name, members in enums.items():
            enum = file.enum_type.add(name=name)
            for member, code in members.items():
                enum.value.add(name=member, number=code)
        self._inner: dict[str, dict[int, str]] = {name: {} for name in messages}
        self._payloads: dict[str, set[int]] = {name: set() for name in messages}
        for name, text in messages.items():
            message = file.message_type.add(name=name)
            if "?" in text:
                text += f", span = {SPAN_FIELD} uint64[]"
            for declaration in text.split(","):
                field_name, _, number, kind = declaration.split()
                field = message.field.add(name=field_name, number=int(number))
                field.label = _Field.LABEL_REPEATED if "[" in kind else _Field.LABEL_OPTIONAL
                if "[packed]" in kind:
                    field.options.features.repeated_field_encoding = _Features.PACKED
                if kind.endswith("?"):
                    self._payloads[name].add(field.number)
                kind = kind.rstrip("?").partition("[")[0]
                if kind in messages:
                    field.type, field.type_name = _Field.TYPE_MESSAGE, f".{package}.{kind}"
                    self._inner[name][field.number] = kind
                elif kind in enums:
                    field.type, field.type_name = _Field.TYPE_ENUM, f".{package}.{kind}"
                else:
                    field.type = getattr(_Field, f"TYPE_{kind.upper()}")
        self._package = package
        self._pool = descriptor_pool.DescriptorPool()
        self._pool.Add(file)

    def __getitem__(self, name: str) -> Message:
        descriptor = self._pool.FindMessageTypeByName(f"{self._package}.{name}")
        return message_factory.GetMessageClass(descriptor)

    def parse(self, name: str, source: WeightFile | bytes) -> Message:
        """Parse a binary message. Large payloads stay in a source file, located by `span`."""
        if isinstance(source, WeightFile):
            source = bytes(self._without_payloads(_Cursor(source), name, source.size, 0))
        try:
            return self[name].FromString(source)
        except DecodeError as error:
            if "depth" in str(error).lower():
                raise _too_deep() from error
            if "utf-8" in str(error).lower():
                raise InvalidModel("the file is corrupt: a name or text is not UTF-8") from error
            raise _corrupt() from error

    def parse_text(self, name: str, source: bytes) -> Message:
        """Parse the protobuf text format. Fields that the schema leaves out are skipped."""
        from google.protobuf import text_format

        try:
            encoding = "utf-16" if source[:1] in b"\xfe\xff" else "utf-8-sig"
            text = TextIOWrapper(BytesIO(source), encoding).read()  # normalises line endings
            return text_format.Parse(text, self[name](), allow_unknown_field=True)
        except RecursionError:
            raise _too_deep() from None
        except (text_format.ParseError, ValueError) as error:
            raise InvalidModel(f"it is not a valid text {name}: {str(error)[:200]}") from error

    def _without_payloads(self, cursor: _Cursor, name: str, end: int, depth: int) -> bytearray:
        if depth > _DEPTH_LIMIT:
            raise _too_deep()
        inner, payloads = self._inner[name], self._payloads[name]
        slim, kept_from = bytearray(), cursor.position
        while cursor.position < end:
            start = cursor.position
            number, length = cursor.field()
            body, stop = cursor.position, cursor.position + length
            if stop > end or number == SPAN_FIELD:
                raise _corrupt()
            if length >= _LARGE and (number in inner or number in payloads):
                slim += cursor.bytes(kept_from, start)
                if number in inner:
                    nested = self._without_payloads(cursor, inner[number], stop, depth + 1)
                    slim += framed(number, nested)
                else:
                    slim += framed(SPAN_FIELD, varint(number) + varint(body) + varint(length))
                kept_from = stop
            cursor.position = stop
        slim += cursor.bytes(kept_from, end)
        return slim


class _Cursor:
    """Reads field headers from a file through a small buffer."""

    def __init__(self, file: WeightFile) -> None:
        self._file = file
        self._window, self._start = b"", 0
        self.position = 0

    def bytes(self, start: int, stop: int) -> bytes:
        if self._start <= start and stop <= self._start + len(self._window):
            return self._window[start - self._start : stop - self._start]
        return self._file.read(start, stop - start).tobytes()

    def field(self) -> tuple[int, int]:
        """Read a field's header. Returns its number, and how many bytes of it remain."""
        number, wire_type = divmod(self._varint(), 8)
        if wire_type == 2:
            return number, self._varint()
        if wire_type == 0:
            self._varint()
            return number, 0
        if wire_type not in (1, 5):
            raise _corrupt()
        return number, 8 if wire_type == 1 else 4

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            index = self.position - self._start
            if not 0 <= index < len(self._window):
                length = min(_WINDOW, self._file.size - self.position)
                if length <= 0:
                    break
                self._window = self._file.read(self.position, length).tobytes()
                self._start, index = self.position, 0
            byte = self._window[index]
            self.position += 1
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise _corrupt()


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    return bytes([*encoded, value])


def header(number: int, length: int) -> bytes:
    """The tag and length prefix of a length-delimited field."""
    return varint(number << 3 | 2) + varint(length)


def framed(number: int, payload: bytes | bytearray) -> bytes:
    return header(number, len(payload)) + payload


def _corrupt() -> InvalidModel:
    return InvalidModel("the file is truncated or corrupt", "Download or export it again.")


def _too_deep() -> Unsupported:
    return Unsupported("the model is nested too deeply; the limit is 30 bodies within each other")
