"""Comparisons, tests of numbers, and logical and bitwise ops."""

from __future__ import annotations

from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import Scalar, arithmetic_operands, promoted
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ew
from graphwright.ops import math as ops
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceMax
from graphwright.ops.support.complex_numbers import magnitude, parts

_COMPARISONS: dict[str, Op] = {
    name: op
    for names, op in (
        (("eq",), ew.Equal()),
        (("ne", "not_equal"), ew.NotEqual()),
        (("lt", "less"), ew.Less()),
        (("le", "less_equal"), ew.LessEqual()),
        (("gt", "greater"), ew.Greater()),
        (("ge", "greater_equal"), ew.GreaterEqual()),
    )
    for name in names
}
_TESTS: dict[str, Op] = {
    "isfinite": ops.IsFinite(),
    "isinf": ops.IsInf(),
    "isnan": ops.IsNaN(),
    "isneginf": ops.IsInf(positive=False),
    "isposinf": ops.IsInf(negative=False),
}
_LOGICAL: dict[str, Op] = {"and": ew.And(), "or": ew.Or(), "xor": ew.Xor()}
_BITWISE: dict[str, Op] = {"and": ops.BitwiseAnd(), "or": ops.BitwiseOr(), "xor": ops.BitwiseXor()}


@reads(*_COMPARISONS)
def compare(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    op, operands = _COMPARISONS[node.op_type], promoted(b, node, x, other)
    if operands[0].dtype is DType.boolean and not isinstance(op, ew.Equal | ew.NotEqual):
        operands = [b.cast(operand, DType.i32) for operand in operands]
    return b(op, *operands)


@reads(*_TESTS)
def classify(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    op, asks_finite = _TESTS[node.op_type], node.op_type == "isfinite"
    if x.dtype.is_integral:
        return b.full(b.shape_of(x), asks_finite, DType.boolean)
    if x.dtype.is_float:
        return b(op, x)
    return b(ew.And() if asks_finite else ew.Or(), *(b(op, part) for part in parts(b, x)))


@reads("isclose")
def is_close(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    other: Tensor,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Tensor:
    x, y = promoted(b, node, x, other)
    is_same = b.equal(x, y)
    if x.dtype.is_integral:
        x, y = b.cast(x, DType.f32), b.cast(y, DType.f32)
    elif equal_nan:
        is_same = b(ew.Or(), is_same, b(ew.And(), *(b(ew.NotEqual(), z, z) for z in (x, y))))
    error, allowed = magnitude(b, b.sub(x, y)), b.add(b.mul(magnitude(b, y), rtol), atol)
    is_near = b(ew.And(), b(ops.IsFinite(), error), b(ew.LessEqual(), error, allowed))
    return b(ew.Or(), is_same, is_near)


@reads("isin")
def is_in(
    b: Builder,
    node: TorchNode,
    elements: Scalar,
    test_elements: Scalar | None = None,
    test_element: Scalar = 0,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    x, members = promoted(
        b, node, elements, test_element if test_elements is None else test_elements
    )
    found = b.reduce(ReduceMax, b.equal(b.unsqueeze(x, -1), b.reshape(members, [-1])), [-1])
    return b(ew.Not(), found) if invert else found


@reads("logical_and", "logical_or", "logical_xor")
def logical(b: Builder, node: TorchNode, x: Tensor, other: Tensor) -> Tensor:
    op = _LOGICAL[node.op_type.removeprefix("logical_")]
    return b(op, b.cast(x, DType.boolean), b.cast(other, DType.boolean))


@reads("logical_not")
def logical_not(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(ew.Not(), b.cast(x, DType.boolean))


@reads("bitwise_and", "bitwise_or", "bitwise_xor", "__and__", "__or__", "__xor__")
def bitwise(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    x, other = arithmetic_operands(b, node, x, other)
    table = _LOGICAL if x.dtype is DType.boolean else _BITWISE
    return b(table[node.op_type.removeprefix("bitwise").strip("_")], x, other)


@reads("bitwise_not")
def bitwise_not(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b(ew.Not() if x.dtype is DType.boolean else ops.BitwiseNot(), x)


@reads("bitwise_left_shift", "__lshift__")
def shift_left(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    return b(ops.ShiftLeft(), *arithmetic_operands(b, node, x, other))


@reads("bitwise_right_shift", "__rshift__")
def shift_right(b: Builder, node: TorchNode, x: Scalar, other: Scalar) -> Tensor:
    return b(ops.ShiftRight(), *arithmetic_operands(b, node, x, other))
