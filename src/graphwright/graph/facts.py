"""Facts: a tensor's statically known element type, shape and values."""

from __future__ import annotations

from collections.abc import Iterable
from math import prod
from typing import Any, TypeAlias, cast

import numpy as np

from graphwright.dims import Dim, Expr
from graphwright.errors import RankUnknown
from graphwright.graph.dtypes import DType
from graphwright.graph.weights import Array
from graphwright.record import Record

VALUE_LIMIT = 128  # values are tracked only for tensors up to this many elements


class Ratio(Record):
    """A symbolic float: a dim divided by a positive constant, tracked until it is rounded."""

    top: Dim
    bottom: int


Shape: TypeAlias = tuple[Dim, ...]
Element: TypeAlias = "Dim | Ratio | float"


class Fact:
    """An element type, a shape and optionally values. Immutable.

    `shape` is None if the rank is unknown. `values` holds the flattened elements of a small tensor.
    A list has the shape `(length,)`, and an optional is a list of at most one item. Their `items`
    holds one fact per item, or a single fact that holds for all items.
    """

    __slots__ = ("dtype", "items", "shape", "values")

    def __init__(
        self,
        dtype: DType,
        shape: Iterable[Dim] | None,
        values: tuple[Element, ...] | None = None,
        items: tuple[Fact, ...] = (),
    ) -> None:
        self.dtype = dtype
        self.shape = None if shape is None else tuple(shape)
        self.values = values
        self.items = items

    @staticmethod
    def of(array: Array) -> Fact:
        dtype = DType.of(array.dtype)
        if array.size > VALUE_LIMIT or not dtype.is_real:
            return Fact(dtype, array.shape)
        plain = array.astype(np.uint8) if array.dtype.kind == "b" else array
        return Fact(dtype, array.shape, tuple(plain.ravel().tolist()))

    @property
    def dims(self) -> Shape:
        """The shape. Raises RankUnknown, on which inference falls back to `Op.output_types`."""
        if self.shape is None:
            raise RankUnknown
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> Dim:
        return element_count(self.dims)

    @property
    def static_shape(self) -> tuple[int, ...] | None:
        if self.shape is None or Expr in map(type, self.shape):
            return None
        return cast(tuple[int, ...], self.shape)

    @property
    def is_concrete(self) -> bool:
        """Is every element known as a number?"""
        return self.values is not None and _SYMBOLIC.isdisjoint(map(type, self.values))

    @property
    def entries(self) -> tuple[Dim, ...] | None:
        """The elements of an integer or boolean tensor, as numbers or formulas."""
        return cast("tuple[Dim, ...] | None", self.values) if self.dtype.is_integral else None

    @property
    def ints(self) -> tuple[int, ...] | None:
        """The elements of an integer or boolean tensor, if all are known numbers."""
        known = self.dtype.is_integral and self.is_concrete
        return cast(tuple[int, ...], self.values) if known else None

    @property
    def scalar(self) -> float | None:
        """The value that all elements share. None if they differ, are unknown or are absent."""
        if not self.values or not self.is_concrete or len(set(self.values)) > 1:
            return None
        return cast(float, self.values[0])

    @property
    def array(self) -> Array | None:
        """The values as a NumPy array, if all are known numbers."""
        if not self.is_concrete:
            return None
        return np.array(self.values, self.dtype.numpy).reshape(cast(Any, self.shape))

    @property
    def elements(self) -> Array | None:
        """The values as an array of objects, which NumPy can rearrange and broadcast."""
        if self.values is None:
            return None
        return np.array(self.values, object).reshape(cast(Any, self.shape))

    def with_shape(self, shape: Iterable[Dim] | None) -> Fact:
        """A tensor of the same type and unknown values."""
        return Fact(self.dtype, shape)

    def with_dtype(self, dtype: DType) -> Fact:
        """A tensor of the same shape and unknown values."""
        return Fact(dtype, self.shape)

    def without_values(self) -> Fact:
        """The same type and shape, with unknown values. It suits an elementwise op's output."""
        return Fact(self.dtype, self.shape, None, tuple(i.without_values() for i in self.items))

    def sharpened_by(self, new: Fact) -> Fact:
        """Merge two facts of the same tensor, keeping the more precise dims and values."""
        if new == self or self.dtype is DType.dynamic or self.shape is None:
            return new
        if new.shape is None or len(new.shape) != len(self.shape):
            return self
        shape = map(_sharper, self.shape, new.shape)
        values = new.values if self.values is None else self.values
        if self.values is not None and new.values is not None:
            values = tuple(map(_sharper, self.values, new.values))
        return Fact(self.dtype, shape, values, new.items or self.items)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Fact)
            and self.shape == other.shape
            and self.dtype is other.dtype
            and self.values == other.values
            and self.items == other.items
        )

    def __hash__(self) -> int:
        return hash((self.dtype, self.shape, self.values))

    def __repr__(self) -> str:
        items = f"<{', '.join(map(str, self.items))}>" if self.items else ""
        return f"{self.dtype}{items}{format_shape(self.shape)}"


_SYMBOLIC = frozenset({Expr, Ratio})


def element_count(dims: Iterable[Dim]) -> Dim:
    return cast(Dim, prod(cast(Any, dims)))


def format_shape(shape: Iterable[object] | None) -> str:
    return "[...]" if shape is None else f"[{', '.join(map(str, shape))}]"


def _sharper(old: Any, new: Any) -> Any:
    return new if _imprecision(new) <= _imprecision(old) else old


def _imprecision(element: Element) -> int:
    """Lower is more precise: numbers, then formulas of input dims, then older derived symbols."""
    formula = element.top if isinstance(element, Ratio) else element
    if not isinstance(formula, Expr):
        return 0
    return 1 + max((symbol.serial for symbol in formula.symbols if symbol.derived), default=0)
