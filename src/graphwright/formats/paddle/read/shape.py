"""Ops that copy, reshape, join, split or repeat tensors."""

from __future__ import annotations

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import axis_in, merged
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import And
from graphwright.ops.indexing import Roll
from graphwright.ops.shape import Flatten, Size, Tile
from graphwright.ops.support.known import is_never_negative, known_int, known_ints
from graphwright.ops.support.vectors import flat


@reads("assign share_data memcpy memcpy_d2h memcpy_h2d depend", "X|x _")
@reads("print", "In")
def copy(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    node.ignore(*node.unread)  # they say where it goes, or how it is printed
    return x


@reads("shape shape64", "Input")
def shape(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.cast(b.shape_of(x), DType.i32 if node.op_type == "shape" else DType.i64)


@reads("size numel", "Input")
def size(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Size(), x)


@reads("is_empty")
def is_empty(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b.equal(b(Size(), x), 0)


@reads("reshape reshape2", "X #ShapeTensor|Shape|shape")
def reshape(b: Builder, node: PaddleNode, x: Tensor, sizes: Tensor) -> Tensor:
    """A 0 copies the input's dim, except in Paddle 3 where the input is empty."""
    if node.release >= (3, 0) and x.fact.size == 0:
        return b.reshape(x, sizes)
    if node.release >= (3, 0) and _may_compute_zero(x, sizes):
        return b.reshape(x, [_new_size(b, x, sizes, axis) for axis in range(_length(sizes))])
    return b.reshape(x, sizes, special_zero=True)


def _may_compute_zero(x: Tensor, sizes: Tensor) -> bool:
    """Whether a computed size may be 0 where the input's dim is not."""
    if (entries := sizes.fact.entries) is None:
        return isinstance(sizes.dims[0], int)
    return any(
        not (isinstance(entry, int) or dims.differ(entry, 0) or x.dims[axis : axis + 1] == (entry,))
        for axis, entry in enumerate(entries)
    )


def _new_size(b: Builder, x: Tensor, sizes: Tensor, axis: int) -> Tensor:
    """A size that comes from a shape is never meant to copy a dim, but one that is fed may be."""
    size = b.gather(sizes, axis)
    if axis >= x.rank or size.fact.scalar:
        return size
    if size.fact.scalar == 0:
        return b.size(x, axis)
    if is_never_negative(size):
        return size
    return b.select(b(And(), b.equal(size, 0), b.less(0, b(Size(), x))), b.size(x, axis), size)


@reads("view_shape", "input #dims -> out")
def view(b: Builder, node: PaddleNode, x: Tensor, sizes: Tensor) -> Tensor:
    return b.reshape(x, sizes, special_zero=True)


@reads("flatten flatten_contiguous_range")
def flatten(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    start, last = (axis_in(x, node.int(key, 1)) for key in ("start_axis", "stop_axis"))
    return merged(b, x, start, last + 1) if x.rank else b.unsqueeze(x, 0)


@reads("flatten2")
def to_matrix(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    return b(Flatten(node.int("axis", 1)), x)


@reads("squeeze squeeze2", "X #axes")
def squeeze(b: Builder, node: PaddleNode, x: Tensor, axes: Tensor | None = None) -> Tensor:
    """An axis whose size is not 1 stays. For a dynamic one, the declared rank tells which it is."""
    listed = known_ints(axes, "axes") if axes else ()
    chosen = {axis_in(x, axis) for axis in listed or range(x.rank)} if x.rank else set()
    ones = {axis for axis in chosen if x.dims[axis] == 1}
    unsure = {axis for axis in chosen - ones if not dims.differ(x.dims[axis], 1)}
    if unsure and node.declared_rank == x.rank - len(ones | unsure):
        ones |= unsure
        if not all(dims.at_most(x.dims[axis], 1) for axis in unsure):
            node.note(
                "the dynamic dim that it removes must be 1, whereas Paddle would keep another "
                "size; fix the sizes with --input to have that checked"
            )
    elif unsure:
        raise Unsupported(
            f"its rank depends on whether axis {min(unsure)} has size 1",
            "Give the model's input shapes with --input.",
        )
    return b.squeeze(x, *ones)


@reads("unsqueeze unsqueeze2", "X #AxesTensorList|AxesTensor|axes")
def unsqueeze(b: Builder, node: PaddleNode, x: Tensor, axes: Tensor) -> Tensor:
    """Each axis is a position in the tensor as the earlier ones left it."""
    is_new = [False] * x.rank
    for axis in known_ints(axes, "axes"):
        if not -len(is_new) - 1 <= axis <= len(is_new):
            raise InvalidModel(f"the axis {axis} is out of range")
        is_new.insert(axis % (len(is_new) + 1), True)
    return b.unsqueeze(x, *(axis for axis, new in enumerate(is_new) if new))


@reads("transpose transpose2")
def transpose(b: Builder, node: PaddleNode, x: Tensor) -> Tensor:
    node.ignore("data_format")
    return b.transpose(x, [axis_in(x, axis) for axis in node.ints("perm|axis")])


@reads("concat", "*X #AxisTensor|axis")
def concat(b: Builder, node: PaddleNode, parts: list[Tensor], axis: Tensor) -> Tensor:
    rank = max(part.rank for part in parts)  # Paddle passes over an empty part of any shape
    kept = [part for part in parts if part.rank == rank or part.fact.size != 0]
    return b.concat(
        [part if rank else b.unsqueeze(part, 0) for part in kept], known_int(axis, "axis")
    )


@reads("stack", "*X -> Y")
def stack(b: Builder, node: PaddleNode, parts: list[Tensor]) -> Tensor:
    if len({part.rank for part in parts}) > 1:  # sizes may be a mix of scalars and vectors
        parts = list(map(b.scalar, parts))
    return b.stack(parts, node.int("axis", 0))


@reads("split", "X #SectionsTensorList|sections #AxisTensor|axis")
def split(
    b: Builder, node: PaddleNode, x: Tensor, sizes: Tensor | None = None, axis: Tensor | None = None
) -> list[Tensor]:
    count, along = node.int("num", 0), known_int(axis, "axis") if axis else 0
    if count or not sizes:
        return b.split(x, along, node.output_count)
    return b.split(x, along, [b.gather(sizes, place) for place in range(node.output_count)])


@reads("split_with_num", "X #axis")
def split_evenly(b: Builder, node: PaddleNode, x: Tensor, axis: Tensor) -> list[Tensor]:
    return split(b, node, x, None, axis)


@reads("unbind unstack", "X -> Out|Y")
def unstack(b: Builder, node: PaddleNode, x: Tensor) -> list[Tensor]:
    node.ignore("num")
    axis = node.int("axis", 0)
    return [b.squeeze(part, axis) for part in b.split(x, axis, node.output_count)]


def _length(sizes: Tensor) -> int:
    if not isinstance(length := sizes.dims[0], int):
        raise Unsupported("the rank of its result must be known before the model runs")
    return length


@reads("expand expand_v2", "X #Shape|expand_shapes_tensor|shape")
def expand(b: Builder, node: PaddleNode, x: Tensor, sizes: Tensor) -> Tensor:
    """A size of -1 keeps the input's dim."""
    entries = sizes.fact.entries
    if entries is None or not all(dims.at_least(entry, 0) for entry in entries):
        sizes = b.select(b.less(sizes, 0), 1, sizes)
    return b.expand(x, sizes)


@reads("expand_as expand_as_v2", "X Y|target_tensor")
def expand_as(b: Builder, node: PaddleNode, x: Tensor, like: Tensor | None = None) -> Tensor:
    sizes = node.ints("target_shape", ())
    return b.expand(x, b.shape_of(like)) if like else expand(b, node, x, b.vector(sizes))


@reads("legacy_expand_as", "X target_tensor")
def tile_as(b: Builder, node: PaddleNode, x: Tensor, like: Tensor) -> Tensor:
    return b(Tile(), x, b.div(b.shape_of(like), b.shape_of(x)))


@reads("tile", "X #RepeatTimes|repeat_times_tensor|repeat_times")
@reads("legacy_expand", "X #ExpandTimes|expand_times_tensor|expand_times")
def tile(b: Builder, node: PaddleNode, x: Tensor, repeats: Tensor) -> Tensor:
    extra = _length(repeats) - x.rank
    return b(Tile(), b.unsqueeze(x, *range(extra)), b.vector([*[1] * -extra, repeats]))


@reads("broadcast_tensors", "*X")
def broadcast(b: Builder, node: PaddleNode, parts: list[Tensor]) -> list[Tensor]:
    widest = parts[0]
    for part in parts[1:]:
        widest = b.expand(widest, b.shape_of(part))
    return [b.expand(part, b.shape_of(widest)) for part in parts]


@reads("meshgrid", "*X")
def meshgrid(b: Builder, node: PaddleNode, parts: list[Tensor]) -> list[Tensor]:
    vectors = [flat(b, part) for part in parts]
    sizes = b.vector([b.size(vector, 0) for vector in vectors])
    return [
        b.expand(b.unsqueeze(vector, *range(1, len(vectors) - axis)), sizes)
        for axis, vector in enumerate(vectors)
    ]


@reads("flip reverse", "X #axis")
def flip(b: Builder, node: PaddleNode, x: Tensor, axes: Tensor) -> Tensor:
    for axis in {axis_in(x, axis) for axis in known_ints(axes, "axes") if x.rank}:
        x = b.slice(x, axis, None, None, -1)
    return x


@reads("roll", "X #ShiftsTensor|shifts")
def roll(b: Builder, node: PaddleNode, x: Tensor, shifts: Tensor) -> Tensor:
    if axes := node.ints("axis", ()):
        return b(Roll(tuple(axis_in(x, axis) for axis in axes)), x, shifts)
    return b.reshape(b(Roll((0,)), flat(b, x), shifts), b.shape_of(x))
