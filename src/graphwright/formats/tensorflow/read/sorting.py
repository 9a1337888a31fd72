"""ArgMax, TopK, sorted search and related ops."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.elementwise import And
from graphwright.ops.indexing import GatherElements, NonZero, ScatterElements
from graphwright.ops.math import IsFinite
from graphwright.ops.reductions import ReduceMin, ReduceSum
from graphwright.ops.sorting import ArgMax, ArgMin, SearchSorted, TopK
from graphwright.ops.support.known import known_int


@reads("ArgMax", "ArgMin")
def arg_extreme(b: Builder, node: TfNode, x: Tensor, axis: Tensor) -> Tensor:
    op = (ArgMax if node.op_type == "ArgMax" else ArgMin)(axis_of(x, known_int(axis, "axis")))
    numbers = b.cast(x, DType.i32) if x.dtype is DType.boolean else x
    return b.cast(b(op, numbers), node.dtype("output_type", DType.i64))


@reads("TopK", "TopKV2")
def top_k(b: Builder, node: TfNode, x: Tensor, k: Tensor | None = None) -> Sequence[Tensor]:
    node.ignore("sorted")  # sorted output is also valid for sorted=False
    count = k or b.constant(node.int("k"), DType.i64)
    values, indices = b.node(TopK(axis_of(x, -1)), x, b.vector(count)).outputs
    return values, b.cast(indices, node.dtype("index_type", DType.i32))


@reads("NthElement")
def nth_element(b: Builder, node: TfNode, x: Tensor, n: Tensor) -> Tensor:
    op = TopK(axis_of(x, -1), largest=node.flag("reverse"))
    return b.gather(b.node(op, x, b.vector(b.add(n, 1))).outputs[0], -1, axis=-1)


@reads("InTopK", "InTopKV2")
def in_top_k(
    b: Builder, node: TfNode, scores: Tensor, targets: Tensor, k: Tensor | None = None
) -> Tensor:
    """Ties are all in the top k. False for an out-of-range target or a row with NaN or inf."""
    wanted = b.unsqueeze(b.cast(targets, DType.i64), 1)
    places = b.maximum(b.minimum(wanted, b.sub(b.size(scores, 1), 1)), 0)
    is_better = b.less(b(GatherElements(1), scores, places), scores)
    better = b.reduce(ReduceSum, b.cast(is_better, DType.i64), [1])
    is_valid = b.reduce(ReduceMin, b(And(), b.equal(wanted, places), b(IsFinite(), scores)), [1])
    return b(And(), is_valid, b.less(better, b.cast(k, DType.i64) if k else node.int("k")))


@reads("LowerBound", "UpperBound")
def bound(b: Builder, node: TfNode, rows: Tensor, values: Tensor) -> Tensor:
    places = b(SearchSorted(right=node.op_type == "UpperBound"), rows, values)
    return b.cast(places, node.dtype("out_type", DType.i32))


@reads("Bucketize")
def bucketize(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    """The boundaries are f32, and TensorFlow compares integers with them as f32 too."""
    values = x if x.dtype is DType.f64 else b.cast(x, DType.f32)
    boundaries = b.constant(np.array(node.floats("boundaries")), values.dtype)
    return b.cast(b(SearchSorted(right=True), boundaries, values), DType.i32)


@reads("InvertPermutation")
def invert_permutation(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b(ScatterElements(), x, x, b.cast(b.range(0, b.size(x, 0)), x.dtype))


@reads("ListDiff")
def list_diff(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Sequence[Tensor]:
    matches = b.reduce(ReduceSum, b.cast(b.equal(b.unsqueeze(x, 1), y), DType.i32), [1])
    kept = b.squeeze(b(NonZero(), b.equal(matches, 0)), 0)
    return b.gather(x, kept), b.cast(kept, node.dtype("out_idx", DType.i32))
