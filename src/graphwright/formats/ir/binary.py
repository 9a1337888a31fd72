"""Writing weights to the .bin file."""

from __future__ import annotations

from itertools import accumulate
from typing import BinaryIO, NamedTuple

import numpy as np

from graphwright.formats.io.atomic_write import Progress, write_weight
from graphwright.graph import DType, Weight


class Stored(NamedTuple):
    dtype: DType
    offset: int
    size: int


class WeightStore:
    """Appends weights to a file. Equal weights are stored once."""

    def __init__(self, file: BinaryIO, total: int, progress: Progress | None) -> None:
        self._file, self._total, self._progress = file, total, progress
        self._stored: dict[tuple[Weight, bool], Stored] = {}
        self._end = self._done = 0

    def store(self, weight: Weight, *, to_fp16: bool) -> Stored:
        """With `to_fp16`, an f32 weight is stored as f16."""
        key = weight, to_fp16 and weight.dtype is DType.f32 and weight.size > 0
        if key not in self._stored:
            self._stored[key] = self._append(*key)
        self._done += weight.nbytes
        if self._progress:
            self._progress(self._done, self._total)
        return self._stored[key]

    def _append(self, weight: Weight, to_fp16: bool) -> Stored:
        file = self._file
        offset = self._end + file.write(bytes(-self._end % max(1, weight.dtype.bits // 8)))
        if to_fp16:
            for chunk in weight.chunks():
                file.write(chunk.astype(np.float16).data)
            stored = Stored(DType.f16, offset, weight.nbytes // 2)
        elif weight.dtype is DType.string:
            stored = Stored(weight.dtype, offset, file.write(_packed_strings(weight)))
        else:
            write_weight(weight, file)
            stored = Stored(weight.dtype, offset, weight.nbytes)
        self._end = offset + stored.size
        return stored


def _packed_strings(weight: Weight) -> bytes:
    """IR's string layout: the count, each start offset and the last end offset, then the bytes."""
    texts = [text.encode(errors="surrogateescape") for text in weight.array().flat]
    offsets = accumulate(map(len, texts), initial=0)
    return np.array([len(texts), *offsets], "<i4").tobytes() + b"".join(texts)
