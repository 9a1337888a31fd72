"""Advanced indexing: `x[i, :, j]` and `x[mask]`, to read or to write.

The indexed axes are merged into one, and their indices into one index along it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type
from graphwright.formats.pytorch.read.gathers import true_positions
from graphwright.formats.pytorch.read.scatters import index_reduce
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Or
from graphwright.ops.indexing import from_front
from graphwright.ops.support.axes import inverse
from graphwright.ops.support.vectors import flat
from graphwright.ops.support.windows import product

Indices: TypeAlias = Sequence[Tensor | None]

_MASK_TYPES = DType.boolean, DType.u8


class _Subscript(NamedTuple):
    """An index and its axis, or a mask and all of its axes."""

    axes: range
    tensor: Tensor

    @property
    def is_mask(self) -> bool:
        return self.tensor.dtype in _MASK_TYPES

    def extent(self, b: Builder, x: Tensor) -> Tensor:
        return product(b, b.sizes(x, self.axes.start, self.axes.stop))

    def positions(self, b: Builder) -> Tensor:
        return true_positions(b, self.tensor) if self.is_mask else self.tensor


def _subscripts(x: Tensor, indices: Indices) -> list[_Subscript]:
    found, axis = [], 0
    for tensor in indices:
        width = tensor.rank if tensor and tensor.dtype in _MASK_TYPES else 1
        if not width:
            raise Unsupported("one of its masks is a scalar")
        if tensor:
            found.append(_Subscript(range(axis, axis + width), tensor))
        axis += width
    if not found or axis > x.rank:
        raise InvalidModel(f"its indices do not fit {x.fact}")
    return found


class _Merged:
    """`x` with its indexed axes as one: in their place if they are adjacent, and else in front."""

    def __init__(self, b: Builder, x: Tensor, subscripts: Sequence[_Subscript]) -> None:
        axes = [axis for subscript in subscripts for axis in subscript.axes]
        others = [axis for axis in range(x.rank) if axis not in axes]
        self.axis = start = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        self._perm, stop = [*others[:start], *axes, *others[start:]], start + len(axes)
        self.tensor = self._moved = moved = b.transpose(x, self._perm) if len(axes) > 1 else x
        if len(axes) > 1:
            length = product(b, b.sizes(moved, start, stop))
            self.tensor = b.reshape(moved, [b.sizes(moved, 0, start), length, b.sizes(moved, stop)])
        # A negative first index makes the whole one negative, and so it still counts from the end.
        self.index = subscripts[0].positions(b)
        for subscript in subscripts[1:]:
            size, own = subscript.extent(b, x), b.cast(subscript.positions(b), DType.i64)
            own = own if subscript.is_mask else from_front(b, own, size)
            self.index = b.add(b.mul(b.cast(self.index, DType.i64), size), own)

    def restored(self, b: Builder, tensor: Tensor) -> Tensor:
        return b.transpose(b.reshape(tensor, b.shape_of(self._moved)), inverse(self._perm))


@reads("index", "_unsafe_index")
def index(b: Builder, node: TorchNode, x: Tensor, indices: Indices) -> Tensor:
    merged = _Merged(b, x, _subscripts(x, indices))
    return b.gather(merged.tensor, merged.index, merged.axis)


@reads("index_put", "_unsafe_index_put", "_index_put_impl")
def index_put(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    indices: Indices,
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    subscripts, values = _subscripts(x, indices), b.cast(values, x.dtype)
    if values.rank and all(size == 1 for size in values.dims):
        values = b.scalar(values)
    first, later = subscripts[0], x.rank - subscripts[0].axes.stop
    if len(subscripts) == 1 and first.is_mask and values.rank <= later:  # one value for all places
        mask = b.unsqueeze(b.cast(first.tensor, DType.boolean), *range(-later, 0))
        if accumulate:
            values = b(Or(), x, values) if x.dtype is DType.boolean else b.add(x, values)
        return b.select(mask, values, x)
    merged = _Merged(b, x, subscripts)
    target, axis, places = merged.tensor, merged.axis, flat(b, merged.index)
    before, after = b.sizes(target, 0, axis), b.sizes(target, axis + 1)
    values = b.expand(values, [before, b.shape_of(merged.index), after])
    values = b.reshape(values, [before, b.shape_of(places), after])
    written = index_reduce(b, node, target, axis, places, values, "sum" if accumulate else None)
    return merged.restored(b, written)


@reads("_unsafe_masked_index")
def masked_index(
    b: Builder, node: TorchNode, x: Tensor, mask: Tensor, indices: Indices, fill: Scalar
) -> Tensor:
    """Where the mask is false, an index may be out of range."""
    if 0 in x.dims:
        raise Unsupported("its input is empty")
    taken = index(b, node, x, _clamped(b, x, indices))
    return b.select(b.cast(mask, DType.boolean), taken, as_type(b, fill, x.dtype))


@reads("_unsafe_masked_index_put_accumulate")
def masked_accumulate(
    b: Builder, node: TorchNode, x: Tensor, mask: Tensor, indices: Indices, values: Tensor
) -> Tensor:
    if 0 in x.dims:
        return x
    values = b.select(b.cast(mask, DType.boolean), values, 0)
    return index_put(b, node, x, _clamped(b, x, indices), values, accumulate=True)


def _clamped(b: Builder, x: Tensor, indices: Indices) -> Indices:
    def clamp(tensor: Tensor, size: Tensor) -> Tensor:
        return b.minimum(b.maximum(b.cast(tensor, DType.i64), b.sub(0, size)), b.sub(size, 1))

    return [tensor and clamp(tensor, b.size(x, axis)) for axis, tensor in enumerate(indices)]
