"""Reading the weights of MXNet 2, which are a NumPy `.npz` archive."""

from __future__ import annotations

import struct
from io import BytesIO
from tokenize import TokenError
from typing import IO
from zipfile import ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from numpy.lib import format as npy

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.io.zip_members import member_start
from graphwright.graph import DType, Weight
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import FileWeight

_HEADER_LIMIT = 16_384  # bytes; NumPy would first read any length that a header claims


def read_archive(file: WeightFile) -> dict[str, Weight]:
    """The arrays by name. Their data stays in the file."""
    try:
        with file.path.open("rb") as stream, ZipFile(stream) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            return {m.filename.removesuffix(".npy"): _array(file, stream, m) for m in members}
    except (BadZipFile, NotImplementedError, TokenError, ValueError, struct.error) as error:
        raise InvalidModel(f"it is truncated or corrupt: {error}") from error


def _array(file: WeightFile, stream: IO[bytes], member: ZipInfo) -> Weight:
    if member.compress_type != ZIP_STORED:
        raise Unsupported("its arrays are compressed", "Save them with MXNet, or `numpy.savez`.")
    start = stream.seek(member_start(file, member))
    header = BytesIO(stream.read(_HEADER_LIMIT))
    is_first_version = npy.read_magic(header) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_column_major, dtype = read_header(header)
    if is_column_major or dtype.kind not in "biuf" or not dtype.isnative:
        raise Unsupported(f"{member.filename!r} is not a row-major array of little-endian numbers")
    if min(shape, default=0) < 0:
        raise InvalidModel(f"{member.filename!r} has the shape {shape}")
    return FileWeight(DType.of(dtype), shape, file, start + header.tell())
