"""Views of a part of a tensor, and the functional forms of writing to them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.write_back import written_through
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder, Size, axis_of
from graphwright.ops.indexing import from_front
from graphwright.ops.slicing import END


@reads("slice", "slice_copy")
def slice_(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: int = 0,
    start: Size | None = None,
    end: Size | None = None,
    step: int = 1,
) -> Tensor:
    if step < 1:
        raise InvalidModel(f"its step is {step}")
    start, end = (max(-END, min(n, END)) if isinstance(n, int) else n for n in (start, end))
    return b.slice(x, dim, start, None if end == END else end, min(step, END))


@reads("select", "select_copy")
def select(b: Builder, node: TorchNode, x: Tensor, dim: int, index: Size) -> Tensor:
    return b.gather(x, index, dim)


@reads("narrow", "narrow_copy")
def narrow(b: Builder, node: TorchNode, x: Tensor, dim: int, start: Size, length: Size) -> Tensor:
    first = from_front(b, b.scalar(b.vector([start])), b.size(x, dim))
    return b.slice(x, dim, first, b.add(first, length))


@reads("slice_scatter")
def slice_scatter(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    src: Tensor,
    dim: int = 0,
    start: Size | None = None,
    end: Size | None = None,
    step: int = 1,
) -> Tensor:
    value = b.cast(src, x.dtype)
    return written_through(b, x, lambda x: slice_(b, node, x, dim, start, end, step), value)


@reads("select_scatter")
def select_scatter(
    b: Builder, node: TorchNode, x: Tensor, src: Tensor, dim: int, index: Size
) -> Tensor:
    return written_through(b, x, lambda x: b.gather(x, index, dim), b.cast(src, x.dtype))


@reads("unbind", "unbind_copy")
def unbind(b: Builder, node: TorchNode, x: Tensor, dim: int = 0) -> list[Tensor]:
    parts = b.split(x, dim, node.output_count) if node.output_count else []
    return [b.squeeze(part, dim) for part in parts]


@reads("split_with_sizes", "split_with_sizes_copy", "unsafe_split_with_sizes")
def split_with_sizes(
    b: Builder, node: TorchNode, x: Tensor, split_sizes: Sequence[Size], dim: int = 0
) -> list[Tensor]:
    return b.split(x, dim, split_sizes)


@reads("split", "split_copy", "unsafe_split")
def split(
    b: Builder, node: TorchNode, x: Tensor, split_size: Size | Sequence[Size], dim: int = 0
) -> list[Tensor]:
    """The number of parts is fixed by the trace."""
    if isinstance(split_size, Sequence):
        return b.split(x, dim, split_size)
    count, whole = node.output_count, x.dims[axis_of(x, dim)]
    (size,) = b.vector([split_size]).fact.ints or (None,)
    if isinstance(whole, int) and size is not None and 0 <= whole - size * (count - 1) <= size:
        return b.split(x, dim, [*[size] * (count - 1), whole - size * (count - 1)])
    return _between(b, x, dim, [b.mul(split_size, index) for index in range(count + 1)])


@reads("chunk", "unsafe_chunk")
def chunk(b: Builder, node: TorchNode, x: Tensor, chunks: int, dim: int = 0) -> list[Tensor]:
    return split(b, node, x, b.div(b.add(b.size(x, dim), chunks - 1), chunks), dim)


@reads("tensor_split", "hsplit", "vsplit", "dsplit")
def tensor_split(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    sections: int | None = None,
    indices: Sequence[Size] = (),
    tensor_indices_or_sections: Tensor | None = None,
    dim: int = 0,
) -> list[Tensor]:
    """Of equal sections, the first ones take the remainder."""
    dim = {"hsplit": min(x.rank - 1, 1), "dsplit": 2}.get(node.op_type, dim)
    given, count = tensor_indices_or_sections, node.output_count
    if given and given.rank:
        indices = [b.gather(given, index) for index in range(count - 1)]
    elif given or sections:
        whole = b.size(x, dim)
        size = b.div(whole, count)
        spare = b.sub(whole, b.mul(size, count))
        indices = [b.add(b.mul(size, index), b.minimum(spare, index)) for index in range(1, count)]
    return _between(b, x, dim, [0, *indices, END])


def _between(b: Builder, x: Tensor, dim: int, bounds: Sequence[Size]) -> list[Tensor]:
    return [b.slice(x, dim, start, stop) for start, stop in pairwise(bounds)]
