"""Concat, split, slice, gather and pad ops."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.slicing import Gather, PadMode, Split
from graphwright.ops.support.known import known_int, known_ints
from graphwright.ops.support.strided import Masks, set_bits, sized_slice, strided_slice

_PAD_MODES: dict[str, PadMode] = {"REFLECT": "reflect", "SYMMETRIC": "symmetric"}


@reads("ConcatV2")
def concat_v2(b: Builder, node: TfNode, *inputs: Tensor) -> Tensor:
    return concat(b, node, inputs[-1], *inputs[:-1])


@reads("Concat")
def concat(b: Builder, node: TfNode, axis: Tensor, *parts: Tensor) -> Tensor:
    return b.concat(parts, known_int(axis, "axis"))


@reads("Pack")
def pack(b: Builder, node: TfNode, *parts: Tensor) -> Tensor:
    return b.stack(parts, node.int("axis", 0))


@reads("Unpack")
def unpack(b: Builder, node: TfNode, x: Tensor) -> Sequence[Tensor]:
    axis = node.int("axis", 0)
    return [b.squeeze(part, axis) for part in b.split(x, axis, node.int("num"))]


@reads("Split")
def split(b: Builder, node: TfNode, axis: Tensor, x: Tensor) -> Sequence[Tensor]:
    return b.split(x, known_int(axis, "axis"), node.int("num_split"))


@reads("SplitV")
def split_v(b: Builder, node: TfNode, x: Tensor, sizes: Tensor, axis: Tensor) -> Sequence[Tensor]:
    op = Split(axis_of(x, known_int(axis, "axis")), node.int("num_split"))
    return b.node(op, x, b.vector(sizes)).outputs


@reads("Slice")
def slice_(b: Builder, node: TfNode, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    return sized_slice(b, x, begin, size)


@reads("StridedSlice")
def strided(b: Builder, node: TfNode, x: Tensor, begin: Tensor, end: Tensor, by: Tensor) -> Tensor:
    names = ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
    masks = Masks(*(set_bits(node.int(f"{name}_mask", 0) & 0xFFFFFFFF) for name in names))
    return strided_slice(b, x, begin, end, by, masks)


@reads("ReverseV2")
def reverse(b: Builder, node: TfNode, x: Tensor, axes: Tensor) -> Tensor:
    for axis in known_ints(axes, "axes"):
        x = b.slice(x, axis, None, None, -1)
    return x


@reads("Gather", "GatherV2", "ResourceGather")
def gather(
    b: Builder, node: TfNode, x: Tensor, indices: Tensor, axis: Tensor | None = None
) -> Tensor:
    node.ignore("validate_indices", "dtype")
    batch_dims = node.int("batch_dims", 0)
    if batch_dims < 0:
        batch_dims += indices.rank
    along = batch_dims if axis is None else known_int(axis, "axis")
    if batch_dims and along == 0:  # with batch_dims, TensorFlow treats axis 0 as unset
        along = batch_dims
    return b(Gather(axis_of(x, along), batch_dims), x, indices)


@reads("Pad", "PadV2", "MirrorPad")
def pad(b: Builder, node: TfNode, x: Tensor, pads: Tensor, value: Tensor | None = None) -> Tensor:
    mode = node.choice("mode", "", _PAD_MODES) if node.op_type == "MirrorPad" else "constant"
    return b.pad(x, b.gather(pads, 0, axis=1), b.gather(pads, 1, axis=1), value or 0, mode)
