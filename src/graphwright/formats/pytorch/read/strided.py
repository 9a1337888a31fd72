"""Views that repeat or skip elements: broadcasts, diagonals, windows and explicit strides."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Literal, cast

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type, axis_for
from graphwright.formats.pytorch.strides import dense_order, lies_within
from graphwright.formats.pytorch.write_back import written_through
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, Size, axes_of
from graphwright.ops.elementwise import And, FloorMod
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.support.diagonals import Band


@reads("expand", "expand_copy", "broadcast_to")
def expand(
    b: Builder, node: TorchNode, x: Tensor, size: Sequence[Size], implicit: bool = False
) -> Tensor:
    return b.expand(x, [1 if n == -1 else n for n in size])


@reads("expand_as")
def expand_as(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    return b.expand(x, b.shape_of(other))


@reads("broadcast_tensors")
def broadcast_tensors(b: Builder, node: TorchNode, tensors: Sequence[Tensor]) -> list[Tensor]:
    shape = b.shape_of(reduce(lambda x, y: b.expand(x, b.shape_of(y)), tensors))
    return [b.expand(x, shape) for x in tensors]


@reads("meshgrid")
def meshgrid(
    b: Builder, node: TorchNode, tensors: Sequence[Tensor], indexing: Literal["ij", "xy"] = "ij"
) -> list[Tensor]:
    axes = list(range(len(tensors)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shapes = ([-1 if other == axis else 1 for other in range(len(axes))] for axis in axes)
    lines = [b.reshape(x, shape) for x, shape in zip(tensors, shapes, strict=True)]
    return broadcast_tensors(b, node, lines)


@reads("diagonal", "diagonal_copy")
def diagonal(
    b: Builder, node: TorchNode, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    pair = axes_of(x, (dim1, dim2))
    matrices = b.transpose(x, [*(axis for axis in range(x.rank) if axis not in pair), *pair])
    return Band(offset, offset).read(b, matrices, 0)


@reads("linalg_diagonal")
def linalg_diagonal(
    b: Builder, node: TorchNode, x: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1
) -> Tensor:
    return diagonal(b, node, x, offset, dim1, dim2)


@reads("diagonal_scatter")
def diagonal_scatter(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    src: Tensor,
    offset: int = 0,
    dim1: int = 0,
    dim2: int = 1,
) -> Tensor:
    value = b.cast(src, x.dtype)
    return written_through(b, x, lambda x: diagonal(b, node, x, offset, dim1, dim2), value)


@reads("fill_diagonal")
def fill_diagonal(
    b: Builder, node: TorchNode, x: Tensor, fill_value: Scalar, wrap: bool = False
) -> Tensor:
    """With `wrap`, the diagonal of a tall matrix starts again after a gap of one row."""
    if x.rank < 2:
        raise InvalidModel(f"it needs two axes or more, and is given {x.fact}")
    rows, *others = (
        b.unsqueeze(b.range(0, b.size(x, axis)), *range(1, x.rank - axis)) for axis in range(x.rank)
    )
    if wrap:
        if dense_order(node.traced_input) != list(range(x.rank)):
            raise Unsupported("it wraps in a tensor that is not contiguous")
        rows = b(FloorMod(), rows, b.add(b.size(x, 1), 1))
    is_filled = reduce(partial(b, And()), [b.equal(rows, other) for other in others])
    return b.select(is_filled, as_type(b, fill_value, x.dtype), x)


@reads("unfold", "unfold_copy")
def unfold(
    b: Builder, node: TorchNode, x: Tensor, dimension: int, size: Size, step: Size
) -> Tensor:
    if not x.rank:
        return b.slice(b.unsqueeze(x, 0), 0, None, size)
    axis = axis_for(x, dimension)
    starts = b.range(0, b.add(b.sub(b.size(x, axis), size), 1), step)
    windows = b.gather(x, b.add(b.unsqueeze(starts, 1), b.range(0, size)), axis)
    return b.move_axis(windows, axis + 1, -1)


@reads("as_strided", "as_strided_copy", "_reshape_alias")
def as_strided(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    size: Sequence[Size],
    stride: Sequence[Size],
    storage_offset: Size | None = None,
) -> Tensor:
    return _strided(b, x, *_addresses(b, node, x, size, stride, storage_offset))


@reads("as_strided_scatter")
def as_strided_scatter(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    src: Tensor,
    size: Sequence[Size],
    stride: Sequence[Size],
    storage_offset: Size | None = None,
) -> Tensor:
    order, places = _addresses(b, node, x, size, stride, storage_offset)
    return written_through(b, x, lambda x: _strided(b, x, order, places), b.cast(src, x.dtype))


@reads("resize", "resize_as")
def resize(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    size: Sequence[Size] = (),
    the_template: Tensor | None = None,
) -> Tensor:
    """The first elements of the storage, in a new shape."""
    order, result = dense_order(node.traced_input), node.traced_result
    if order is None or dense_order(result) != list(range(len(result.sizes))):
        raise Unsupported("its input has gaps or repeats, or its result is not contiguous")
    if not lies_within(result, node.traced_input):
        raise Unsupported("it grows a tensor, whose new elements are undefined")
    shape = b.shape_of(the_template) if the_template else b.vector(size)
    flat = b.reshape(b.transpose(x, order), [-1])
    return b.reshape(b.slice(flat, 0, None, b.reduce(ReduceProd, shape, [0])), shape)


def _strided(b: Builder, x: Tensor, order: Sequence[int], places: Tensor) -> Tensor:
    return b.gather(b.reshape(b.transpose(x, order), [-1]), places)


def _addresses(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    size: Sequence[Size],
    stride: Sequence[Size],
    offset: Size | None,
) -> tuple[list[int], Tensor]:
    """The order of the input's axes in memory, and where each element is in that order.

    The strides address the input's storage, of which we know only the part that the input covers.
    """
    meta = node.traced_input
    if (order := dense_order(meta)) is None or (
        offset is not None and type(meta.offset) is not int
    ):
        raise Unsupported("its input is a view with gaps or repeats", "Call clone() on it first.")
    first = last = b.constant(0) if offset is None else b.sub(offset, cast(int, meta.offset))
    places = first
    for length, step in zip(size, stride, strict=True):
        places = b.add(b.unsqueeze(places, -1), b.mul(b.range(0, length), step))
        last = b.add(last, b.mul(b.sub(length, 1), step))
    low, high = b.vector([first, last]).fact.entries or (0, 0)
    is_outside = dims.less(low, 0) or dims.at_least(high, x.fact.size)
    is_view = node.op_type == "as_strided"
    if 0 not in size and (is_outside or (is_view and not lies_within(node.traced_result, meta))):
        raise Unsupported("it reads its input's storage outside that input")
    return order, places
