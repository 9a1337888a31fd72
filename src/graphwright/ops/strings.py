"""Ops on strings."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Array, DType, Fact, Inference, Op

CaseChange = Literal["NONE", "LOWER", "UPPER"]


def _each(function: Callable[..., object], dtype: type, *inputs: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(inputs), 1)(*inputs), dtype)


class StringConcat(Op):
    def infer(self, ctx: Inference, x: Fact, y: Fact) -> Fact:
        return Fact(DType.string, ctx.broadcast(x.dims, y.dims))

    def evaluate(self, x: Array, y: Array) -> Array:
        return _each(str.__add__, object, x, y)


class StringSplit(Op):
    """Splits each string, by default at whitespace. Returns parts padded with "", and counts."""

    delimiter: str = ""
    limit: int | None = None  # the maximum number of splits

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
    """Removes stop words from `[n]` or `[1, n]`, and changes case. An empty result is one `""`."""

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
            raise Unsupported(f"the locale {self.locale!r} has its own case mapping rules")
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
    """Whether each whole string matches `pattern`, which is in RE2's syntax."""

    pattern: str

    def infer(self, ctx: Inference, x: Fact) -> Fact:
        return x.with_dtype(DType.boolean)

    def evaluate(self, x: Array) -> Array:
        # Python's `re` lacks POSIX classes, and with re.ASCII it ignores only ASCII case.
        if "[:" in self.pattern or (re.search(r"\(\?\w*i", self.pattern) and not _is_ascii(x)):
            raise Unsupported("the pattern needs RE2")
        try:
            pattern = re.compile(self.pattern, re.ASCII)
        except re.error as error:
            raise Unsupported(f"the pattern needs RE2, or is invalid: {error}") from error
        return _each(lambda text: pattern.fullmatch(text) is not None, bool, x)


def _is_ascii(x: Array) -> bool:
    return all(text.isascii() for text in x.flat)
