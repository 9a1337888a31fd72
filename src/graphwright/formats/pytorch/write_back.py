"""The inverse of a view: a tensor's new content, after one of its views is overwritten."""

from __future__ import annotations

from collections.abc import Callable

from graphwright.errors import Unsupported
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And, Negative, Or
from graphwright.ops.indexing import ScatterND, ScatterSlices
from graphwright.ops.math import IsNaN
from graphwright.ops.shape import Reshaping, Size, Transpose
from graphwright.ops.slicing import Gather, Slice, Split
from graphwright.ops.support.axes import inverse


def written_through(
    b: Builder, parent: Tensor, view_of: Callable[[Tensor], Tensor], value: Tensor
) -> Tensor:
    """`parent`, with `value` in the place of `view_of(parent)`."""
    view = old = view_of(parent)
    whole: Tensor | None = value
    while whole and view is not parent:
        whole, view = _undone(b, view, whole), (*view.operands, parent)[0]
    if whole:
        return whole
    if old.dtype is not parent.dtype or not parent.dtype.is_real:
        raise Unsupported("it writes through a view that is complex, or has another element type")
    return _scattered(b, parent, view_of, old, value)


def _undone(b: Builder, view: Tensor, value: Tensor) -> Tensor | None:
    """The new content of the tensor that one of our ops views. None if the op has no inverse."""
    match view:
        case Tensor(Reshaping(), [x, *_]):
            return b.reshape(value, b.shape_of(x))
        case Tensor(Transpose(perm), _):
            return b.transpose(value, inverse(perm))
        case Tensor(Negative(), _):
            return b(Negative(), value)
        case Tensor(Split(axis), _):
            return b.concat([value if y is view else y for y in view.producer.outputs], axis)
        case Tensor(Slice([axis], [1]), [x, starts, _]):
            before = b.slice(x, axis, None, starts)
            after = b.slice(x, axis, b.add(b.size(before, axis), b.size(view, axis)), None)
            return b.concat([before, value, after], axis)
        case Tensor(Slice([axis], steps), [x, starts, stops]):
            places = b(Slice((0,), steps), b.range(0, b.size(x, axis)), starts, stops)
            return b(ScatterSlices(axis), x, places, value)
        case Tensor(Gather(axis, 0), [x, index]) if index.rank == 0:
            return b(ScatterSlices(axis), x, b.unsqueeze(index, 0), b.unsqueeze(value, axis))
    return None


def _scattered(
    b: Builder, parent: Tensor, view_of: Callable[[Tensor], Tensor], old: Tensor, value: Tensor
) -> Tensor:
    """Any view of the elements' positions says where each of its own elements belongs.

    A position may occur twice. So an element that has not changed goes to a spare last one.
    """
    count, shape = b(Size(), parent), b.shape_of(parent)
    is_kept = b.equal(old, value)
    if parent.dtype.is_float:
        is_kept = b(Or(), is_kept, b(And(), b(IsNaN(), old), b(IsNaN(), value)))
    places = b.select(is_kept, count, view_of(b.reshape(b.range(0, count), shape)))
    flat = b.concat([b.reshape(parent, [-1]), b.constant([0], parent.dtype)], 0)
    flat = b(ScatterND(), flat, b.reshape(places, [-1, 1]), b.reshape(value, [-1]))
    return b.reshape(b.slice(flat, 0, None, count), shape)
