"""Joining, splitting, slicing and padding."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axes_of, axis_of
from graphwright.ops.slicing import Chunks, PadMode, Slice, Split, may_start_before_first

_PAD_MODES: dict[str, PadMode] = {
    "constant": "constant",
    "edge": "edge",
    "reflect": "reflect",
    "wrap": "wrap",
}


def given(b: Builder, node: OnnxNode, tensor: Tensor | None, attribute: str) -> Tensor:
    """A list of integers, which is an input in new opsets and an attribute in old ones."""
    listed: tuple[int, ...] = () if tensor else node.ints(attribute)
    return b.vector(tensor or listed)


@reads("Concat")
def concat(b: Builder, node: OnnxNode, first: Tensor, *rest: Tensor) -> Tensor:
    return b.concat([first, *rest], node.int("axis"))


@reads("Gather")
def gather(b: Builder, node: OnnxNode, x: Tensor, indices: Tensor) -> Tensor:
    return b.gather(x, indices, node.int("axis", 0))


@reads("Split")
def split(b: Builder, node: OnnxNode, x: Tensor, sizes: Tensor | None = None) -> Sequence[Tensor]:
    axis, count = axis_of(x, node.int("axis", 0)), node.int("num_outputs", len(node.outputs))
    if count != len(node.outputs):
        raise InvalidModel(f"num_outputs is {count}, but it has {len(node.outputs)} outputs")
    if sizes is not None and sizes.shape != (0,):
        return b.node(Split(axis, count), x, sizes).outputs
    if node.has("split"):
        return b.split(x, axis, node.ints("split"))
    if node.has("num_outputs") and not (x.shape and dims.mod(x.shape[axis], count) == 0):
        return b.node(Chunks(axis, count), x).outputs
    return b.split(x, axis, count)


@reads("Slice")
def slice_(
    b: Builder,
    node: OnnxNode,
    x: Tensor,
    starts: Tensor | None = None,
    stops: Tensor | None = None,
    axes: Tensor | None = None,
    steps: Tensor | None = None,
) -> Tensor:
    starts, stops = given(b, node, starts, "starts"), given(b, node, stops, "ends")
    count = starts.fact.size if starts.shape is not None else None
    along = axes.fact.ints if axes else node.ints("axes", None)
    if axes is None and along is None and isinstance(count, int):
        along = tuple(range(count))
    if along is not None:
        along = axes_of(x, along)
        strides = steps.fact.ints if steps else (1,) * len(along)
        if strides is not None and not may_start_before_first(x, starts, along, strides):
            return b(Slice(along, strides), x, starts, stops)
    from graphwright.ops.late_axes import SliceAt

    axes = b.vector(axes or along or b.range(0, b.size(starts, 0)))
    steps = b.vector(steps or b.full(b.shape_of(starts), 1, DType.i64))
    return b(SliceAt(clamps_start=True), x, starts, stops, axes, steps)


@reads("Pad")
def pad(
    b: Builder,
    node: OnnxNode,
    x: Tensor,
    pads: Tensor | None = None,
    value: Tensor | None = None,
    axes: Tensor | None = None,
) -> Tensor:
    pads, mode = given(b, node, pads, "pads"), node.choice("mode", "constant", _PAD_MODES)
    blank = "" if x.dtype is DType.string else node.float("value", 0)
    fill = b.scalar(value) if value and value.shape != (0,) else b.constant(blank, x.dtype)
    if axes is None:
        before, after = b.split(pads, 0, 2)
        return b.pad(x, before, after, fill, mode)
    from graphwright.ops.late_axes import PadAt

    if pads.fact.is_concrete and axes.fact.is_concrete and x.shape is not None:
        return PadAt(mode).decompose(b, x, pads, fill, axes)
    return b(PadAt(mode), x, pads, fill, axes)
