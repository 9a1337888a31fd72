"""The input file that a format detects and parses."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from graphwright.graph.source_files import SourceFiles, WeightFile

CHECKPOINT_CONFIG = "config.json"  # stands for a checkpoint, in a folder or on the hub
_HEAD_BYTES = 1 << 16


class ModelFile:
    """A model's graph file, on disk or in memory.

    The format adds the model's other files to `files`, so that no output overwrites one.
    """

    def __init__(self, source: Path | bytes) -> None:
        self._source = source
        self.path = source if isinstance(source, Path) else None
        self.files = SourceFiles(self.path)

    @cached_property
    def head(self) -> bytes:
        """The file's first 64 KiB."""
        if isinstance(self._source, bytes):
            return self._source[:_HEAD_BYTES]
        with self._source.open("rb") as file:
            return file.read(_HEAD_BYTES)

    @cached_property
    def head_text(self) -> str:
        is_wide = self.head.startswith((b"\xff\xfe", b"\xfe\xff"))
        return self.head.decode("utf-16" if is_wide else "utf-8-sig", "replace")

    def read_bytes(self) -> bytes:
        return self._source if isinstance(self._source, bytes) else self._source.read_bytes()

    def open(self) -> WeightFile | None:
        """Open the file for lazy weight reads. None if the model is in memory."""
        return self.files.open(self.path) if self.path else None
