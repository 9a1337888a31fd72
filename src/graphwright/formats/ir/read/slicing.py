"""Concat, Split, Slice, Gather, Pad and Reverse."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Op, Tensor
from graphwright.ops.builder import Builder, axes_of, axis_of
from graphwright.ops.slicing import Gather, PadMode, Split, without_rest
from graphwright.ops.support.known import known_ints
from graphwright.ops.support.strided import Masks, sliced, strided_slice

_PAD_MODES: dict[str, PadMode] = {mode: mode for mode in get_args(PadMode) if mode != "wrap"}


def known_axis(axis: Tensor) -> int:
    listed = known_ints(axis, "axis")
    if len(listed) != 1:
        raise InvalidModel(f"it needs one axis, but has {list(listed)}")
    return listed[0]


def along(b: Builder, op: Op, axis: Tensor, x: Tensor, *others: Tensor) -> Tensor:
    """Apply an op whose `axis` attribute is an input of the layer, either constant or computed."""
    if axis.fact.ints:
        return b(op.replace(axis=axis_of(x, axis.fact.ints[0])), x, *others)
    from graphwright.ops.dynamic_axes import AxisDynamic

    return b(AxisDynamic(op), axis, x, *others)


@reads("Concat")
def concat(b: Builder, layer: IrLayer, first: Tensor, *rest: Tensor) -> Tensor:
    return b.concat([first, *rest], layer.int("axis"))


@reads("Split")
def split(b: Builder, layer: IrLayer, x: Tensor, axis: Tensor) -> Sequence[Tensor]:
    count = layer.int("num_splits")
    if not 0 < count == layer.output_count:
        raise InvalidModel(f"num_splits is {count}, but it has {layer.output_count} outputs")
    return b.split(x, known_axis(axis), count)


@reads("VariadicSplit")
def variadic_split(
    b: Builder, layer: IrLayer, x: Tensor, axis: Tensor, sizes: Tensor
) -> Sequence[Tensor]:
    op, sizes = Split(axis_of(x, known_axis(axis)), layer.output_count), b.vector(sizes)
    if not all(size == -1 or dims.at_least(size, 0) for size in sizes.fact.entries or [-2]):
        sizes = without_rest(b, x, op.axis, sizes)
    return b.node(op, x, sizes).outputs


@reads("Slice")
def slice_(
    b: Builder,
    layer: IrLayer,
    x: Tensor,
    starts: Tensor,
    stops: Tensor,
    steps: Tensor,
    axes: Tensor | None = None,
) -> Tensor:
    starts, stops, axes = b.vector(starts), b.vector(stops), axes or b.range(0, b.size(starts, 0))
    return sliced(b, x, starts, stops, axes, steps, clamps_start=True)


@reads("StridedSlice")
def strided(
    b: Builder, layer: IrLayer, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor | None = None
) -> Tensor:
    def entries(name: str) -> list[int]:
        return [entry for entry, bit in enumerate(layer.ints(f"{name}_mask", ())) if bit]

    masks = Masks(*map(entries, ("ellipsis", "new_axis", "shrink_axis", "begin", "end")))
    return strided_slice(b, x, begin, end, strides, masks, clamps_start=True)


@reads("Gather")
def gather(b: Builder, layer: IrLayer, x: Tensor, indices: Tensor, axis: Tensor) -> Tensor:
    shared = layer.int("batch_dims", 0)
    return along(b, Gather(0, shared + indices.rank if shared < 0 else shared), axis, x, indices)


@reads("Pad")
def pad(
    b: Builder,
    layer: IrLayer,
    x: Tensor,
    before: Tensor,
    after: Tensor,
    value: Tensor | None = None,
) -> Tensor:
    mode = layer.choice("pad_mode", "constant", _PAD_MODES)
    return b.pad(x, before, after, b.scalar(value) if value else 0, mode)


@reads("Reverse")
def reverse(b: Builder, layer: IrLayer, x: Tensor, axes: Tensor) -> Tensor:
    listed = known_ints(axes, "axes")
    if layer.choice("mode", "index", {"index": False, "mask": True}):
        listed = tuple(axis for axis, is_set in enumerate(listed) if is_set)
    for axis in set(axes_of(x, set(listed))):
        x = b.slice(x, axis, None, None, -1)
    return x
