"""Parsers for the options that name tensors, shared by the commands and the Python functions.

    item  := place [shape] [type] ["->" value]      shape and type may swap places
    shape := "[" dims "]"                           commas or spaces between dims
    dim   := 7 | ? | -1 | 1..8 | ..8 | 1.. | NAME | NAME=1..8
    type  := "{" f32 | i64 | boolean | ... "}"

A name may contain any character, so each parser takes the model's `names` and tries them first.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from math import isfinite
from typing import TypeAlias, TypeVar

from graphwright.errors import UsageError
from graphwright.formats.importing.request import DimSpec, DynamicDim, InputSpec
from graphwright.graph import DType
from graphwright.graph.model import Layout

T = TypeVar("T")
Entries: TypeAlias = list[tuple[str | None, T]]  # each with its name, if it has one

SIZE_LIMIT = 2**31 - 1

_END_OF_NAME = re.compile(r"[,\[{(]|->|\Z")
_BOUNDS = re.compile(r"([0-9]{0,18})\.\.([0-9]{0,18})")
_CLOSING = {"[": "]", "(": ")", "{": "}"}
_TYPES = {name: t for name, t in DType.__members__.items() if t.bits} | {"bool": DType.boolean}
_TRUTHS = {"true": True, "false": False}


class _Scanner:
    def __init__(self, text: str, names: Collection[str] = ()) -> None:
        self._text, self._names, self._at = text, names, 0
        self._longest = max(map(len, names), default=0)

    def items(self, item: Callable[[], T]) -> list[T]:
        """Parse one or more comma-separated items, up to the end of the text."""
        found = [item()]
        while self.take(","):
            found.append(item())
        if rest := self._text[self._at :]:
            raise self.error(f"{rest!r} is not expected")
        return found

    def peek(self) -> str:
        while self._text[self._at : self._at + 1].isspace():
            self._at += 1
        return self._text[self._at : self._at + 1]

    def take(self, token: str) -> bool:
        found = bool(self.peek()) and self._text.startswith(token, self._at)
        self._at += len(token) * found
        return found

    def known_name(self) -> str | None:
        """Consume the longest known name that matches at the current position."""
        as_typed = self._at
        self.peek()
        for start in (as_typed, self._at):
            for stop in range(min(start + self._longest, len(self._text)), start, -1):
                if _END_OF_NAME.match(self._text, stop) and self._text[start:stop] in self._names:
                    self._at = stop
                    return self._text[start:stop]
        return None

    def word(self) -> str:
        stop = next(_END_OF_NAME.finditer(self._text, self._at)).start()
        word, self._at = self._text[self._at : stop], stop
        return word.strip()

    def name(self) -> str:
        name = self.known_name() or self.word()
        if not name:
            raise self.error("a name is missing")
        return name

    def bracketed(self, openers: str = "[(") -> str | None:
        """Consume a bracketed group and return its contents, or None if none starts here."""
        opener, depth = self.peek(), 0
        if not opener or opener not in openers:
            return None
        for index in range(self._at, len(self._text)):
            depth += {opener: 1, _CLOSING[opener]: -1}.get(self._text[index], 0)
            if not depth:
                inside, self._at = self._text[self._at + 1 : index], index + 1
                return inside
        raise self.error(f"a {_CLOSING[opener]} is missing")

    def error(self, cause: str) -> UsageError:
        return UsageError(f"cannot read {self._text!r}: {cause}")


def parse_inputs(text: str, names: Collection[str] = ()) -> list[InputSpec]:
    scan = _Scanner(text, names)

    def item() -> InputSpec:
        name, shape = scan.name(), scan.bracketed()
        dtype = scan.bracketed("{")
        shape = scan.bracketed() if shape is None else shape
        if dtype is not None and dtype.strip().lower() not in _TYPES:
            raise scan.error(f"{dtype!r} is not a type, such as f32, f16, i64, i32, u8 or boolean")
        return InputSpec(
            name,
            None if dtype is None else _TYPES[dtype.strip().lower()],
            None if shape is None else _shape(shape),
            value() if scan.take("->") else None,
        )

    def value() -> object:
        listed = scan.bracketed()
        if listed is not None:
            return [_literal(word) for word in _words(re.sub(r"[\[\]()]", " ", listed))]
        if not (word := scan.word()):
            raise scan.error("a value is missing")
        return _literal(word)

    return scan.items(item)


def parse_names(text: str, names: Collection[str] = ()) -> list[str]:
    scan = _Scanner(text, names)
    return scan.items(scan.name)


def parse_shapes(text: str) -> list[tuple[DimSpec, ...]]:
    scan = _Scanner(text)

    def item() -> tuple[DimSpec, ...]:
        if (inside := scan.bracketed()) is None:
            raise scan.error("a shape must be in brackets, as in [1,3,224,224]")
        return _shape(inside)

    return scan.items(item)


def parse_dim(word: str) -> DimSpec:
    if word in ("?", "-1"):
        return DynamicDim()
    if word.isidentifier():
        return DynamicDim(word)
    label, named, size = word.rpartition("=")
    if re.fullmatch("[0-9]{1,18}", word):
        low = high = int(word)
    elif (bounds := _BOUNDS.fullmatch(size)) and (label.isidentifier() or not named):
        low, high = int(bounds[1] or 0), int(bounds[2] or SIZE_LIMIT)
    else:
        raise UsageError(f"{word!r} is not a valid dim", "Write 7, ?, 1..8, a name, or name=1..8.")
    if not low <= high <= SIZE_LIMIT:
        raise UsageError(f"no size from 0 to {SIZE_LIMIT} fits the dim {word!r}")
    return (
        low if low == high else DynamicDim(label or None, low, None if high == SIZE_LIMIT else high)
    )


def parse_channels(text: str, names: Collection[str] = ()) -> Entries[tuple[float, ...]]:
    """`image[1,2,3],info(255)`, or the same without names."""
    scan = _Scanner(text, names)

    def item() -> tuple[str | None, tuple[float, ...]]:
        name = scan.known_name() or scan.word() or None
        if (inside := scan.bracketed()) is None:
            raise scan.error("the values must be in brackets, as in image[123.7,116.3,103.5]")
        return name, tuple(map(parse_number, _words(inside)))

    return _uniformly_named(scan, scan.items(item))


def parse_number(word: str) -> float:
    number = _literal(word)
    if isinstance(number, str | bool) or abs(number) > 1e300 or not isfinite(number):
        raise UsageError(f"{word!r} is not a finite number")
    return float(number)


def parse_layouts(text: str, names: Collection[str] = ()) -> Entries[tuple[Layout, Layout | None]]:
    """`nhwc->nchw`, `image(nhwc->nchw),scores(nc)` or `image[n,h,w,c]->[n,c,h,w]`."""
    scan = _Scanner(text, names)

    def layout(scan: _Scanner, word: str = "") -> Layout:
        inside = None if word else scan.bracketed("[")
        spelled = word or (scan.word() if inside is None else inside)
        axes = re.findall(r"\.\.\.|\S", spelled) if inside is None else _words(spelled)
        labels = [axis.lower() for axis in axes if axis != "?"]
        valid = all(label == "..." or label.isalnum() for label in labels)
        if not axes or not valid or len(set(labels)) < len(labels):
            raise UsageError(
                f"{spelled!r} is not a layout", "Give each axis one label, as in nhwc or [n,...,c]."
            )
        return tuple(axis.lower() for axis in axes)

    def change(scan: _Scanner, word: str = "") -> tuple[Layout, Layout | None]:
        return layout(scan, word), layout(scan) if scan.take("->") else None

    def item() -> tuple[str | None, tuple[Layout, Layout | None]]:
        word = scan.known_name() or scan.word()
        if (inside := scan.bracketed("(")) is not None:
            inner = _Scanner(inside)
            first, *others = inner.items(lambda: change(inner))
            if others:
                raise scan.error("a tensor has one layout")
            return word or None, first
        return (word or None, change(scan)) if scan.peek() == "[" else (None, change(scan, word))

    return _uniformly_named(scan, scan.items(item))


def parse_pairs(text: str, names: Collection[str] = ()) -> list[tuple[str, str]]:
    """`a->b,c->d`."""
    scan = _Scanner(text, names)

    def item() -> tuple[str, str]:
        first = scan.name()
        if not scan.take("->"):
            raise scan.error("a pair is written as INPUT->OUTPUT")
        return first, scan.name()

    return scan.items(item)


def _uniformly_named(scan: _Scanner, entries: Entries[T]) -> Entries[T]:
    if len({name is None for name, _ in entries}) > 1:
        raise scan.error("name every entry, or none")
    return entries


def _words(text: str) -> list[str]:
    words = re.split(r"\s*,\s*|\s+", text.strip().removesuffix(",").strip()) if text.strip() else []
    if "" in words:
        raise UsageError(f"cannot read [{text}]: an element is missing")
    return words


def _shape(text: str) -> tuple[DimSpec, ...]:
    return tuple(map(parse_dim, _words(text)))


def _literal(word: str) -> bool | int | float | str:
    for kind in (int, float):
        try:
            number: float = kind(word)
        except ValueError:
            continue
        return number
    return _TRUTHS.get(word.lower(), word)
