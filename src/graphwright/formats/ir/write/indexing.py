"""Gathers, scatters, NonZero and OneHot."""

from __future__ import annotations

from graphwright import dims
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import indexing as ops
from graphwright.ops.support.axes import resolve_axis
from graphwright.ops.support.known import is_never_negative
from graphwright.rewrite import Replacement

_REDUCTIONS = {"add": "sum", "mul": "prod"}


@writes(ops.GatherND)
def gather_nd(b: LayerBuilder, op: ops.GatherND, x: Tensor, indices: Tensor) -> Replacement:
    return b.layer("GatherND", 8, x, indices, batch_dims=op.batch_dims)


@writes(ops.GatherElements)
def gather_elements(
    b: LayerBuilder, op: ops.GatherElements, x: Tensor, indices: Tensor
) -> Replacement:
    along = resolve_axis(op.axis, x.rank)
    for axis, (size, used) in enumerate(zip(x.dims, b.root.output.dims, strict=True)):
        if axis != along and not dims.equal(size, used):
            # IR needs equal sizes on the other axes. OpenVINO would remove a Slice, then fail.
            x, _ = b.split(x, axis, [b.size(indices, axis), -1])
    return b.layer("GatherElements", 6, x, indices, axis=along)


@writes(ops.ScatterND)
def scatter_nd(
    b: LayerBuilder, op: ops.ScatterND, x: Tensor, indices: Tensor, updates: Tensor
) -> Replacement:
    if op.reduction == "mean":
        return ops.scattered_mean(b, op, x, indices, updates)
    if op.reduction == "none" and is_never_negative(indices):
        return b.layer("ScatterNDUpdate", 4, x, indices, updates)
    reduction = _REDUCTIONS.get(op.reduction, op.reduction)
    return b.layer("ScatterNDUpdate", 15, x, indices, updates, reduction=reduction)


@writes(ops.ScatterElements)
def scatter_elements(
    b: LayerBuilder, op: ops.ScatterElements, x: Tensor, indices: Tensor, updates: Tensor
) -> Replacement:
    if op.reduction == "mean":
        return ops.scattered_mean(b, op, x, indices, updates)
    inputs = x, indices, updates, op.axis
    if op.reduction == "none" and is_never_negative(indices):
        return b.layer("ScatterElementsUpdate", 3, *inputs)
    return b.layer("ScatterElementsUpdate", 12, *inputs, **reduction_of(op))


def reduction_of(op: ops.ScatterElements) -> dict[str, object]:
    reduction = _REDUCTIONS.get(op.reduction, op.reduction)
    return {"reduction": reduction, "use_init_val": op.include_self}


@writes(ops.ScatterSlices)
def scatter_slices(
    b: LayerBuilder, op: ops.ScatterSlices, x: Tensor, indices: Tensor, updates: Tensor
) -> Replacement:
    places = ops.from_front(b, indices, b.size(x, op.axis))
    return b.layer("ScatterUpdate", 3, x, places, updates, op.axis)


@writes(ops.NonZero)
def non_zero(b: LayerBuilder, op: ops.NonZero, x: Tensor) -> Replacement:
    return b.layer("NonZero", 3, b.unsqueeze(x, 0) if x.shape == () else x, output_type=DType.i64)


@writes(ops.OneHot)
def one_hot(
    b: LayerBuilder, op: ops.OneHot, indices: Tensor, depth: Tensor, values: Tensor
) -> Replacement:
    off, on = b.gather(values, 0), b.gather(values, 1)
    return b.layer("OneHot", 1, *op.plain(b, indices, depth), on, off, axis=op.axis)
