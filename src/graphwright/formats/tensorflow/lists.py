"""Representing a TensorList or a TensorArray as dense tensors."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tensorflow.tensors import PartialShape
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.indexing import ScatterND
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.shape import Range
from graphwright.ops.slicing import END, Slice
from graphwright.record import Record


class NeverWritten(InvalidModel):
    """A read of an unwritten list of unknown item shape. It fails in TensorFlow too, if it runs."""


class Items(Record):
    """A list whose items are stacked along axis 0 of `rows`. Unwritten items are zeros.

    Until the first write gives the item shape, the list is "blank": it has only a `count`. Items
    that may differ in size on the `ragged` axes are padded to the largest, and `sizes` holds each
    item's true shape, or END for an unwritten item.
    """

    dtype: DType
    declared: PartialShape = None  # the declared item shape
    grows: bool = False  # a write past the end extends the list
    is_uniform: bool = False  # it is an error to write items of different shapes
    count: Tensor | None = None
    rows: Tensor | None = None
    sizes: Tensor | None = None
    ragged: tuple[int, ...] = ()

    @property
    def has_one_shape(self) -> bool:
        return self.is_uniform or (self.declared is not None and -1 not in self.declared)

    def length(self, b: Builder) -> Tensor:
        """The number of items, as an i64 scalar."""
        return b.size(self.rows, 0) if self.rows else b.local(_present(self.count))

    def holding(self, rows: Tensor) -> Items:
        return self.replace(count=None, rows=rows, sizes=None, ragged=())

    def zeroed(self, b: Builder, shape: Sequence[Size]) -> Items:
        """Fill a blank list with zero items of this shape."""
        return self.holding(b.full([self.length(b), *shape], 0, self.dtype))

    def readable(self, b: Builder, shape: Tensor | PartialShape) -> Items:
        """The list with `rows` set. If blank, its item shape comes from `shape` and `declared`."""
        if self.rows:
            return self
        if isinstance(shape, Tensor) and shape.fact.ints is None:
            return self.zeroed(b, [shape])
        if isinstance(shape, Tensor):
            shape = shape.fact.ints if shape.shape else None
        known = [own for own in (shape, self.declared) if own is not None]
        merged = [max(sizes) for sizes in zip(*known, strict=True)]
        if not known or -1 in merged:
            raise NeverWritten("it reads a list that was never written and has no known item shape")
        return self.zeroed(b, merged)

    def read(self, b: Builder, index: Tensor | int) -> Tensor:
        item = b.gather(_present(self.rows), index)
        return self._cropped(b, item, b.gather(self.sizes, index), 0) if self.sizes else item

    def gathered(self, b: Builder, indices: Tensor | None = None) -> Tensor:
        """Stack the items at `indices`, or all items. They must have the same shape."""
        rows, sizes = _present(self.rows), self.sizes
        if indices is not None and not self._is_all(b, indices):
            rows, sizes = b.gather(rows, indices), sizes and b.gather(sizes, indices)
        return self._cropped(b, rows, b.reduce(ReduceMin, sizes, [0]), 1) if sizes else rows

    def written(self, b: Builder, indices: Tensor, values: Tensor) -> Items:
        """Scatter the rows of `values` to `indices`. The list must already be long enough."""
        if self._is_all(b, indices):
            return self.holding(values)
        items = self._prepared_for(b, values)
        places = b.unsqueeze(b.cast(indices, DType.i64), 1)
        rows, padded = items._padded_alike(b, values)
        sizes = items.sizes and b(ScatterND(), items.sizes, places, _sizes_of_rows(b, values))
        return items.replace(rows=b(ScatterND(), rows, places, padded), sizes=sizes)

    def extended(self, b: Builder, values: Tensor) -> Items:
        """Append the rows of `values`."""
        if _same(self.length(b), 0):
            return self.holding(values)
        items = self._prepared_for(b, values)
        sizes = items.sizes and b.concat([items.sizes, _sizes_of_rows(b, values)], 0)
        return items.replace(rows=b.concat(items._padded_alike(b, values), 0), sizes=sizes)

    def resized(self, b: Builder, length: Tensor) -> Items:
        length = b.cast(length, DType.i64)
        if self.rows is None:
            return self.replace(count=length)
        if length.fact.entries and _same(self.length(b), length.fact.entries[0]):
            return self
        extra = b.sub(length, self.length(b))

        def resized(x: Tensor, fill: int) -> Tensor:
            return b.pad(x, [0] * x.rank, [extra, *[0] * (x.rank - 1)], fill)

        sizes = self.sizes and resized(self.sizes, END)
        return self.replace(rows=resized(self.rows, 0), sizes=sizes)

    def made_ragged(self, b: Builder, axes: Sequence[int], *, is_blank: bool = False) -> Items:
        rows, sizes = _present(self.rows), self.sizes
        if axes and sizes is None:
            unwritten: list[Size] = [self.length(b), rows.rank - 1]
            sizes = b.full(unwritten, END, DType.i64) if is_blank else _sizes_of_rows(b, rows)
        return self.replace(sizes=sizes, ragged=tuple(sorted({*self.ragged, *axes})))

    def _prepared_for(self, b: Builder, values: Tensor) -> Items:
        """Prepare to store `values`: zero-fill a blank list, or mark mismatched axes ragged."""
        if self.rows is None:
            return self.zeroed(b, [b.sizes(values, 1)])
        if self.rows.rank != values.rank:
            raise Unsupported("the items of a list have different ranks")
        pairs = enumerate(zip(self.rows.dims[1:], values.dims[1:], strict=True))
        varying = [axis for axis, (old, new) in pairs if not dims.equal(old, new)]
        return self if self.has_one_shape else self.made_ragged(b, varying)

    def _padded_alike(self, b: Builder, values: Tensor) -> tuple[Tensor, Tensor]:
        def padded(x: Tensor, other: Tensor) -> Tensor:
            after: list[Size] = [0] * x.rank
            for axis in (1 + axis for axis in self.ragged):
                after[axis] = b.maximum(b.sub(b.size(other, axis), b.size(x, axis)), 0)
            return b.pad(x, [0] * x.rank, after) if self.ragged else x

        rows = _present(self.rows)
        return padded(rows, values), padded(values, rows)

    def _cropped(self, b: Builder, x: Tensor, shape: Tensor, first_axis: int) -> Tensor:
        crop = Slice(tuple(first_axis + axis for axis in self.ragged), (1,) * len(self.ragged))
        return b(crop, x, b.vector([0] * len(self.ragged)), b.gather(shape, self.ragged))

    def _is_all(self, b: Builder, indices: Tensor) -> bool:
        """Whether `indices` is provably 0, 1, ..., length - 1."""
        length = self.length(b)
        if indices.shape is None or not _same(length, indices.shape[0]):
            return False
        if indices.shape == (1,):  # any other index would be an error
            return True
        match indices:
            case Tensor(Range(), [start, _, step]):
                return (start.fact.ints, step.fact.ints) == ((0,), (1,))
        values = indices.weight.array().tolist() if indices.weight else indices.fact.ints
        return values is not None and list(values) == list(range(len(values)))


def _same(scalar: Tensor, dim: dims.Dim) -> bool:
    return bool(scalar.fact.entries and dims.equal(scalar.fact.entries[0], dim))


def _sizes_of_rows(b: Builder, rows: Tensor) -> Tensor:
    return b.expand(b.sizes(rows, 1), [b.size(rows, 0), rows.rank - 1])


def _present(tensor: Tensor | None) -> Tensor:
    assert tensor is not None
    return tensor
