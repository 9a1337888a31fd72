"""The zip archive around a program, and the weights in it. Nothing is unpickled."""

from __future__ import annotations

import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from io import BytesIO
from math import prod

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.io.model_file import ModelFile
from graphwright.formats.io.zip_members import broken_archive, bytes_at, member_start
from graphwright.formats.pytorch.parse import parsing, tensor_meta, typed
from graphwright.formats.pytorch.program import Meta
from graphwright.formats.pytorch.strides import dense_order
from graphwright.graph import Array, DType, Weight
from graphwright.graph.recipes import Computed, Transposed
from graphwright.graph.weights import ArrayWeight, FileWeight, unpack
from graphwright.ops.support.axes import inverse
from graphwright.record import Record

_FREE_BYTES, _GREATEST_RATIO = 1 << 26, 100  # a member may inflate to the sum of both
_MOST_REPEATED = 1 << 28  # elements of a weight that repeats what it stores
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError
_EXPORT_AGAIN = "Load it with torch.export.load, and save it again with torch 2.9 or newer."


class Placement(Record):
    """Where a stored tensor lies. Tensors that share a storage share a `member` of the archive."""

    member: str
    meta: Meta | None  # None if it is pickled


class Archive:
    def __init__(self, file: ModelFile) -> None:
        self._source = file.open() or np.frombuffer(file.read_bytes(), np.uint8)
        self._stream = file.path or BytesIO(file.read_bytes())
        with self._zip() as archive:
            entries = archive.infolist()
        marks = [e.filename for e in entries if re.fullmatch("(.*/)?archive_format", e.filename)]
        if not marks:
            raise _other_archive([entry.filename for entry in entries])
        root = min(marks, key=len).removesuffix("archive_format")
        self._members = {e.filename[len(root) :]: e for e in entries if e.filename.startswith(root)}
        self._weights: dict[Placement, Weight] = {}
        self._name = self._program_name()
        if "byteorder" in self._members and self._read("byteorder") != b"little":
            raise Unsupported("it was saved on a big-endian machine")

    def program(self) -> bytes:
        return self._read(f"models/{self._name}.json")

    def placement(self, name: str) -> Placement:
        """Of the parameter, buffer or constant with this qualified name."""
        if name not in self._placements:
            raise InvalidModel(f"the archive has no weight {name!r}")
        return self._placements[name]

    def weight(self, name: str) -> Weight:
        placement = self.placement(name)
        if placement.meta is None:
            raise Unsupported(
                f"the weight {name!r} is pickled, as a subclass of Tensor is",
                "Nothing is unpickled. Make it a plain tensor before the export.",
            )
        if placement not in self._weights:  # tied weights become one
            with parsing(f"the weight {name!r}"):
                self._weights[placement] = self._strided(placement.member, placement.meta)
        return self._weights[placement]

    def _program_name(self) -> str:
        matches = (re.fullmatch(r"models/([^/]+)\.json", name) for name in self._members)
        names = [match[1] for match in matches if match]
        if not names:
            raise Unsupported(
                "it holds no exported program, as AOTInductor's compiled packages do not",
                "Save the program with torch.export.save.",
            )
        if len(names) > 1 and "model" not in names:
            hint = "Save one of them with torch.export.save."
            raise Unsupported(f"it holds {len(names)} programs", hint)
        return "model" if "model" in names else names[0]

    @cached_property
    def _placements(self) -> dict[str, Placement]:
        placements = {}
        for kind in ("weights", "constants"):  # a program in memory relies on the last one winning
            if f"data/{kind}/{self._name}.pt" in self._members:
                raise Unsupported("its weights are pickled, as torch 2.8 saved them", _EXPORT_AGAIN)
            with parsing(f"the list of {kind}"):
                listed = json.loads(self._read(f"data/{kind}/{self._name}_{kind}_config.json"))
                for name, entry in listed["config"].items():
                    meta = None if entry["use_pickle"] else tensor_meta(entry["tensor_meta"])
                    placements[name] = Placement(f"data/{kind}/{entry['path_name']}", meta)
        return placements

    def _strided(self, member: str, meta: Meta) -> Weight:
        dtype, offset = meta.dtype, typed(int, meta.offset)
        sizes, strides = (tuple(typed(int, x) for x in xs) for xs in (meta.sizes, meta.strides))
        if 0 in sizes:
            return ArrayWeight(np.empty(sizes, dtype.numpy))
        if min(offset, *strides, 0) < 0:
            raise ValueError("it has a negative stride or offset")
        span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
        flat = self._elements(member, dtype, offset, span)
        if (order := dense_order(meta)) is not None:
            stored = flat.reshaped(tuple(sizes[axis] for axis in order))
            return stored if order == sorted(order) else Transposed(stored, inverse(order))
        if prod(sizes) > max(span, _MOST_REPEATED):
            raise Unsupported(f"a weight of {span} elements is expanded to {prod(sizes)}")
        return Computed(dtype, sizes, partial(_as_strided, sizes, strides), strides, flat)

    def _elements(self, member: str, dtype: DType, first: int, count: int) -> Weight:
        width, entry = dtype.bits // 8, self._entry(member)
        if not width:
            raise Unsupported("a weight has an element type that is not supported")
        if entry.file_size == 0:
            raise InvalidModel(
                "a weight has no values", "The model was probably exported on the meta device."
            )
        if (first + count) * width > entry.file_size:
            raise ValueError("it reaches past the end of its storage")
        if entry.compress_type == zipfile.ZIP_STORED and not isinstance(self._source, np.ndarray):
            start = member_start(self._source, entry) + first * width
            return FileWeight(dtype, (count,), self._source, start)
        data = self._content(entry)[first * width : (first + count) * width]
        return ArrayWeight(unpack(data, dtype, count))

    def _entry(self, member: str) -> zipfile.ZipInfo:
        if member not in self._members:
            raise InvalidModel(f"the archive has no {member!r}")
        return self._members[member]

    def _read(self, member: str) -> bytes:
        return self._content(self._entry(member)).tobytes()

    def _content(self, entry: zipfile.ZipInfo) -> Array:
        """A stored member is read directly, since torch can be set to write no checksums."""
        if entry.compress_type == zipfile.ZIP_STORED:
            return bytes_at(self._source, member_start(self._source, entry), entry.file_size)
        packed = min(entry.compress_size, self._source.size)
        if entry.file_size > _FREE_BYTES + _GREATEST_RATIO * packed:
            raise Unsupported(f"{entry.filename!r} would inflate to {entry.file_size} bytes")
        with self._zip() as archive:
            return np.frombuffer(archive.read(entry), np.uint8)

    @contextmanager
    def _zip(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self._stream) as archive:
                yield archive
        except (*_ZIP_ERRORS, ValueError, OverflowError) as error:
            raise broken_archive(str(error)) from error


def _as_strided(sizes: tuple[int, ...], strides: tuple[int, ...], flat: Array) -> Array:
    steps = [
        stride * flat.itemsize * (size > 1) for size, stride in zip(sizes, strides, strict=True)
    ]
    return np.ndarray(sizes, flat.dtype, np.ascontiguousarray(flat).view(np.uint8), 0, steps)


def _other_archive(names: list[str]) -> Unsupported:
    if "serialized_exported_program.json" in names:
        return Unsupported("its weights are pickled, as torch saved them up to 2.7", _EXPORT_AGAIN)
    return Unsupported(
        "it is a zip archive, but holds no exported program",
        "Save one with: torch.export.save(torch.export.export(model, inputs), 'model.pt2')",
    )
