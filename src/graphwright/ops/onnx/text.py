"""ONNX's TfIdfVectorizer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Array, DType, Fact, Inference, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import And
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.reductions import ReduceSum

Token = int | str
Weighting = Literal["TF", "IDF", "TFIDF"]
_SKIP_LIMIT = 256  # the decomposition adds nodes for each skip distance


class TfIdfVectorizer(Composite):
    """Counts n-grams in each row of tokens. The fields follow ONNX's attributes."""

    mode: Weighting
    min_gram_length: int
    max_gram_length: int
    max_skip_count: int
    ngram_counts: tuple[int, ...]
    ngram_indexes: tuple[int, ...]
    pool: tuple[Token, ...]
    weights: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return max(self.ngram_indexes, default=-1) + 1

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        if x.rank not in (1, 2):
            raise InvalidModel(f"the input must have rank 1 or 2, but is {x}")
        if min(self.ngram_indexes, default=-1) < 0 or not self.ngram_counts:
            raise InvalidModel("it needs n-grams, and ngram_indexes must not be negative")
        if len(self.weights) not in (0, len(self.ngram_indexes)):
            raise InvalidModel("it needs as many weights as n-grams")
        return Fact(DType.f32, [*x.dims[:-1], self.width])

    def output_types(self, x: Fact) -> Sequence[DType]:
        return [DType.f32]

    def evaluate(self, x: Array) -> Array:
        rows = np.atleast_2d(x).tolist()
        counts = np.zeros((len(rows), self.width), np.float32)
        for length, distances, columns in self._grams(x.shape[-1]):
            for row, totals in zip(rows, counts, strict=True):
                for distance in distances:
                    for gram in zip(*(row[i * distance :] for i in range(length)), strict=False):
                        if gram in columns:
                            totals[columns[gram]] += 1
        found = np.minimum(counts, 1) if self.mode == "IDF" else counts
        return np.reshape(found * self._scales(), (*x.shape[:-1], self.width))

    def decompose(self, b: Builder, x: Tensor) -> Tensor:
        if x.dtype is DType.string:
            raise Unsupported("strings cannot be compared")
        if self.max_skip_count > _SKIP_LIMIT:
            raise Unsupported(f"max_skip_count is over the limit of {_SKIP_LIMIT}")
        tokens = b.unsqueeze(b.cast(x, DType.i64), -1)
        counts = b.full([b.sizes(x, 0, -1), self.width], 0, DType.f32)
        for length, distances, columns in self._grams(_SKIP_LIMIT):
            grams, hits = np.array(list(columns), np.int64), []
            for distance in distances:
                span, matches = (length - 1) * distance, b.constant(True)
                for i, start in enumerate(range(0, span + 1, distance)):
                    part = b.slice(tokens, -2, start, start - span or None)
                    matches = b(And(), matches, b.equal(part, b.constant(grams[:, i])))
                hits.append(b.cast(matches, DType.f32))
            found = b.reduce(ReduceSum, b.concat(hits, -2), [-2])
            places = b.expand(b.vector(columns.values()), b.shape_of(found))
            counts = b(ScatterElements(-1, "add"), counts, places, found)
        counts = b.minimum(counts, 1) if self.mode == "IDF" else counts
        return b.mul(counts, b.constant(self._scales()))

    def _scales(self) -> Array:
        scales = np.ones(self.width, np.float32)
        if self.weights and self.mode != "TF":
            scales[list(self.ngram_indexes)] = self.weights
        return scales

    def _grams(self, farthest: int) -> Iterator[tuple[int, range, dict[Any, int]]]:
        """For each n-gram length in use: that length, token strides, and each n-gram's column."""
        indexes, ends = iter(self.ngram_indexes), (*self.ngram_counts[1:], len(self.pool))
        for length, (start, end) in enumerate(zip(self.ngram_counts, ends, strict=True), 1):
            grams = [self.pool[i : i + length] for i in range(start, end, length)]
            columns = dict(zip(grams, indexes, strict=False))
            if columns and self.min_gram_length <= length <= self.max_gram_length:
                skips = min(self.max_skip_count, farthest) if length > 1 else 0
                yield length, range(1, skips + 2), columns
