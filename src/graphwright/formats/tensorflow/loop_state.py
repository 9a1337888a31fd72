"""Packing lists into tensors, to pass them out of a branch or between loop iterations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from graphwright.dims import Dim
from graphwright.errors import Unsupported
from graphwright.formats.tensorflow.handles import content_of, handle
from graphwright.formats.tensorflow.lists import Items
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size

ItemShape: TypeAlias = "tuple[Dim | None, ...] | None"
"""The dims of a list's items, with None for a ragged axis. None for a blank list."""


class RetryInference(Exception):
    """An assumption about a list's item shape was revised, so the body must be built again."""


class Carrier:
    """Packs and unpacks values, and finds for each list an item shape valid on every path.

    `outside` are the tensors defined before the branch or loop. If one path writes a list and
    another leaves it blank, the blank one can take symbolic dims only from these tensors.
    """

    def __init__(self, outside: Sequence[Tensor]) -> None:
        self._lists: dict[int, tuple[Items, ItemShape]] = {}
        self._count = 0
        self._dim_sources = {
            dim: (tensor, axis)
            for tensor in tensors_in(outside)
            for axis, dim in enumerate(tensor.shape or ())
        }

    def pack(self, b: Builder, values: Sequence[Tensor]) -> list[Tensor]:
        """Flatten values to tensors. Raises RetryInference if a list's item shape has changed."""
        self._count, before = len(values), {i: shape for i, (_, shape) in self._lists.items()}
        lists = {i: items for i, x in enumerate(values) if (items := content_of(x, Items))}
        for index, items in lists.items():
            shape = self._joined(before[index], items) if index in before else _item_shape(items)
            self._lists[index] = items, shape
        if any(self._lists[index][1] != shape for index, shape in before.items()):
            raise RetryInference
        if lists.keys() != self._lists.keys():
            raise Unsupported("a value is a list in only some branches or iterations")
        packed = []
        for index, value in enumerate(values):
            packed += self._tensors(b, lists[index], index) if index in lists else [value]
        return packed

    def unpack(self, b: Builder, tensors: Sequence[Tensor]) -> list[Tensor]:
        rest = iter(tensors)
        return [self._value(b, index, rest) for index in range(self._count)]

    def _joined(self, old: ItemShape, items: Items) -> ItemShape:
        new = _item_shape(items)
        if old is None or new is None:
            shape = new if old is None else old
            known = (
                d if isinstance(d, int) or d in self._dim_sources else None for d in shape or ()
            )
            return None if shape is None else tuple(known)
        if len(old) != len(new):
            raise Unsupported("the items of a list have different ranks")
        if items.has_one_shape and None not in new:
            return old
        return tuple(a if a == z else None for a, z in zip(old, new, strict=True))

    def _tensors(self, b: Builder, items: Items, index: int) -> list[Tensor]:
        shape, is_blank = self._lists[index][1], items.rows is None
        if shape is None:
            return [items.length(b)]
        if is_blank:
            items = items.zeroed(b, [self._size(b, dim) for dim in shape])
        items = items.made_ragged(b, _ragged(shape), is_blank=is_blank)
        return [tensor for tensor in (items.rows, items.sizes) if tensor]

    def _size(self, b: Builder, dim: Dim | None) -> Size:
        if dim is None or isinstance(dim, int):
            return dim or 0
        return b.size(*self._dim_sources[dim])

    def _value(self, b: Builder, index: int, rest: Iterator[Tensor]) -> Tensor:
        if index not in self._lists:
            return next(rest)
        (items, shape), first = self._lists[index], next(rest)
        if shape is None:
            return handle(b, items.replace(count=first))
        sizes = next(rest) if None in shape else None
        return handle(b, items.holding(first).replace(sizes=sizes, ragged=_ragged(shape)))


def tensors_in(values: Sequence[Tensor]) -> Iterator[Tensor]:
    for value in values:
        if items := content_of(value, Items):
            yield from filter(None, (items.count, items.rows))
        elif value.dtype is not DType.opaque:
            yield value


def _item_shape(items: Items) -> ItemShape:
    if items.rows is None:
        return None
    return tuple(None if i in items.ragged else d for i, d in enumerate(items.rows.dims[1:]))


def _ragged(shape: Sequence[Dim | None]) -> tuple[int, ...]:
    return tuple(axis for axis, dim in enumerate(shape) if dim is None)
