"""Concat, Split, Slice, Gather and Pad."""

from __future__ import annotations

from itertools import accumulate, pairwise

from graphwright.formats.onnx.emit import NodeInput, OnnxBuilder, OnnxOp, writes
from graphwright.formats.onnx.write.attributes import fit_attributes
from graphwright.graph import DType, Tensor
from graphwright.ops import slicing as ops
from graphwright.ops.support.axes import resolve_axis
from graphwright.rewrite import Replacement


def written_as(tensor: Tensor, kind: str) -> OnnxOp | None:
    """The tensor's producer op, if that is a lowered standard-domain op of this type."""
    op = tensor.op
    return op if isinstance(op, OnnxOp) and op.type == kind and not op.version else None


def is_whole_shape(tensor: Tensor) -> bool:
    op = written_as(tensor, "Shape")
    return op is not None and not op.attributes


@writes(ops.Concat)
def concat(b: OnnxBuilder, op: ops.Concat, *parts: Tensor) -> Replacement:
    return b.onnx("Concat", *parts, axis=op.axis)


@writes(ops.Chunks, since=18)
def chunks(b: OnnxBuilder, op: ops.Chunks, x: Tensor) -> Replacement:
    return b.onnx("Split", x, axis=op.axis, num_outputs=op.count)


@writes(ops.Split)
def split(b: OnnxBuilder, op: ops.Split, x: Tensor, sizes: Tensor | None = None) -> Replacement:
    if sizes is None:
        return b.onnx("Split", x, axis=op.axis, num_outputs=op.count if b.opset >= 18 else None)
    sizes = b.vector(sizes)
    if -1 in (sizes.fact.entries or ()):
        sizes = ops.without_rest(b, x, op.axis, sizes)
    if b.opset >= 13:
        return b.onnx("Split", x, sizes, axis=op.axis)
    if sizes.fact.ints is not None:
        return b.onnx("Split", x, axis=op.axis, split=sizes.fact.ints)
    edges = accumulate((b.gather(sizes, [i]) for i in range(op.count)), b.add)
    return [b.slice(x, op.axis, start, stop) for start, stop in pairwise([None, *edges])]


@writes(ops.Slice)
def slice_(b: OnnxBuilder, op: ops.Slice, x: Tensor, starts: Tensor, stops: Tensor) -> Replacement:
    if not op.axes:
        return x
    firsts, lasts = starts.fact.ints, stops.fact.ints
    steps = None if set(op.steps) == {1} else op.steps
    if firsts is not None and lasts is not None and steps is None:
        if b.opset < 10:
            return b.onnx("Slice", x, starts=firsts, ends=lasts, axes=op.axes)
        if b.opset >= 15 and is_whole_shape(x):
            end = None if lasts[0] >= ops.END else lasts[0]
            return b.onnx("Shape", x.operands[0], start=firsts[0] or None, end=end)
    b.needs(10, "a Slice with steps or computed bounds")
    if lasts is not None and steps is not None:  # onnxruntime treats a huge end as unbounded
        pairs = zip(lasts, steps, strict=True)
        stops = b.vector(-1 if step < 0 and last >= ops.END else last for last, step in pairs)
    starts, stops = b.vector(starts), b.vector(stops)
    if ops.may_start_before_first(x, starts, op.axes, op.steps):
        stops = ops.python_stops(b, x, starts, stops, b.vector(op.axes), b.vector(op.steps))
    return b.onnx("Slice", x, starts, stops, op.axes, steps)


@writes(ops.Gather)
def gather(b: OnnxBuilder, op: ops.Gather, x: Tensor, indices: Tensor) -> Replacement:
    if b.opset >= 15 and is_whole_shape(x) and (run := indices.fact.ints) and indices.rank == 1:
        first, end = run[0], run[0] + len(run)
        if first >= 0 and run == tuple(range(first, end)):
            return b.onnx("Shape", x.operands[0], start=first, end=end)
    if not op.batch_dims:
        return b.onnx("Gather", x, index_typed(b, indices), axis=op.axis)
    from graphwright.ops.indexing import GatherND

    shared, axis = op.batch_dims, resolve_axis(op.axis, x.rank)
    taken = b(GatherND(shared), b.move_axis(x, axis, shared), b.unsqueeze(indices, -1))
    if axis == shared:
        return taken
    order, end = list(range(taken.rank)), indices.rank + axis - shared
    order[shared:end] = [*order[indices.rank : end], *order[shared : indices.rank]]
    return b.transpose(taken, order)


def index_typed(b: OnnxBuilder, indices: Tensor) -> Tensor:
    kept = indices.dtype in (DType.i32, DType.dynamic)
    return indices if kept else b.cast(indices, DType.i64)


@writes(ops.Pad)
def pad(
    b: OnnxBuilder,
    op: ops.Pad,
    x: Tensor,
    before: Tensor,
    after: Tensor,
    value: Tensor | None = None,
) -> Replacement:
    if op.mode == "symmetric" or (op.mode == "wrap" and b.opset < 19):
        return ops.padded_by_gathering(b, x, before, after, op.mode)
    if b.opset >= 11:
        return write_pad(b, op.mode, x, _joined(b, before, after), value)
    pads, fill = b.vector([before, after]).fact.ints, value.fact.scalar if value else 0
    if pads is None or fill is None or not x.dtype.is_float:
        b.needs(11, "a Pad of integers or by computed amounts")
    if not fit_attributes(x.dtype, fill or 0):
        b.needs(11, "a Pad with a value that f32 cannot hold")
    return b.onnx("Pad", x, pads=pads, mode=op.mode, value=float(fill or 0))


def write_pad(
    b: OnnxBuilder, mode: str, x: Tensor, pads: Tensor, value: Tensor | None, axes: NodeInput = None
) -> Replacement:
    if x.dtype is DType.boolean:
        b.needs(13, "a Pad of booleans")
    fill = value if value and mode == "constant" and value.fact.scalar != 0 else None
    inputs: list[NodeInput] = [x, pads, fill and b.scalar(fill), axes]
    while inputs[-1] is None:
        inputs.pop()
    return b.onnx("Pad", *inputs, mode=mode)


def _joined(b: OnnxBuilder, before: Tensor, after: Tensor) -> Tensor:
    if written_as(before, "Split") and before.producer.outputs == [before, after]:
        return b.vector(before.operands[0])
    return b.vector([before, after])
