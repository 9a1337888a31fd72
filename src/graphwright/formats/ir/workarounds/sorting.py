"""TopK and Unique."""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim
from graphwright.dims.expr import args_of
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.sorting import TopK, Unique
from graphwright.ops.support.axes import resolve_axis
from graphwright.rewrite import Replacement


@workaround(
    TopK,
    fault="Rejects TopK with k = 0 on an axis that is not empty",
    remedy="TopK of at least 1, then a Slice",
    when="k may be 0",
)
def top_zero(b: Patcher, op: TopK, x: Tensor, k: Tensor) -> Replacement:
    if x.shape is None or _is_safe_k(b.root.outputs[0].dims[op.axis], x.shape[op.axis]):
        return None
    k = b.vector(k)
    some = b.scalar(b.minimum(b.maximum(k, 1), b.size(x, op.axis)))
    return [b.slice(best, op.axis, 0, k) for best in b.node(op, x, some).outputs]


def _is_safe_k(count: Dim, size: Dim) -> bool:
    return count == size or all(
        dims.at_least(limit, 1) or limit == size for limit in args_of(count, "min") or [count]
    )


@workaround(
    Unique,
    fault="Fails on Unique of an empty input",
    remedy="The input padded to length 1, and the outputs sliced back",
    when="The input may be empty",
)
def unique_of_nothing(b: Patcher, op: Unique, x: Tensor) -> Replacement:
    if x.shape is None or dims.at_least(b.root.outputs[2].dims[0], 1):
        return None
    if op.axis is None and x.rank != 1:
        x = b.reshape(x, [-1])
    axis = resolve_axis(op.axis or 0, x.rank)
    size = b.vector(b.size(x, axis))
    after = [b.sub(b.maximum(size, 1), size) if i == axis else 0 for i in range(x.rank)]
    values, *vectors = b.node(op, b.pad(x, [0] * x.rank, after)).outputs
    return [b.slice(values, axis, 0, size), *(b.slice(vector, 0, 0, size) for vector in vectors)]


@workaround(
    Unique,
    fault="Needs every output of Unique to keep the order of first occurrence",
    remedy="A sorted Unique, reordered with TopK",
    when="It is not sorted, and an output is unused",
)
def unsorted_unique(b: Patcher, op: Unique, x: Tensor) -> Replacement:
    if op.sorted or all(tensor.consumers for tensor in b.root.outputs):
        return None
    values, first, which, counts = b.node(op.replace(sorted=True), x).outputs
    ascending, count = TopK(0, largest=False), b.shape_of(first)
    first, order = b.node(ascending, first, count).outputs
    _, places = b.node(ascending, order, count).outputs
    values = b.gather(values, order, op.axis or 0)
    return [values, first, b.gather(places, which), b.gather(counts, order)]
