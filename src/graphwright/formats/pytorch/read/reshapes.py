"""Views that keep every element once: reshapes and permutations of axes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from graphwright.dims import equal
from graphwright.errors import Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import axes_for, axis_for
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.support.axes import resolve_axes
from graphwright.ops.support.complex_numbers import conjugate


@reads("view", "view_copy", "_unsafe_view")
def view(b: Builder, node: TorchNode, x: Tensor, size: Sequence[Size]) -> Tensor:
    return b.reshape(x, size)


@reads("reshape")
def reshape(b: Builder, node: TorchNode, x: Tensor, shape: Sequence[Size]) -> Tensor:
    return b.reshape(x, shape)


@reads("view_as", "reshape_as")
def view_as(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    return b.reshape(x, b.shape_of(other))


@reads("flatten", "ravel")
def flatten(
    b: Builder, node: TorchNode, x: Tensor, start_dim: int = 0, end_dim: int = -1
) -> Tensor:
    first, last = axis_for(x, start_dim), axis_for(x, end_dim)
    if first == last:
        return x if x.rank else b.unsqueeze(x, 0)
    merged = reduce(b.mul, [b.size(x, axis) for axis in range(first, last + 1)])
    return b.reshape(x, [b.sizes(x, 0, first), merged, b.sizes(x, last + 1)])


@reads("unflatten")
def unflatten(b: Builder, node: TorchNode, x: Tensor, dim: int, sizes: Sequence[Size]) -> Tensor:
    axis, parts = axis_for(x, dim), list(sizes)
    if -1 in parts:  # Reshape could not infer it where another axis is empty
        others = [size for size in parts if size != -1]
        parts[parts.index(-1)] = reduce(b.div, others, b.size(x, axis))
    return b.reshape(x, [b.sizes(x, 0, axis), *parts, b.sizes(x, axis + 1)])


@reads("unsqueeze", "unsqueeze_copy")
def unsqueeze(b: Builder, node: TorchNode, x: Tensor, dim: int) -> Tensor:
    return b.unsqueeze(x, dim)


@reads("squeeze", "squeeze_copy")
def squeeze(
    b: Builder, node: TorchNode, x: Tensor, dim: int | Sequence[int] | None = None
) -> Tensor:
    """The rest of the program was traced for the rank that the example gave."""
    axes, traced = () if dim == () else axes_for(x, dim), node.traced_input.sizes
    if len(traced) != x.rank:
        raise Unsupported(f"it was traced for rank {len(traced)}, and is given {x.fact}")
    ones = [axis for axis in axes if traced[axis] == 1]
    if any(axis not in ones and equal(x.dims[axis], 1) is not False for axis in axes):
        node.note("a squeeze keeps its dynamic axes, where torch would drop one of size 1")
    return b.squeeze(x, *ones)


@reads("atleast_1d", "atleast_2d", "atleast_3d")
def at_least(b: Builder, node: TorchNode, x: Tensor | Sequence[Tensor]) -> list[Tensor]:
    rank, tensors = int(node.op_type[-2]), [x] if isinstance(x, Tensor) else x
    new_axes = ((0, 1, 2), (0, 2), (2,)) if rank == 3 else (range(rank), (0,))
    return [b.unsqueeze(y, *new_axes[y.rank]) if y.rank < rank else y for y in tensors]


@reads("permute", "permute_copy")
def permute(b: Builder, node: TorchNode, x: Tensor, dims: Sequence[int]) -> Tensor:
    return b.transpose(x, resolve_axes(dims, x.rank)) if x.rank else x


@reads("transpose", "transpose_copy", "swapdims")
def transpose(b: Builder, node: TorchNode, x: Tensor, dim0: int, dim1: int) -> Tensor:
    first, second = axis_for(x, dim0), axis_for(x, dim1)
    swaps = {first: second, second: first}
    return x if first == second else b.transpose(x, [swaps.get(a, a) for a in range(x.rank)])


@reads("swapaxes")
def swap_axes(b: Builder, node: TorchNode, x: Tensor, axis0: int, axis1: int) -> Tensor:
    return transpose(b, node, x, axis0, axis1)


@reads("t", "t_copy", "numpy_T")
def reverse_axes(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b.transpose(x, reversed(range(x.rank))) if x.rank > 1 else x


@reads("mT", "mH", "adjoint", "matrix_H")
def matrix_transpose(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    x = x if node.op_type == "mT" else conjugate(b, x)
    return transpose(b, node, x, -2, -1) if x.rank else x


@reads("movedim", "moveaxis")
def move_axes(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    source: int | Sequence[int],
    destination: int | Sequence[int],
) -> Tensor:
    if not x.rank:
        return x
    moved, places = (
        resolve_axes([axes] if isinstance(axes, int) else axes, x.rank)
        for axes in (source, destination)
    )
    perm = [axis for axis in range(x.rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        perm.insert(place, axis)
    return b.transpose(x, perm)
