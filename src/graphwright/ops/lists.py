"""Lists of tensors, and optionals, which are lists of at most one item.

A list's fact has one fact for each item, or else one summary fact that holds for all items. Items
may differ in shape, so only a summary's static dims are shared: each read gets fresh symbols.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel
from graphwright.graph import Array, DType, Fact, Inference, Op
from graphwright.ops.slicing import Concat
from graphwright.ops.support.axes import resolve_axis, with_dim
from graphwright.ops.support.fact_join import anonymous, join

ITEM_LIMIT = 1024  # a longer list has only a summary fact
_UNKNOWN = Fact(DType.dynamic, None)


def each_item(items: Fact) -> list[Fact] | None:
    if items.shape == (0,):
        return []
    return list(items.items) if items.shape == (len(items.items),) else None


def any_item(ctx: Inference, items: Fact) -> Fact:
    """A fact that holds for an arbitrary item of the list."""
    if each := each_item(items):
        return reduce(lambda a, b: join(a, b, lambda *_: ctx.fresh()), each)
    return anonymous(items.items[0], lambda _: ctx.fresh()) if items.items else _UNKNOWN


def place_of(position: Fact | None, length: int, last: int) -> int | None:
    """The position from the front, or None if unknown. `last` is the maximum and default."""
    if position is not None and not position.ints:
        return None
    place = position.ints[0] if position and position.ints else last
    if not -length <= place <= last or last < 0:
        raise InvalidModel(f"the position {place} is outside a list of {length} items")
    return place + length if place < 0 else place


def _itemised_fact(each: Sequence[Fact], like: Fact) -> Fact:
    return Fact(DType.list, [len(each)], items=tuple(each) or (like.with_shape(None),))


def _summary_fact(ctx: Inference, length: Dim, item: Fact) -> Fact:
    return Fact(DType.list, [length], items=(anonymous(item, lambda _: ctx.fresh()),))


def _length(ctx: Inference, items: Fact) -> Dim:
    if items.dtype not in (DType.list, DType.optional, DType.dynamic):
        raise InvalidModel(f"expected a list, but got {items}")
    return items.shape[0] if items.shape else ctx.fresh()


class MakeList(Op):
    dtype: DType  # of the items

    def infer(self, ctx: Inference, *items: Fact) -> Fact:
        return _itemised_fact(items, Fact(ctx.same_type(Fact(self.dtype, None), *items), None))

    def evaluate(self, *items: Array) -> list[Array]:
        return list(items)


class ListLength(Op):
    def infer(self, ctx: Inference, items: Fact) -> Fact:
        return Fact(DType.i64, (), (_length(ctx, items),))

    def evaluate(self, items: list[Any]) -> Array:
        return np.array(len(items), np.int64)


class ListItem(Op):
    """The item at a position. In all list ops, a negative position counts from the end."""

    def infer(self, ctx: Inference, items: Fact, position: Fact) -> Fact:
        each = each_item(items)
        place = None if each is None else place_of(position, len(each), len(each) - 1)
        return each[place] if each and place is not None else any_item(ctx, items)

    def evaluate(self, items: list[Array], position: Array) -> Any:
        return items[position.item()]


class ListInsert(Op):
    """Inserts an item at a position, by default at the end."""

    def infer(self, ctx: Inference, items: Fact, item: Fact, position: Fact | None = None) -> Fact:
        length, each = _length(ctx, items), each_item(items)
        ctx.same_type(item, *items.items[:1])
        if each is not None and (place := place_of(position, len(each), len(each))) is not None:
            return _itemised_fact([*each[:place], item, *each[place:]], item)
        common = item if length == 0 else join(any_item(ctx, items), item, lambda *_: ctx.fresh())
        return _summary_fact(ctx, length + 1, common)

    def evaluate(self, items: list[Array], item: Array, position: Array | None = None) -> Any:
        place = len(items) if position is None else position.item()
        if abs(place) > len(items):
            raise IndexError(f"the position {place} is outside a list of {len(items)} items")
        return [*items[:place], item, *items[place:]]


class ListErase(Op):
    """Removes the item at a position, by default the last."""

    def infer(self, ctx: Inference, items: Fact, position: Fact | None = None) -> Fact:
        length, each = _length(ctx, items), each_item(items)
        if each is not None and (place := place_of(position, len(each), len(each) - 1)) is not None:
            return _itemised_fact([*each[:place], *each[place + 1 :]], each[0])
        return _summary_fact(ctx, dims.maximum(length - 1, 0), any_item(ctx, items))

    def evaluate(self, items: list[Array], position: Array | None = None) -> list[Array]:
        kept = items.copy()
        del kept[-1 if position is None else position.item()]
        return kept


class SplitToList(Op):
    """Splits an axis into parts of the listed sizes, or of one size (the last may be shorter).

    Without sizes each part has size 1, and the axis is removed unless `keep_dims`.
    """

    axis: int = 0
    keep_dims: bool = True

    def infer(self, ctx: Inference, x: Fact, sizes: Fact | None = None) -> Fact:
        if x.shape is None or (sizes is not None and sizes.shape is None):
            return _summary_fact(ctx, ctx.fresh(), x.with_shape(None))
        axis = resolve_axis(self.axis, x.rank)
        count, parts = self._parts(ctx, x.shape[axis], sizes)
        if sizes is None and not self.keep_dims:
            each = [x.with_shape([*x.shape[:axis], *x.shape[axis + 1 :]])] * len(parts)
        else:
            each = [x.with_shape(with_dim(x.shape, axis, part)) for part in parts]
        return _itemised_fact(each, x) if count == len(each) else _summary_fact(ctx, count, each[0])

    def _parts(self, ctx: Inference, whole: Dim, sizes: Fact | None) -> tuple[Dim, list[Dim]]:
        """The number of parts, and either each part's size or one summary size for all."""
        if sizes is not None and sizes.rank > 0:
            if sizes.entries is None:
                return sizes.size, [ctx.fresh()]
            parts = [ctx.size_from(entry, "the size of a part") for entry in sizes.entries]
            ctx.same(dims.total(parts), whole, "the sum of the parts and the dim")
            return len(parts), parts
        (size,) = (1,) if sizes is None else ctx.entries(sizes, 1)
        ctx.require(size, ">=", 1, "the size of a part")
        count = dims.ceildiv(whole, dims.maximum(size, 1))
        if isinstance(count, int) and 0 < count <= ITEM_LIMIT:
            return count, [*[size] * (count - 1), whole - size * (count - 1)]
        is_even = isinstance(size, int) and dims.mod(whole, size) == 0
        return count, [size if is_even else ctx.fresh()]

    def evaluate(self, x: Array, sizes: Array | None = None) -> list[Array]:
        whole = x.shape[self.axis]
        if sizes is None and not self.keep_dims:
            return [x.take([index], self.axis).squeeze(self.axis) for index in range(whole)]
        if sizes is None or sizes.ndim == 0:
            size = 1 if sizes is None else sizes.item()
            sizes = np.diff([*range(0, whole, size), whole])
        if sizes.sum() != whole or (sizes < 0).any():
            raise ValueError(f"{whole} cannot be split into {sizes.tolist()}")
        return np.split(x, np.cumsum(sizes), self.axis)[:-1]


