"""Gathers, scatters, sorting and searching, CumSum, Roll and other indexing layers."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.formats.ir.read.slicing import along, known_axis, slice_
from graphwright.graph import DType, Tensor
from graphwright.ops import indexing, sorting
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.cumulative import CumSum
from graphwright.ops.dynamic_axes import CumulativeDynamic
from graphwright.ops.elementwise import Negative
from graphwright.ops.indexing import ReverseSequence, Roll
from graphwright.ops.linalg import diagonals
from graphwright.ops.reductions import ReduceProd
from graphwright.ops.shape import Size
from graphwright.ops.support.known import known_ints

_REDUCTIONS: dict[str, indexing.Combine] = {"none": "none", "copy": "none", "mean": "mean"}
_REDUCTIONS |= {"sum": "add", "prod": "mul", "min": "min", "max": "max"}


@reads("GatherND")
def gather_nd(b: Builder, layer: IrLayer, x: Tensor, indices: Tensor) -> Tensor:
    shared = layer.int("batch_dims", 0)
    taken = b(indexing.GatherND(shared), x, indices)
    if layer.opset >= 8 or shared < 2:
        return taken
    batch = b.reduce(ReduceProd, b.sizes(taken, 0, shared), [0])  # opset 5 flattens batch dims
    return b.reshape(taken, [batch, b.sizes(taken, shared)])


@reads("GatherElements")
def gather_elements(b: Builder, layer: IrLayer, x: Tensor, indices: Tensor) -> Tensor:
    return b(indexing.GatherElements(axis_of(x, layer.int("axis"))), x, indices)


@reads("ScatterNDUpdate")
def scatter_nd(b: Builder, layer: IrLayer, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    if indices.shape is not None and updates.shape == (1,) and indices.shape == (len(x.dims),):
        updates = b.scalar(updates)
    if layer.string("reduction", "").lower() == "sub":
        if x.dtype is DType.boolean:
            raise Unsupported("booleans cannot be subtracted")
        return b(indexing.ScatterND("add"), x, indices, b(Negative(), updates))
    return b(
        indexing.ScatterND(layer.choice("reduction", "none", _REDUCTIONS)), x, indices, updates
    )


@reads("ScatterElementsUpdate")
def scatter_elements(
    b: Builder, layer: IrLayer, x: Tensor, indices: Tensor, updates: Tensor, axis: Tensor
) -> Tensor:
    reduction = layer.choice("reduction", "none", _REDUCTIONS)
    op = indexing.ScatterElements(0, reduction, layer.flag("use_init_val", True))
    return along(b, op, axis, x, indices, updates)


@reads("ScatterUpdate")
def scatter_slices(
    b: Builder, layer: IrLayer, x: Tensor, indices: Tensor, updates: Tensor, axis: Tensor
) -> Tensor:
    return along(b, indexing.ScatterSlices(), axis, x, indices, updates)


@reads("SliceScatter")
def slice_scatter(
    b: Builder, layer: IrLayer, x: Tensor, updates: Tensor, *bounds: Tensor
) -> Tensor:
    numbers = b.reshape(b.range(0, b(Size(), x)), b.shape_of(x))
    places = b.unsqueeze(slice_(b, layer, numbers, *bounds), -1)
    return b.reshape(b(indexing.ScatterND(), b.reshape(x, [-1]), places, updates), b.shape_of(x))


@reads("NonZero")
def non_zero(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return b.cast(b(indexing.NonZero(), x), layer.dtype("output_type", DType.i64))


@reads("OneHot")
def one_hot(
    b: Builder, layer: IrLayer, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor
) -> Tensor:
    modes = {"ignore_negative": False, "normalize": True}
    wraps = layer.choice("negative_indices_mode", "ignore_negative", modes)
    values = b.stack([b.scalar(off), b.scalar(on)], 0)
    return b(indexing.OneHot(layer.int("axis"), wraps), indices, depth, values)


@reads("TopK")
def top_k(b: Builder, layer: IrLayer, x: Tensor, k: Tensor) -> Sequence[Tensor]:
    axis = axis_of(x, layer.int("axis"))
    largest = layer.choice("mode", "max", {"max": True, "min": False})
    order = layer.choice("sort", "none", {name: name for name in ("value", "index", "none")})
    layer.ignore("stable")  # our TopK is always stable
    k = b.vector(k)
    if not (x.shape and k.fact.entries and dims.at_most(k.fact.entries[0], x.shape[axis])):
        k = b.minimum(k, b.size(x, axis))
    values, indices = b.node(sorting.TopK(axis, largest), x, k).outputs
    if order == "index" and k.fact.ints != (1,):
        indices = b(sorting.TopK(axis, largest=False), indices, k)
        values = b(indexing.GatherElements(axis), x, indices)
    return values, b.cast(indices, layer.dtype("index_element_type", DType.i32))


@reads("Unique")
def unique(b: Builder, layer: IrLayer, x: Tensor, axis: Tensor | None = None) -> Sequence[Tensor]:
    op = sorting.Unique(known_axis(axis) if axis else None, layer.flag("sorted", True))
    values, first, which, counts = b.node(op, x).outputs
    index, count = (layer.dtype(f"{name}_element_type", DType.i64) for name in ("index", "count"))
    return values, b.cast(first, index), b.cast(which, index), b.cast(counts, count)


@reads("Bucketize")
def bucketize(b: Builder, layer: IrLayer, x: Tensor, bounds: Tensor) -> Tensor:
    if x.dtype is not bounds.dtype:
        x, bounds = b.cast(x, DType.f64), b.cast(bounds, DType.f64)
    found = b(sorting.SearchSorted(right=not layer.flag("with_right_bound", True)), bounds, x)
    return b.cast(found, layer.dtype("output_type", DType.i64))


@reads("SearchSorted")
def search_sorted(b: Builder, layer: IrLayer, rows: Tensor, values: Tensor) -> Tensor:
    found = b(sorting.SearchSorted(layer.flag("right_mode")), rows, values)
    return b.cast(found, layer.dtype("output_type", DType.i64))


@reads("CumSum")
def cum_sum(b: Builder, layer: IrLayer, x: Tensor, axis: Tensor | None = None) -> Tensor:
    total = CumSum(0, layer.flag("exclusive"), layer.flag("reverse"))
    if axis is not None and axis.fact.ints is None:
        return b(CumulativeDynamic(total), x, axis)
    return along(b, total, axis, x) if axis else b(total, x)


@reads("ReverseSequence")
def reverse_sequence(b: Builder, layer: IrLayer, x: Tensor, lengths: Tensor) -> Tensor:
    batch, time = axis_of(x, layer.int("batch_axis", 0)), axis_of(x, layer.int("seq_axis", 1))
    return b(ReverseSequence(batch, time), x, b.cast(lengths, DType.i64))


@reads("Roll")
def roll(b: Builder, layer: IrLayer, x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    return b(Roll(known_ints(axes, "axes")), x, shifts)


@reads("Eye")
def eye(
    b: Builder,
    layer: IrLayer,
    rows: Tensor,
    columns: Tensor,
    k: Tensor,
    batch: Tensor | None = None,
) -> Tensor:
    rows, columns, k = (b.scalar(b.cast(number, DType.i64)) for number in (rows, columns, k))
    matrix = b.cast(b.equal(diagonals(b, rows, columns), k), layer.dtype("output_type"))
    return b.expand(matrix, [batch, 1, 1]) if batch else matrix
