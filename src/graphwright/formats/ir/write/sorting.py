"""TopK, Unique and SearchSorted."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import sorting as ops
from graphwright.rewrite import Replacement


@writes(ops.TopK, since="2023.0")
def top_k(b: LayerBuilder, op: ops.TopK, x: Tensor, k: Tensor) -> Replacement:
    order = {"mode": "max" if op.largest else "min", "sort": "value", "stable": True}
    data = {"axis": op.axis, "index_element_type": DType.i64, **order}
    return b.layer("TopK", 11, x, b.scalar(k), **data)


@writes(ops.Unique, since="2022.3")
def unique(b: LayerBuilder, op: ops.Unique, x: Tensor) -> Replacement:
    axis = () if op.axis is None else (op.axis,)
    types = {"index_element_type": DType.i64, "count_element_type": DType.i64}
    return b.layer("Unique", 10, x, *axis, sorted=op.sorted, **types)


@writes(ops.SearchSorted)
def search_sorted(
    b: LayerBuilder, op: ops.SearchSorted, rows: Tensor, values: Tensor
) -> Replacement:
    if rows.rank > 1:
        return b.layer("SearchSorted", 15, rows, values, right_mode=op.right)
    data = {"with_right_bound": not op.right, "output_type": DType.i64}
    return b.layer("Bucketize", 3, values, rows, **data)
