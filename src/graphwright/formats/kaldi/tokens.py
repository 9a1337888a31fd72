"""Kaldi's serialisation: tokens such as `<Dim>`, each followed by values, as binary or as text."""

from __future__ import annotations

import re
import struct
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from io import SEEK_END, BytesIO
from math import prod
from typing import IO, TypeAlias

import numpy as np

from graphwright.errors import InvalidModel
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.kaldi import matrices
from graphwright.graph import DType, Weight
from graphwright.graph.recipes import as_f32
from graphwright.graph.source_files import WeightFile
from graphwright.graph.weights import ArrayWeight, FileWeight

Scalar: TypeAlias = str | bytes  # the file does not say whether it is an integer or a float
Value: TypeAlias = Scalar | Weight

_BLOCK = 1 << 16
_LONGEST_WORD = 1024
_WORD = re.compile(rb"\S*")
_ARRAY = re.compile(rb"([FD][VM]|CM[23]?) ")


@contextmanager
def open_tokens(file: ModelFile) -> Iterator[Tokens]:
    if file.head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        yield Tokens(BytesIO(file.read_bytes().decode("utf-16", "replace").encode()))
    else:
        with file.path.open("rb") if file.path else BytesIO(file.read_bytes()) as stream:
            yield Tokens(stream, file.open())


class Tokens:
    """A cursor in a Kaldi file. The matrices of a binary file stay in `weights`, if it is given."""

    def __init__(self, stream: IO[bytes], weights: WeightFile | None = None) -> None:
        self._stream, self._weights = stream, weights
        self._size = stream.seek(0, SEEK_END)
        self.position = 0
        self.is_binary = self._look(2) == b"\0B"
        self.position = 2 if self.is_binary else len(BOM_UTF8) * (self._look(3) == BOM_UTF8)

    def error(self, expected: str) -> InvalidModel:
        found = self._look(24)
        if not found:
            return InvalidModel(f"it is truncated: it ends where {expected} should be")
        return InvalidModel(
            f"it is truncated or corrupt: byte {self.position} should start {expected}, "
            f"but starts {repr(found)[1:]}"
        )

    @property
    def at_end(self) -> bool:
        return not self._next(1)

    @property
    def at_token(self) -> bool:
        return self._next(1) == b"<"

    @property
    def at_array(self) -> bool:
        return bool(_ARRAY.match(self._next(4))) if self.is_binary else self._next(1) == b"["

    @property
    def at_number(self) -> bool:
        first = self._next(1)
        return first in (b"\4", b"\10") if self.is_binary else first.isdigit()

    def peek(self) -> str:
        """The next word, which is not consumed."""
        return self._word().decode(errors="replace")

    def word(self) -> str:
        word = self._word()
        if not word or len(word) == _LONGEST_WORD:
            raise self.error("a word")
        self.position += len(word) + 1
        return word.decode(errors="replace")

    def token(self) -> str:
        """The next token, without its angle brackets."""
        if not re.fullmatch(r"<[^<>]+>", self.peek()):
            raise self.error("a token")
        return self.word()[1:-1]

    def accept(self, token: str) -> bool:
        return self.peek() == f"<{token}>" and bool(self.word())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.error(f"<{token}>")

    def until(self, end: bytes) -> bytes:
        """Consume everything up to and including `end`, and return what comes before it."""
        data, start = bytearray(), self.position
        while block := self._look(_BLOCK if data else 256):
            data += block
            self.position += len(block)
            if (found := data.find(end, max(0, len(data) - len(block) - len(end)))) >= 0:
                self.position = start + found + len(end)
                return bytes(data[:found])
        raise self.error(end.decode())

    def value(self) -> Value:
        return self.array() if self.at_array else self.scalar()

    def scalar(self) -> Scalar:
        if not self.is_binary:
            return self.word()
        if self.at_number:
            return self._take(self._take(1)[0])
        if self._next(1) in (b"T", b"F"):
            return self._take(1).decode()
        if not self.peek().isalpha():
            raise self.error("a value")
        return self.word()

    def count(self) -> int:
        """An integer that cannot be negative."""
        start = self.position
        if self.at_number and (number := as_integer(self.scalar())) is not None and number >= 0:
            return number
        self.position = start
        raise self.error("a size")

    def integers(self, group: int = 1) -> Value:
        """A list of integers, or of groups of them. Any other value is read as it is."""
        if not self.is_binary or not self.at_number:
            return self.value()
        return self._stored(DType.i32, (self.count() * group,))

    def array(self) -> Weight:
        """A vector or a matrix, as f32."""
        if not self.at_array:
            raise self.error("a vector or a matrix")
        if not self.is_binary:
            start, self.position = self.position, self.position + 1
            try:
                return matrices.from_text(self.until(b"]"))
            except ValueError as error:
                cause = str(error).partition(";")[0]
                raise InvalidModel(f"the matrix at byte {start} is corrupt: {cause}") from None
        kind = self.word()
        if kind.startswith("CM"):
            low, span, rows, columns = struct.unpack("<ffII", self._take(16))
            data = self._stored(DType.u8, (matrices.compressed_size(kind, rows, columns),))
            return matrices.decompressed(kind, low, span, (rows, columns), data)
        shape = (self.count(), self.count()) if kind[1] == "M" else (self.count(),)
        return as_f32(self._stored(DType.f32 if kind[0] == "F" else DType.f64, shape))

    def _stored(self, dtype: DType, shape: tuple[int, ...]) -> Weight:
        length = prod(shape) * dtype.bits // 8
        if not self._weights or not length:
            return ArrayWeight(np.frombuffer(self._take(length), dtype.numpy).reshape(shape))
        self._require(length)
        self.position += length
        return FileWeight(dtype, shape, self._weights, self.position - length)

    def _require(self, length: int) -> None:
        if length and self.position + length > self._size:
            raise InvalidModel(
                f"it is truncated or corrupt: it has {self._size} bytes, "
                f"but a value lies at bytes {self.position} to {self.position + length}"
            )

    def _take(self, length: int) -> bytes:
        self._require(length)
        data = self._look(length)
        self.position += length
        return data

    def _look(self, length: int) -> bytes:
        self._stream.seek(self.position)
        return self._stream.read(length)

    def _next(self, length: int) -> bytes:
        """Skip white space, and look at what follows."""
        while (block := self._look(64))[:1].isspace():
            self.position += len(block) - len(block.lstrip())
        return self._look(length)

    def _word(self) -> bytes:
        match = _WORD.match(self._next(_LONGEST_WORD))
        return match[0] if match else b""


def as_integer(value: object) -> int | None:
    if isinstance(value, bytes):
        return int.from_bytes(value, "little", signed=True)
    is_integer = isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]{1,10}", value)
    return int(str(value)) if is_integer else None


def as_float(value: object) -> float | None:
    if isinstance(value, bytes):
        return float(struct.unpack("<f" if len(value) == 4 else "<d", value)[0])
    try:
        return float(value) if isinstance(value, str) else None
    except ValueError:
        return None
