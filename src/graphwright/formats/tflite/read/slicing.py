"""Concat, split, slice, gather and pad ops."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.tflite.node import LiteNode, reads
from graphwright.formats.tflite.quantization import rows_at
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.slicing import Gather, PadMode, Split
from graphwright.ops.support.known import known_int, known_ints
from graphwright.ops.support.strided import Masks, set_bits, sized_slice, strided_slice

_PAD_MODES: dict[str, PadMode] = {"REFLECT": "reflect", "SYMMETRIC": "symmetric"}


def _parts(node: LiteNode, option: str) -> int:
    if (count := node.int(option, 0)) != node.output_count:
        raise InvalidModel(f"{option} is {count}, but it has {node.output_count} outputs")
    return count


@reads("CONCATENATION")
def concatenation(b: Builder, node: LiteNode, first: Tensor, *others: Tensor) -> Tensor:
    join = b.stack if first.shape == () else b.concat
    return node.activated(b, join([first, *others], node.int("axis", 0)))


@reads("PACK")
def pack(b: Builder, node: LiteNode, first: Tensor, *others: Tensor) -> Tensor:
    node.ignore("values_count")
    return b.stack([first, *others], node.int("axis", 0))


@reads("UNPACK")
def unpack(b: Builder, node: LiteNode, x: Tensor) -> Sequence[Tensor]:
    axis = node.int("axis", 0)
    return [b.squeeze(part, axis) for part in b.split(x, axis, _parts(node, "num"))]


@reads("SPLIT")
def split(b: Builder, node: LiteNode, axis: Tensor, x: Tensor) -> Sequence[Tensor]:
    return b.split(x, known_int(axis, "axis"), _parts(node, "num_splits"))


@reads("SPLIT_V")
def split_v(b: Builder, node: LiteNode, x: Tensor, sizes: Tensor, axis: Tensor) -> Sequence[Tensor]:
    op = Split(axis_of(x, known_int(axis, "axis")), _parts(node, "num_splits"))
    return b.node(op, x, b.vector(sizes)).outputs


@reads("SLICE")
def slice_(b: Builder, node: LiteNode, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    return sized_slice(b, x, begin, size)


@reads("STRIDED_SLICE")
def strided(
    b: Builder, node: LiteNode, x: Tensor, begin: Tensor, end: Tensor, by: Tensor
) -> Tensor:
    """With `offset`, each end is a length. Unlike in TensorFlow, a masked single index is 0."""
    names = ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
    masks = Masks(*(set_bits(node.int(f"{name}_mask", 0) & 0xFFFFFFFF) for name in names))
    if node.flag("offset"):
        if masks.ellipsis or masks.new_axis or masks.begin:
            raise Unsupported("its ends are offsets, and it has masks that move its starts")
        sizes = b.cast(b.slice(b.shape_of(x), 0, 0, b.size(begin, 0)), begin.dtype)
        end = b.add(b.select(b.less(begin, 0), b.add(begin, sizes), begin), end)
    if firsts := set_bits(node.int("shrink_axis_mask", 0) & node.int("begin_mask", 0)):
        is_first = [entry in firsts for entry in range(known_int(b.size(begin, 0), "rank"))]
        begin = b.select(b.constant(is_first, DType.boolean), 0, begin)
    return strided_slice(b, x, begin, end, by, masks)


@reads("REVERSE_V2")
def reverse(b: Builder, node: LiteNode, x: Tensor, axes: Tensor) -> Tensor:
    for axis in known_ints(axes, "axes"):
        x = b.slice(x, axis, None, None, -1)
    return x


@reads("GATHER")
def gather(b: Builder, node: LiteNode, x: Tensor, indices: Tensor) -> Tensor:
    batch_dims = node.int("batch_dims", 0)
    op = Gather(axis_of(x, node.int("axis", 0)), batch_dims + (batch_dims < 0 and indices.rank))
    x = b.cast(x, DType.i8) if x.dtype.is_integer and x.dtype.bits < 8 else x
    return b(op, x, indices if indices.dtype.bits >= 32 else b.cast(indices, DType.i32))


@reads("EMBEDDING_LOOKUP")
def embedding_lookup(b: Builder, node: LiteNode, indices: Tensor, table: Tensor) -> Tensor:
    return rows_at(b, table, indices)


@reads("PAD", "PADV2", "MIRROR_PAD")
def pad(b: Builder, node: LiteNode, x: Tensor, pads: Tensor, value: Tensor | None = None) -> Tensor:
    is_mirror = node.op_type == "MIRROR_PAD"
    mode = node.choice("mode", "REFLECT", _PAD_MODES) if is_mirror else "constant"
    before, after = (b.gather(pads, side, axis=1) for side in (0, 1))
    return b.pad(x, before, after, b.scalar(value) if value else 0, mode)
