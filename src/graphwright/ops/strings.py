"""Ops on text, and on sequences of tokens."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Array, DType, Fact, Inference, Op, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.elementwise import And
from graphwright.ops.indexing import ScatterElements
from graphwright.ops.reductions import ReduceSum

Token = int | str
CaseChange = Literal["NONE", "LOWER", "UPPER"]
Weighting = Literal["TF", "IDF", "TFIDF"]

_MOST_SKIPS = 256  # each costs nodes of its own in a decomposition


def _each(function: Callable[..., object], dtype: type, *inputs: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(inputs), 1)(*inputs), dtype)


class StringConcat(Op):
    def infer(self, ctx: Inference, x: Fact, y: Fact) -> Fact:
        return Fact(DType.string, ctx.broadcast(x.dims, y.dims))

    def evaluate(self, x: Array, y: Array) -> Array:
        return _each(str.__add__, object, x, y)


class StringSplit(Op):
    """The parts of each string, padded with "", and their number. By default, at runs of spaces."""

    delimiter: str = ""
    limit: int | None = None  # of splits

    def infer(self, ctx: Inference, x: Fact) -> list[Fact]:
        width = ctx.fresh(at_most=None if self.limit is None else self.limit + 1)
        return [x.with_shape([*x.dims, width]), x.with_dtype(DType.i64)]

    def output_types(self, x: Fact) -> Sequence[DType]:
        return [DType.string, DType.i64]

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        rows = [self._parts(text) for text in x.flat]
        width = max(map(len, rows), default=0)
        padded = np.array([row + [""] * (width - len(row)) for row in rows], object)
        counts = np.array([len(row) for row in rows], np.int64)
        return padded.reshape(*x.shape, width), counts.reshape(x.shape)

    def _parts(self, text: str) -> list[str]:
        text = text if self.delimiter else text.strip()
        limit = -1 if self.limit is None else self.limit
        return text.split(self.delimiter or None, limit) if text else []


class StringNormalizer(Op):
    """Drops the stop words from `[n]` or `[1, n]`, and changes case. If none is left, one "" is."""

    stopwords: tuple[str, ...] = ()
    case_sensitive: bool = False
    change: CaseChange = "NONE"
    locale: str | None = None

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        if x.rank not in (1, 2):
            raise InvalidModel(f"the input must be [n] or [1, n], but is {x}")
        return x.with_shape([*x.dims[:-1], ctx.fresh()]) if self.stopwords else x.with_shape(x.dims)

    def evaluate(self, x: Array) -> Array:
        if re.match(r"(tr|az|lt)(?![a-z])", self.locale or ""):
            raise Unsupported(f"the locale {self.locale!r} has rules of its own for case")
        key: Callable[[str], str] = str if self.case_sensitive else str.lower
        stopwords = set(map(key, self.stopwords))
        words = [self._changed(word) for word in x.flat if key(word) not in stopwords]
        return np.array(words or [""], object).reshape(*x.shape[:-1], -1)

    def _changed(self, word: str) -> str:
        if self.change == "NONE":
            return word
        change = str.lower if self.change == "LOWER" else str.upper
        return "".join(new if len(new := change(letter)) == 1 else letter for letter in word)


class RegexFullMatch(Op):
    """The pattern is in RE2's syntax."""

    pattern: str

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return x.with_dtype(DType.boolean)

    def evaluate(self, x: Array) -> Array:
        # Python would read a POSIX class as something else, and fold only ASCII's cases.
        if "[:" in self.pattern or (re.search(r"\(\?\w*i", self.pattern) and not _is_ascii(x)):
            raise Unsupported("the pattern needs RE2")
        try:
            pattern = re.compile(self.pattern, re.ASCII)
        except re.error as error:
            raise Unsupported(f"the pattern needs RE2, or is wrong: {error}") from error
        return _each(lambda text: pattern.fullmatch(text) is not None, bool, x)


def _is_ascii(x: Array) -> bool:
    return all(text.isascii() for text in x.flat)


class TfIdfVectorizer(Composite):
    """Counts n-grams in each row of tokens. The fields are ONNX's."""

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
            raise InvalidModel("it needs n-grams, each with a column from 0 on")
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
        if self.max_skip_count > _MOST_SKIPS:
            raise Unsupported(f"max_skip_count is over the limit of {_MOST_SKIPS}")
        tokens = b.unsqueeze(b.cast(x, DType.i64), -1)
        counts = b.full([b.sizes(x, 0, -1), self.width], 0, DType.f32)
        for length, distances, columns in self._grams(_MOST_SKIPS):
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
        """For each length that counts: the distances between tokens, and each n-gram's column."""
        indexes, ends = iter(self.ngram_indexes), (*self.ngram_counts[1:], len(self.pool))
        for length, (start, end) in enumerate(zip(self.ngram_counts, ends, strict=True), 1):
            grams = [self.pool[i : i + length] for i in range(start, end, length)]
            columns = dict(zip(grams, indexes, strict=False))
            if columns and self.min_gram_length <= length <= self.max_gram_length:
                skips = min(self.max_skip_count, farthest) if length > 1 else 0
                yield length, range(1, skips + 2), columns
