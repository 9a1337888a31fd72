"""Finding a member's bytes in a zip archive, so that a stored one can stay in the file."""

from __future__ import annotations

import struct
from zipfile import ZipInfo

from graphwright.errors import InvalidModel
from graphwright.graph import Array
from graphwright.graph.source_files import WeightFile

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # its magic, and the lengths of its name and extra field


def member_start(archive: WeightFile | Array, member: ZipInfo) -> int:
    """The offset of a member's data. The index gives only that of the header before it."""
    header = bytes_at(archive, member.header_offset, _LOCAL_HEADER.size)
    magic, *lengths = _LOCAL_HEADER.unpack(header.data)
    if magic != b"PK\x03\x04":
        raise broken_archive(f"{member.filename!r} is not where its index says")
    return member.header_offset + _LOCAL_HEADER.size + int(sum(lengths))


def bytes_at(archive: WeightFile | Array, start: int, length: int) -> Array:
    if not 0 <= start <= archive.size - length:
        raise broken_archive("a member lies outside the file")
    if isinstance(archive, WeightFile):
        return archive.read(start, length)
    return archive[start : start + length]


def broken_archive(cause: str) -> InvalidModel:
    return InvalidModel(f"its zip archive is truncated or corrupt: {cause}", "Download it again.")
