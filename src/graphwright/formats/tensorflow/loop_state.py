"""Passing values out of a branch or around a loop, where only tensors can go."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from graphwright.dims import Dim
from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.handles import content_of, handle
from graphwright.formats.tensorflow.lists import Items
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size

Form: TypeAlias = "tuple[Dim | None, ...] | None"
"""The dims of a list's items, with None for one that is ragged. A blank list has no form."""


class RetryInference(Exception):
    """What was built rests on a guess that has been corrected."""


class Carrier:
    """Finds one form for each list that suits it on every path.

    `outside` are tensors that exist before the paths part. Only from those can a blank list take
    the sizes that a write on another path shows it to have.
    """

    def __init__(self, outside: Sequence[Tensor]) -> None:
        self._lists: dict[int, tuple[Items, Form]] = {}
        self._count = 0
        self._donors = {
            dim: (tensor, axis)
            for tensor in tensors_in(outside)
            for axis, dim in enumerate(tensor.shape or ())
        }

    def pack(self, b: Builder, values: Sequence[Tensor]) -> list[Tensor]:
        """Raises RetryInference if a list does not fit the form that earlier ones were given."""
        self._count, before = len(values), {i: form for i, (_, form) in self._lists.items()}
        lists = {i: items for i, x in enumerate(values) if (items := content_of(x, Items))}
        for index, items in lists.items():
            form = self._joined(before[index], items) if index in before else _form_of(items)
            self._lists[index] = items, form
        if any(self._lists[index][1] != form for index, form in before.items()):
            raise RetryInference
        if lists.keys() != self._lists.keys():
            raise Unsupported("a value is a list on one path, and not on another")
        packed = []
        for index, value in enumerate(values):
            packed += self._tensors(b, lists[index], index) if index in lists else [value]
        return packed

    def unpack(self, b: Builder, tensors: Sequence[Tensor]) -> list[Tensor]:
        rest = iter(tensors)
        return [self._value(b, index, rest) for index in range(self._count)]

    def _joined(self, old: Form, items: Items) -> Form:
        new = _form_of(items)
        if old is None or new is None:
            form = new if old is None else old
            known = (d if isinstance(d, int) or d in self._donors else None for d in form or ())
            return None if form is None else tuple(known)
        if len(old) != len(new):
            raise Unsupported("the items of a list have different ranks")
        if items.has_one_shape and None not in new:
            return old
        return tuple(a if a == z else None for a, z in zip(old, new, strict=True))

    def _tensors(self, b: Builder, items: Items, index: int) -> list[Tensor]:
        form, is_blank = self._lists[index][1], items.rows is None
        if form is None:
            return [items.length(b)]
        if is_blank:
            items = items.zeroed(b, [self._size(b, dim) for dim in form])
        items = items.made_ragged(b, _ragged(form), is_blank=is_blank)
        return [tensor for tensor in (items.rows, items.sizes) if tensor]

    def _size(self, b: Builder, dim: Dim | None) -> Size:
        if dim is None or isinstance(dim, int):
            return dim or 0
        return b.size(*self._donors[dim])

    def _value(self, b: Builder, index: int, rest: Iterator[Tensor]) -> Tensor:
        if index not in self._lists:
            return next(rest)
        (items, form), first = self._lists[index], next(rest)
        if form is None:
            return handle(b, items.replace(count=first))
        sizes = next(rest) if None in form else None
        return handle(b, items.holding(first).replace(sizes=sizes, ragged=_ragged(form)))


def tensors_in(values: Sequence[Tensor]) -> Iterator[Tensor]:
    for value in values:
        if items := content_of(value, Items):
            yield from filter(None, (items.count, items.rows))
        elif value.dtype is not DType.opaque:
            yield value


def _form_of(items: Items) -> Form:
    if items.rows is None:
        return None
    return tuple(None if i in items.ragged else d for i, d in enumerate(items.rows.dims[1:]))


def _ragged(form: Sequence[Dim | None]) -> tuple[int, ...]:
    return tuple(axis for axis, dim in enumerate(form) if dim is None)
