"""Joining, splitting, slicing and padding."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.formats.onnx.read.shape import known_ints
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axes_of, axis_of
from graphwright.ops.slicing import PadMode, Slice, Split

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
    if sizes is not None:
        return b.node(Split(axis, count), x, sizes).outputs
    if node.has("split"):
        return b.split(x, axis, node.ints("split"))
    if node.has("num_outputs") and not (x.shape and dims.mod(x.shape[axis], count) == 0):
        part = b.div(b.add(b.size(x, axis), count - 1), count)
        return b.split(x, axis, [*[part] * (count - 1), -1])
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
    along = known_ints(axes, "the axes") if axes else node.ints("axes", None)
    along = axes_of(x, range(len(starts.fact.values or ())) if along is None else along)
    strides = known_ints(steps, "the steps") if steps else (1,) * len(along)
    firsts = starts.fact.entries or ()
    if any(s < 0 and not dims.at_least(f, -1) for f, s in zip(firsts, strides, strict=True)):
        # Going backward from before the first element, ONNX takes that element; Python takes none.
        starts = b.maximum(starts, b.sub(0, b.gather(b.shape_of(x), along)))
    return b(Slice(along, strides), x, starts, stops)


@reads("Pad")
def pad(
    b: Builder,
    node: OnnxNode,
    x: Tensor,
    pads: Tensor | None = None,
    value: Tensor | None = None,
    axes: Tensor | None = None,
) -> Tensor:
    before, after = b.split(given(b, node, pads, "pads"), 0, 2)
    if axes is not None:
        listed = axes_of(x, known_ints(axes, "the axes"))
        places = [listed.index(axis) if axis in listed else -1 for axis in range(x.rank)]
        before, after = (b.gather(b.vector([side, 0]), places) for side in (before, after))
    blank = "" if x.dtype is DType.string else node.float("value", 0)
    fill = b.scalar(value) if value and value.shape != (0,) else b.constant(blank, x.dtype)
    return b.pad(x, before, after, fill, node.choice("mode", "constant", _PAD_MODES))
