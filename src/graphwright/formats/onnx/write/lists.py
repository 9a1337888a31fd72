"""Sequences and optionals."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import Op, Tensor
from graphwright.ops import lists as ops
from graphwright.rewrite import Replacement

_PLAIN: dict[type[Op], str] = {
    ops.ListLength: "SequenceLength",
    ops.ListItem: "SequenceAt",
    ops.ListInsert: "SequenceInsert",
    ops.ListErase: "SequenceErase",
    ops.HasValue: "OptionalHasElement",
    ops.OptionalValue: "OptionalGetElement",
}


@writes(*_PLAIN)
def plain(b: OnnxBuilder, op: Op, *inputs: Tensor) -> Replacement:
    return b.onnx(_PLAIN[type(op)], *inputs)


@writes(ops.MakeList)
def make_list(b: OnnxBuilder, op: ops.MakeList, *items: Tensor) -> Replacement:
    return b.onnx("SequenceConstruct", *items) if items else b.onnx("SequenceEmpty", dtype=op.dtype)


@writes(ops.SplitToList)
def split(b: OnnxBuilder, op: ops.SplitToList, *inputs: Tensor) -> Replacement:
    return b.onnx("SplitToSequence", *inputs, axis=op.axis, keepdims=op.keep_dims)


@writes(ops.ConcatList)
def concat(b: OnnxBuilder, op: ops.ConcatList, items: Tensor) -> Replacement:
    return b.onnx("ConcatFromSequence", items, axis=op.axis, new_axis=op.new_axis)


@writes(ops.MakeOptional)
def optional(b: OnnxBuilder, op: ops.MakeOptional, *value: Tensor) -> Replacement:
    return b.onnx("Optional", *value, type=None if value else op.absent)
