"""Scatters, OneHot, Bincount, partition and stitch, and index arithmetic."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.cumulative import CumProd
from graphwright.ops.elementwise import Mod, Negative
from graphwright.ops.indexing import Combine, Compress, OneHot, ScatterElements, ScatterND
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.shape import Size
from graphwright.ops.support import shapes

_COMBINATIONS: dict[str, Combine] = {
    "TensorScatterUpdate": "none",
    "TensorScatterAdd": "add",
    "TensorScatterSub": "add",
    "TensorScatterMax": "max",
    "TensorScatterMin": "min",
    "ScatterNdNonAliasingAdd": "add",
    "ScatterNd": "add",
}


@reads("OneHot")
def one_hot(b: Builder, node: TfNode, x: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    op = OneHot(node.int("axis", -1))
    return b(op, b.cast(x, DType.i64), b.cast(depth, DType.i64), b.stack([off, on], 0))


@reads("ScatterNd")
def scatter_nd(b: Builder, node: TfNode, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    return scatter(b, node, b.full(shape, 0, updates.dtype), indices, updates)


@reads(*_COMBINATIONS.keys() - {"ScatterNd"})
def scatter(b: Builder, node: TfNode, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    node.choice("bad_indices_policy", "", dict.fromkeys(("", "DEFAULT", "ERROR")))
    combination = _COMBINATIONS[node.op_type]
    if node.op_type == "TensorScatterSub":
        updates = b(Negative(), updates)
    if x.dtype is DType.boolean and combination != "none":
        counts = b(
            ScatterND(combination), b.cast(x, DType.i32), indices, b.cast(updates, DType.i32)
        )
        return b.less(0, counts)
    return b(ScatterND(combination), x, indices, updates)


@reads("Bincount", "DenseBincount")
def bincount(b: Builder, node: TfNode, x: Tensor, size: Tensor, weights: Tensor) -> Tensor:
    """Empty `weights` count as ones. Values >= `size` go to an extra bin, which is dropped."""
    bins = b.scalar(b.cast(size, DType.i64))
    places = b.minimum(b.cast(x, DType.i64), bins)
    if node.op_type == "Bincount" or x.rank == 0:
        places = b.reshape(places, [-1])
    is_binary, count = node.flag("binary_output"), b(Size(), places)
    amounts = b.full([count], 1, weights.dtype)
    if not is_binary:
        amounts = b.slice(b.concat([b.reshape(weights, [-1]), amounts], 0), 0, 0, count)
    zeros = b.full([b.sizes(places, 0, -1), b.add(bins, 1)], 0, weights.dtype)
    op = ScatterElements(places.rank - 1, "max" if is_binary else "add")
    return b.slice(b(op, zeros, places, b.reshape(amounts, b.shape_of(places))), -1, 0, bins)


def _as_rows(b: Builder, x: Tensor, labels: Tensor) -> Tensor:
    """Flatten the leading axes that `x` shares with `labels` into one."""
    return b.reshape(x, [b(Size(), labels), b.sizes(x, labels.rank)])


@reads("DynamicPartition")
def partition(b: Builder, node: TfNode, x: Tensor, labels: Tensor) -> Sequence[Tensor]:
    rows, flat = _as_rows(b, x, labels), b.reshape(labels, [-1])
    return [b(Compress(0), rows, b.equal(flat, n)) for n in range(node.int("num_partitions"))]


@reads("DynamicStitch", "ParallelDynamicStitch")
def stitch(b: Builder, node: TfNode, *inputs: Tensor) -> Tensor:
    """For a repeated index, the last row wins. A row that no index names is zeros."""
    indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    places = b.vector([b.reshape(labels, [-1]) for labels in indices])
    parts = [_as_rows(b, *pair) for pair in zip(data, indices, strict=True)]
    blank = b.full([1, b.sizes(parts[0], 1)], 0, parts[0].dtype)
    count = b.add(b.reduce(ReduceMax, b.vector([-1, places]), [0]), 1)
    numbers = b.range(1, b.add(b.size(places, 0), 1))
    winners = b(ScatterElements(0, "max"), b.full([count], 0, DType.i64), places, numbers)
    return b.gather(b.concat([blank, *parts], 0), winners)


@reads("UnravelIndex")
def unravel_index(b: Builder, node: TfNode, indices: Tensor, sizes: Tensor) -> Tensor:
    strides = b(CumProd(0, exclusive=True, reverse=True), sizes)
    if indices.rank:
        strides, sizes = b.unsqueeze(strides, 1), b.unsqueeze(sizes, 1)
    return b(Mod(), b.div(indices, strides), sizes)


@reads("BroadcastArgs")
def broadcast_args(b: Builder, node: TfNode, first: Tensor, second: Tensor) -> Tensor:
    return shapes.broadcast_shapes(b, first, second)
