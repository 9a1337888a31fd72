"""Writing elements or slices at indices along one axis."""

from __future__ import annotations

from typing import Literal

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, as_type, axis_for
from graphwright.formats.pytorch.read.arithmetic import scaled
from graphwright.formats.pytorch.read.gathers import with_axis
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import CumSum
from graphwright.ops.indexing import Combine, ScatterElements, ScatterSlices
from graphwright.ops.slicing import Slice
from graphwright.ops.support.vectors import flat

_Reduce = Literal["sum", "add", "prod", "multiply", "mean", "amax", "amin"]
_COMBINE: dict[_Reduce | None, Combine] = {
    None: "none",
    "sum": "add",
    "add": "add",
    "prod": "mul",
    "multiply": "mul",
    "mean": "mean",
    "amax": "max",
    "amin": "min",
}


@reads("scatter", "scatter_reduce")
def scatter(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | None = None,
    value: Scalar = 0,
    reduce: _Reduce | None = None,
    include_self: bool = True,
) -> Tensor:
    """`src` may be larger than `index`."""
    target, index = with_axis(b, x), with_axis(b, index)
    if 0 in index.dims and {target.rank, max((src or index).rank, 1)} != {index.rank}:
        return x  # an empty index may have any rank
    if src is None:
        updates = b.expand(as_type(b, value, x.dtype), b.shape_of(index))
    else:
        corner = Slice(tuple(range(index.rank)), (1,) * index.rank)
        updates = b(corner, with_axis(b, src), b.vector([0] * index.rank), b.shape_of(index))
    op = ScatterElements(axis_for(x, dim), _COMBINE[reduce], include_self)
    written = _scattered(b, op, target, index, updates)
    return written if x.rank else b.scalar(written)


@reads("scatter_add")
def scatter_add(
    b: Builder, node: TorchNode, x: Tensor, dim: int, index: Tensor, src: Tensor
) -> Tensor:
    return scatter(b, node, x, dim, index, src, reduce="sum")


def _scattered(
    b: Builder, op: ScatterElements, x: Tensor, index: Tensor, updates: Tensor
) -> Tensor:
    """Booleans are combined as integers."""
    dtype = DType.i32 if x.dtype is DType.boolean and op.reduction != "none" else x.dtype
    return b.cast(b(op, b.cast(x, dtype), index, b.cast(updates, dtype)), x.dtype)


@reads("index_reduce")
def index_reduce(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: _Reduce | None,
    include_self: bool = True,
) -> Tensor:
    axis, target = axis_for(x, dim), with_axis(b, x)
    index, source = with_axis(b, index), with_axis(b, b.cast(source, x.dtype))
    if reduce is None:
        written = b(ScatterSlices(axis), target, index, source)
    else:  # onnxruntime's ScatterND has a data race on an index that repeats
        places = b.expand(b.unsqueeze(index, *range(1, x.rank - axis)), b.shape_of(source))
        op = ScatterElements(axis, _COMBINE[reduce], include_self)
        written = _scattered(b, op, target, places, source)
    return written if x.rank else b.scalar(written)


@reads("index_copy")
def index_copy(
    b: Builder, node: TorchNode, x: Tensor, dim: int, index: Tensor, source: Tensor
) -> Tensor:
    return index_reduce(b, node, x, dim, index, source, None)


@reads("index_add")
def index_add(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    alpha: Scalar = 1,
) -> Tensor:
    source = b.cast(source, DType.i32) if source.dtype is DType.boolean else source
    return index_reduce(b, node, x, dim, index, scaled(b, source, alpha), "sum")


@reads("index_fill")
def index_fill(
    b: Builder, node: TorchNode, x: Tensor, dim: int, index: Tensor, value: Scalar
) -> Tensor:
    axis, shaped, index = axis_for(x, dim), with_axis(b, x), with_axis(b, index)
    shape = b.sizes(shaped, 0, axis), b.shape_of(index), b.sizes(shaped, axis + 1)
    return index_copy(b, node, x, dim, index, b.expand(as_type(b, value, x.dtype), shape))


@reads("put")
def put(
    b: Builder, node: TorchNode, x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False
) -> Tensor:
    op = ScatterElements(0, "add" if accumulate else "none")
    return b.reshape(_scattered(b, op, flat(b, x), flat(b, index), flat(b, source)), b.shape_of(x))


@reads("masked_scatter")
def masked_scatter(b: Builder, node: TorchNode, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Counting the mask keeps every shape static. A spare first element serves a count of 0."""
    mask = b.expand(b.cast(mask, DType.boolean), b.shape_of(x))
    counts = b(CumSum(0), b.cast(flat(b, mask), DType.i64))
    supply = b.concat([b.constant([0], x.dtype), flat(b, b.cast(source, x.dtype))], 0)
    return b.select(mask, b.reshape(b.gather(supply, counts), b.shape_of(mask)), x)
