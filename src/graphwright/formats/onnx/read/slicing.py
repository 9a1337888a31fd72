"""Concat, Gather, Split, Slice and Pad."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.slicing import END, Chunks, PadMode, Split
from graphwright.ops.support.strided import sliced

# With a negative step, the standard gives an empty slice for these ends. Exporters and
# onnxruntime take them to mean "through the first element".
_NO_STOP = 2**31 - 1, 2**63 - 1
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
    axis, count = axis_of(x, node.int("axis", 0)), node.int("num_outputs", node.output_count)
    if count != node.output_count:
        raise InvalidModel(f"num_outputs is {count}, but it has {node.output_count} outputs")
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
    if axes is None:
        axes = b.vector(node.ints("axes")) if node.has("axes") else b.range(0, b.size(starts, 0))
    if steps is None:
        count = axes.fact.values
        steps = b.vector([1] * len(count)) if count else b.full(b.shape_of(axes), 1, DType.i64)
    lasts, strides = stops.fact.ints, steps.fact.ints
    if lasts and strides and len(lasts) == len(strides) and min(strides) < 0:
        pairs = zip(lasts, strides, strict=True)
        stops = b.vector(-END if step < 0 and last in _NO_STOP else last for last, step in pairs)
    return sliced(b, x, starts, stops, axes, steps, clamps_start=True)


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
    from graphwright.ops.dynamic_axes import PadDynamic

    if pads.fact.is_concrete and axes.fact.is_concrete and x.shape is not None:
        return PadDynamic(mode).decompose(b, x, pads, fill, axes)
    return b(PadDynamic(mode), x, pads, fill, axes)
