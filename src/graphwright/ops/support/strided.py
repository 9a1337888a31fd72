"""Building the formats' Slice and StridedSlice from core ops."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import NamedTuple

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, axes_of
from graphwright.ops.slicing import END, Slice, may_start_before_first


class Masks(NamedTuple):
    """StridedSlice's masks, as sets of index positions. Where they overlap, the first wins."""

    ellipsis: Container[int] = ()
    new_axis: Container[int] = ()
    shrink: Container[int] = ()  # a single index, which removes its axis
    begin: Container[int] = ()  # no start
    end: Container[int] = ()  # no stop


def set_bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]


def sliced(
    b: Builder,
    x: Tensor,
    starts: Tensor,
    stops: Tensor,
    axes: Tensor,
    steps: Tensor,
    *,
    clamps_start: bool,
) -> Tensor:
    """A Slice, or a SliceDynamic if the axes or steps are computed or a start needs clamping."""
    along, strides = axes.fact.ints, steps.fact.ints
    if along is not None and strides is not None:
        along = axes_of(x, along)
        if not (clamps_start and may_start_before_first(x, starts, along, strides)):
            return b(Slice(along, strides), x, starts, stops)
    from graphwright.ops.dynamic_axes import SliceDynamic

    return b(SliceDynamic(clamps_start), x, starts, stops, b.vector(axes), b.vector(steps))


def sized_slice(b: Builder, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    """A size of -1 extends to the end of the axis."""
    starts, sizes = b.vector(begin), b.vector(size)
    count = len(sizes.fact.entries) if sizes.fact.entries is not None else x.rank

    def stop(axis: int) -> Tensor | int:
        length = b.gather(sizes, axis)
        known = length.fact.entries[0] if length.fact.entries else None
        if known == -1:
            return END
        end = b.add(b.gather(starts, axis), length)
        is_size = known is not None and dims.lowest(known) >= 0
        return end if is_size else b.select(b.less(length, 0), END, end)

    stops = b.vector(map(stop, range(count)))
    return b(Slice(tuple(range(count)), (1,) * count), x, starts, stops) if count else x


def strided_slice(
    b: Builder,
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor | None,
    masks: Masks,
    *,
    clamps_start: bool = False,
) -> Tensor:
    """StridedSlice. Axes after an ellipsis are negative, so the rank need not be known."""
    count = next((len(v.fact.values) for v in (begin, end, strides) if v and v.fact.values), None)
    if count is None and begin.shape != (0,):
        raise Unsupported("the number of sliced axes must be known before the model runs")
    entries = range(count or 0)
    dots = [entry for entry in entries if entry in masks.ellipsis]
    if len(dots) > 1:
        raise InvalidModel("the index has more than one ellipsis")

    def numbered(members: list[int]) -> dict[int, int]:
        front = sum(not dots or entry < dots[0] for entry in members)
        return {entry: i if i < front else i - len(members) for i, entry in enumerate(members)}

    added = [entry for entry in entries if entry in masks.new_axis and entry not in dots]
    axes = numbered([entry for entry in entries if entry not in added and entry not in dots])
    shrunk = [entry for entry in axes if entry in masks.shrink]
    result_axes = numbered([entry for entry in entries if entry not in shrunk + dots])
    axes_of(x, axes.values())

    steps = b.vector(strides or [1] * len(entries))
    ranges = {
        entry: axis
        for entry, axis in axes.items()
        if entry not in shrunk
        and not (entry in masks.begin and entry in masks.end and _known(steps, entry) == 1)
    }
    if ranges:
        starts = _bounds(b, ranges, b.vector(begin), steps, masks.begin, (0, -1))
        stops = _bounds(b, ranges, b.vector(end), steps, masks.end, (END, -END))
        along, strides = b.vector(ranges.values()), b.gather(steps, list(ranges))
        x = sliced(b, x, starts, stops, along, strides, clamps_start=clamps_start)
    # Remove the axes farthest from their end first, so that the other axis indices stay valid.
    for entry in sorted(shrunk, key=lambda entry: -abs(axes[entry])):
        x = b.gather(x, b.gather(begin, entry), axes[entry])
    return b.unsqueeze(x, *(result_axes[entry] for entry in added))


def _known(vector: Tensor, entry: int) -> int | None:
    value = vector.fact.entries[entry] if vector.fact.entries else None
    return value if isinstance(value, int) else None


def _bounds(
    b: Builder,
    entries: Iterable[int],
    given: Tensor,
    steps: Tensor,
    absent: Container[int],
    defaults: tuple[int, int],
) -> Tensor:
    """The starts or stops. Masked entries use `defaults`: (positive step, negative step)."""
    forward, backward = defaults

    def bound(entry: int) -> Tensor | int:
        if entry not in absent:
            known = _known(given, entry)
            return b.gather(given, [entry]) if known is None else known
        if (step := _known(steps, entry)) is not None:
            return forward if step > 0 else backward
        return b.select(b.less(b.gather(steps, [entry]), 0), backward, forward)

    return b.vector(map(bound, entries))
