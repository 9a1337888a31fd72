"""TopK, Unique and SearchSorted."""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim
from graphwright.dims.expr import args_of
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import sorting as ops
from graphwright.ops.support.axes import resolve_axis, with_dim
from graphwright.rewrite import Replacement


@writes(ops.TopK)
def top_k(b: LayerBuilder, op: ops.TopK, x: Tensor, k: Tensor) -> Replacement:
    order = {"mode": "max" if op.largest else "min", "sort": "value", "stable": True}
    data = {"axis": op.axis, "index_element_type": DType.i64, **order}
    facts = [tensor.fact for tensor in b.root.outputs]
    if x.shape is None or _is_safe_k(facts[0].dims[op.axis], x.shape[op.axis]):
        return b.layer("TopK", 11, x, b.scalar(k), **data)
    # The CPU plugin rejects k = 0 on a non-empty axis.
    k = b.vector(k)
    some = b.scalar(b.minimum(b.maximum(k, 1), b.size(x, op.axis)))
    shape = with_dim(x.shape, op.axis, b.graph.symbols.fresh("n"))
    best = b.emit("TopK", 11, [x, some], [fact.with_shape(shape) for fact in facts], **data)
    return [b.slice(tensor, op.axis, 0, k) for tensor in best]


def _is_safe_k(count: Dim, size: Dim) -> bool:
    return count == size or all(
        dims.at_least(limit, 1) or limit == size for limit in args_of(count, "min") or [count]
    )


@writes(ops.Unique)
def unique(b: LayerBuilder, op: ops.Unique, x: Tensor) -> Replacement:
    if x.shape is not None and not dims.at_least(b.root.outputs[2].dims[0], 1):
        return _unique_of_maybe_empty(b, op, x)
    if not op.sorted and not all(tensor.consumers for tensor in b.root.outputs):
        return _by_first_occurrence(b, op, x)  # the CPU plugin needs every output for this order
    axis = () if op.axis is None else (op.axis,)
    types = {"index_element_type": DType.i64, "count_element_type": DType.i64}
    return b.layer("Unique", 10, x, *axis, sorted=op.sorted, **types)


def _unique_of_maybe_empty(b: LayerBuilder, op: ops.Unique, x: Tensor) -> list[Tensor]:
    """The CPU plugin fails on an empty input, so pad it to length 1 and slice the outputs back."""
    x, axis = (x, resolve_axis(op.axis, x.rank)) if op.axis is not None else (_flat(b, x), 0)
    size = b.vector(b.size(x, axis))
    after = [b.sub(b.maximum(size, 1), size) if i == axis else 0 for i in range(x.rank)]
    values, *vectors = b.node(op, b.pad(x, [0] * x.rank, after)).outputs
    return [b.slice(values, axis, 0, size), *(b.slice(vector, 0, 0, size) for vector in vectors)]


def _flat(b: LayerBuilder, x: Tensor) -> Tensor:
    return x if x.rank == 1 else b.reshape(x, [-1])


def _by_first_occurrence(b: LayerBuilder, op: ops.Unique, x: Tensor) -> list[Tensor]:
    values, first, which, counts = b.node(op.replace(sorted=True), x).outputs
    ascending, count = ops.TopK(0, largest=False), b.shape_of(first)
    first, order = b.node(ascending, first, count).outputs
    _, places = b.node(ascending, order, count).outputs
    values = b.gather(values, order, op.axis or 0)
    return [values, first, b.gather(places, which), b.gather(counts, order)]


@writes(ops.SearchSorted)
def search_sorted(
    b: LayerBuilder, op: ops.SearchSorted, rows: Tensor, values: Tensor
) -> Replacement:
    if rows.rank > 1:
        return b.layer("SearchSorted", 15, rows, values, right_mode=op.right)
    data = {"with_right_bound": not op.right, "output_type": DType.i64}
    return b.layer("Bucketize", 3, values, rows, **data)
