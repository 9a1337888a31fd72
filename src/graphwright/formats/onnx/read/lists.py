"""Sequences and optionals."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.errors import InvalidModel
from graphwright.formats.importing.inputs import declared_fact
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.formats.onnx.read.control import Step
from graphwright.formats.onnx.tensors import spec_of
from graphwright.graph import DType, Tensor
from graphwright.ops import lists as ops
from graphwright.ops.builder import Builder, axis_of
from graphwright.ops.support.fact_join import anonymous


@reads("SequenceEmpty")
def empty(b: Builder, node: OnnxNode) -> Tensor:
    return b(ops.MakeList(node.dtype("dtype", DType.f32)))


@reads("SequenceConstruct")
def construct(b: Builder, node: OnnxNode, first: Tensor, *rest: Tensor) -> Tensor:
    return b(ops.MakeList(first.dtype), first, *rest)


@reads("SequenceLength")
def length(b: Builder, node: OnnxNode, items: Tensor) -> Tensor:
    return b(ops.ListLength(), items)


@reads("SequenceAt")
def at(b: Builder, node: OnnxNode, items: Tensor, position: Tensor) -> Tensor:
    return b(ops.ListItem(), items, b.scalar(position))


@reads("SequenceInsert")
def insert(
    b: Builder, node: OnnxNode, items: Tensor, item: Tensor, position: Tensor | None = None
) -> Tensor:
    return b(ops.ListInsert(), items, item, position and b.scalar(position))


@reads("SequenceErase")
def erase(b: Builder, node: OnnxNode, items: Tensor, position: Tensor | None = None) -> Tensor:
    return b(ops.ListErase(), items, position and b.scalar(position))


@reads("SplitToSequence")
def split(b: Builder, node: OnnxNode, x: Tensor, sizes: Tensor | None = None) -> Tensor:
    keep_dims = node.flag("keepdims", True) or sizes is not None
    return b(ops.SplitToList(axis_of(x, node.int("axis", 0)), keep_dims), x, sizes)


@reads("ConcatFromSequence")
def concat(b: Builder, node: OnnxNode, items: Tensor) -> Tensor:
    return b(ops.ConcatList(node.int("axis"), node.flag("new_axis")), items)


@reads("SequenceMap")
def map_(b: Builder, node: OnnxNode, first: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    def step(body: Builder, iteration: Tensor, *lists: Tensor) -> Step:
        inputs = [
            body(ops.ListItem(), x, iteration) if x.dtype is DType.list else x
            for x in (first, *rest)
        ]
        pairs = zip(lists, node.body("body", body, inputs), strict=True)
        return None, [body(ops.ListInsert(), items, item) for items, item in pairs], []

    types = [spec_of("", port.type).dtype for port in node.message("body", "g").output]
    if None in types:
        raise InvalidModel("its body must declare the types of its outputs")
    empties = [b(ops.MakeList(dtype)) for dtype in types if dtype]
    return b.loop(b(ops.ListLength(), first), None, empties, step)


@reads("Optional")
def optional(b: Builder, node: OnnxNode, value: Tensor | None = None) -> Tensor:
    if value is not None:
        node.ignore("type")
        return b(ops.MakeOptional(), value)
    symbols = b.graph.symbols
    declared = declared_fact(symbols, spec_of("absent", node.message("type", "tp")))
    return b(ops.MakeOptional(anonymous(declared, lambda _: symbols.fresh("n"))))


@reads("OptionalHasElement")
def has_element(b: Builder, node: OnnxNode, x: Tensor | None = None) -> Tensor:
    return b(ops.HasValue(), x) if x and _may_be_optional(x) else b.constant(x is not None)


@reads("OptionalGetElement")
def get_element(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    return b(ops.OptionalValue(), x) if _may_be_optional(x) else x


def _may_be_optional(x: Tensor) -> bool:
    return x.dtype in (DType.optional, DType.dynamic)
