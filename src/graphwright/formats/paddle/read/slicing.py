"""Reading, writing and padding slices."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import axis_in, layout_of, number
from graphwright.formats.paddle.read.values import listed_values
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.indexing import ScatterSlices
from graphwright.ops.slicing import END, PadMode, Slice
from graphwright.ops.support.known import is_never_negative
from graphwright.ops.support.strided import sliced

_BOUNDS = "#StartsTensor|StartsTensorList|starts #EndsTensor|EndsTensorList|ends"
_PAD_MODES: dict[str, PadMode] = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "edge",
    "replicate": "edge",
    "circular": "wrap",
}


def _is_old_and_backward(node: PaddleNode, steps: Tensor) -> bool:
    """Before Paddle 3, a backward slice had other bounds than Python's."""
    return node.release < (3, 0) and min(steps.fact.ints or [-1]) < 0


def _python_stops(b: Builder, stops: Tensor, steps: Tensor) -> Tensor:
    """A backward slice that stops at -1 runs through the first element."""
    return b.select(b.less(steps, 0), b.select(b.equal(stops, -1), -END, stops), stops)


@reads("slice", f"Input {_BOUNDS}")
@reads("strided_slice", f"Input {_BOUNDS} #StridesTensor|StridesTensorList|strides")
def slice_(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    starts: Tensor,
    stops: Tensor,
    steps: Tensor | None = None,
) -> Tensor:
    node.ignore("infer_flags")
    axes, dropped = node.ints("axes"), node.ints("decrease_axis", ())
    if x.dtype is DType.list:
        from graphwright.formats.paddle.read.arrays import item_at, items_between

        return item_at(b, node, x, starts) if dropped else items_between(b, node, x, starts, stops)
    axes, dropped = (tuple(axis_in(x, axis) for axis in listed) for listed in (axes, dropped))
    steps = steps or b.vector([1] * len(axes))
    if is_old := _is_old_and_backward(node, steps):  # any other stop is at least the first element
        sizes = b.gather(b.shape_of(x), axes)
        stops = b.select(b.less(stops, -1), b.maximum(b.add(stops, sizes), 0), stops)
        stops = _python_stops(b, stops, steps)
    if places := [place for place, axis in enumerate(axes) if axis not in dropped]:
        first, last, along, strides = (
            b.gather(vector, places) if dropped else vector
            for vector in (starts, stops, b.vector(axes), steps)
        )
        x = sliced(b, x, first, last, along, strides, clamps_start=is_old)
    for axis in sorted(dropped, reverse=True):
        x = b.gather(x, b.gather(starts, axes.index(axis)), axis)
    return x


@reads("set_value", f"Input {_BOUNDS} #StepsTensorList|steps ValueTensor")
def set_value(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    starts: Tensor,
    stops: Tensor,
    steps: Tensor | None = None,
    value: Tensor | None = None,
) -> Tensor:
    if value:
        node.ignore(*(name for name in node.unread if name.endswith("values")), "shape")
    node.ignore("dtype")
    value = b.cast(value, x.dtype) if value else listed_values(b, node, x.dtype)
    axes = [axis_in(x, axis) for axis in node.ints("axes")]
    dropped, steps = node.ints("decrease_axes", ()), steps or b.vector([1] * len(axes))
    if is_old := _is_old_and_backward(node, steps):
        stops = _python_stops(b, stops, steps)
    indices = {}
    for place, axis in enumerate(axes):
        every = b.range(0, b.size(x, axis))
        start, stop, step = (b.gather(vector, [place]) for vector in (starts, stops, steps))
        if axis in dropped:
            indices[axis] = b.gather(every, start)
        else:
            indices[axis] = sliced(b, every, start, stop, b.vector([0]), step, clamps_start=is_old)
    sizes = [b.size(indices[a], 0) if a in indices else b.size(x, a) for a in range(x.rank)]
    seen = _indexed_sizes(sizes, dropped, node.ints("none_axes", ()))
    return _written(b, x, list(indices.items()), b.reshape(b.expand(value, seen), sizes))


@reads("set_value_with_tensor", "x values #starts #ends #steps")
def set_tensor(b: Builder, node: PaddleNode, x: Tensor, value: Tensor, *bounds: Tensor) -> Tensor:
    starts, stops, steps = bounds
    return set_value(b, node, x, starts, stops, steps, value)


def _indexed_sizes(sizes: Sequence[Size], dropped: Sequence[int], new: Sequence[int]) -> list[Size]:
    """The shape of a slice as Python saw it: without integers' axes, and with those of `None`."""
    seen: list[Size] = []
    for axis, size in enumerate(sizes):
        seen += [1] * new.count(axis) + [size] * (axis not in dropped)
    return seen + [1] * sum(axis >= len(sizes) for axis in new)


def _written(b: Builder, x: Tensor, indices: list[tuple[int, Tensor]], value: Tensor) -> Tensor:
    if not indices:
        return value
    (axis, places), *rest = indices
    part = _written(b, b.gather(x, places, axis), rest, value) if rest else value
    return b(ScatterSlices(axis), x, places, part)


@reads("crop crop_tensor", "X #ShapeTensor|Shape|shape #OffsetsTensor|Offsets|offsets")
def crop(b: Builder, node: PaddleNode, x: Tensor, sizes: Tensor, starts: Tensor) -> Tensor:
    starts = b.vector([0] * x.rank) if starts.shape == (0,) else starts
    stops = b.select(b.less(sizes, 0), END, b.add(starts, sizes))
    return b(Slice(tuple(range(x.rank)), (1,) * x.rank), x, starts, stops)


@reads("pad", "X pad_value")
def pad(b: Builder, node: PaddleNode, x: Tensor, value: Tensor | None = None) -> Tensor:
    pads = node.ints("paddings")
    return b.pad(x, pads[::2], pads[1::2], number(b, value or 0, x.dtype))


@reads("pad2d pad3d", "X #Paddings|paddings")
def pad_image(b: Builder, node: PaddleNode, x: Tensor, pads: Tensor) -> Tensor:
    """`pad2d` lists its axes from the first, and `pad3d` from the last."""
    order = [0, 2] if node.op_type == "pad2d" else [4, 2, 0]
    if x.rank != len(order) + 2:
        raise InvalidModel(f"its input must have rank {len(order) + 2}")
    front, back = ([0], [0]) if layout_of(node, x).channels_last else ([0, 0], [])
    before, after = (
        b.vector([*front, b.gather(pads, [i + side for i in order]), *back]) for side in (0, 1)
    )
    value = number(b, node.float("pad_value|value", 0.0), x.dtype)
    mode = node.choice("mode", "constant", _PAD_MODES)
    if mode == "constant" or is_never_negative(pads):
        return b.pad(x, before, after, value, mode)
    y = b.pad(x, b.maximum(before, 0), b.maximum(after, 0), mode=mode)  # it crops last
    return b.pad(y, b.minimum(before, 0), b.minimum(after, 0))


@reads("partial_concat partial_sum", "*X")
def partial(b: Builder, node: PaddleNode, parts: list[Tensor]) -> Tensor:
    start, length = node.int("start_index", 0), node.int("length", -1)
    stop = None if length < 0 else start + length or None
    total, *rest = (b.slice(part, 1, start, stop) for part in parts)
    if node.op_type == "partial_concat":
        return b.concat([total, *rest], 1)
    for part in rest:
        total = b.add(total, part)
    return total