class ConcatList(Op):
    """Concatenates the items of a non-empty list, or stacks them if `new_axis`."""

    axis: int = 0
    new_axis: bool = False

    def infer(self, ctx: Inference, items: Fact) -> Fact:
        length, each = _length(ctx, items), each_item(items)
        parts = each or [any_item(ctx, items)]
        axis = resolve_axis(self.axis, parts[0].rank + self.new_axis)
        if self.new_axis:
            parts = [p.with_shape([*p.dims[:axis], 1, *p.dims[axis:]]) for p in parts]
        joined = Concat(axis).infer(ctx, *parts)
        if each:
            return joined
        size = joined.dims[axis]
        total = size * length if isinstance(size, int) else ctx.fresh()
        return joined.with_shape(with_dim(joined.dims, axis, total))

    def output_types(self, items: Fact) -> Sequence[DType]:
        return [items.items[0].dtype if items.items else DType.dynamic]

    def evaluate(self, items: list[Array]) -> Array:
        return np.stack(items, self.axis) if self.new_axis else np.concatenate(items, self.axis)


class MakeOptional(Op):
    """An optional of its input. With no input it is empty, and `absent` is the item fact."""

    absent: Fact = _UNKNOWN

    def infer(self, ctx: Inference, value: Fact | None = None) -> Fact:
        return Fact(DType.optional, [int(value is not None)], items=(value or self.absent,))

    def evaluate(self, *value: Any) -> list[Any]:
        return list(value)


class HasValue(Op):
    def infer(self, ctx: Inference, optional: Fact) -> Fact:
        length = _length(ctx, optional)
        return Fact(DType.boolean, (), (length,) if isinstance(length, int) else None)

    def evaluate(self, optional: list[Any]) -> Array:
        return np.array(bool(optional))


class OptionalValue(Op):
    def infer(self, ctx: Inference, optional: Fact) -> Fact:
        if optional.shape == (0,):
            raise InvalidModel("the optional is empty")
        return any_item(ctx, optional)

    def evaluate(self, optional: list[Any]) -> Any:
        return optional[0]
