"""Sizes, `item`, and Python's arithmetic on them. An int is an i64 scalar, and a float an f64."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from graphwright.errors import Unsupported
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.operands import as_type
from graphwright.formats.pytorch.strides import dense_order
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ew
from graphwright.ops.builder import Builder, Operand, axis_of
from graphwright.ops.math import Round

_ARITHMETIC: dict[str, Op] = {
    "add": ew.Add(),
    "sub": ew.Subtract(),
    "mul": ew.Multiply(),
    "truediv": ew.Divide(),
    "floordiv": ew.FloorDivide(),
    "mod": ew.FloorMod(),
    "sym_max": ew.Maximum(),
    "sym_min": ew.Minimum(),
}
_COMPARISONS: dict[str, Op] = {
    "eq": ew.Equal(),
    "ne": ew.NotEqual(),
    "lt": ew.Less(),
    "le": ew.LessEqual(),
    "gt": ew.Greater(),
    "ge": ew.GreaterEqual(),
}
_UNARY: dict[str, Op] = {
    "neg": ew.Negative(),
    "abs": ew.Abs(),
    "sym_not": ew.Not(),
    "_sym_sqrt": ew.Sqrt(),
    "sym_sqrt": ew.Sqrt(),
}
_ROUNDINGS: dict[str, Op] = {"floor": ew.Floor(), "ceil": ew.Ceiling(), "round": Round()}
_UNROLLED_POWER = 4  # up to this, a power is a product, which inference can follow


@reads("sym_size", "size")
def size(b: Builder, node: TorchNode, x: Tensor, dim: int) -> Tensor:
    return b.size(x, dim)


@reads("sym_numel", "numel")
def element_count(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return _product(b, [b.size(x, axis) for axis in range(x.rank)])


@reads("sym_stride")
def stride(b: Builder, node: TorchNode, x: Tensor, dim: int) -> Tensor:
    order, axis = dense_order(node.traced_input), axis_of(x, dim)
    if order is None:
        raise Unsupported("its input is a view with gaps or repeats")
    return _product(b, [b.size(x, faster) for faster in order[order.index(axis) + 1 :]])


@reads("sym_storage_offset")
def storage_offset(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    if not isinstance(offset := node.traced_input.offset, int):
        raise Unsupported("its input is a view at a dynamic offset")
    return b.constant(offset)


@reads("item", "_local_scalar_dense", "is_nonzero")
def item(b: Builder, node: TorchNode, x: Tensor) -> Tensor:
    return b.cast(b.scalar(x), node.result_type)


@reads(*_ARITHMETIC, domain="python")
def arithmetic(b: Builder, node: TorchNode, x: Operand, y: Operand) -> Tensor:
    return b(_ARITHMETIC[_name(node)], *(as_type(b, n, node.result_type) for n in (x, y)))


@reads(*_COMPARISONS, domain="python")
def comparison(b: Builder, node: TorchNode, x: Operand, y: Operand) -> Tensor:
    numbers = [n if isinstance(n, Tensor) else b.constant(n) for n in (x, y)]
    dtype = DType.f64 if any(n.dtype.is_float for n in numbers) else DType.i64
    return b(_COMPARISONS[_name(node)], *(b.cast(n, dtype) for n in numbers))


@reads(*_UNARY, domain="python")
def unary(b: Builder, node: TorchNode, x: Operand) -> Tensor:
    return b(_UNARY[_name(node)], as_type(b, x, node.result_type))


@reads("pos", "trunc", "sym_int", "sym_float", domain="python")
def cast(b: Builder, node: TorchNode, x: Operand) -> Tensor:
    return as_type(b, x, node.result_type)


@reads(*_ROUNDINGS, domain="python")
def rounding(b: Builder, node: TorchNode, x: Operand) -> Tensor:
    return b(_ROUNDINGS[_name(node)], as_type(b, x, DType.f64))


@reads("and_", "or_", domain="python")
def logic(b: Builder, node: TorchNode, x: Operand, y: Operand) -> Tensor:
    from graphwright.ops.math import BitwiseAnd, BitwiseOr

    ops = (ew.And, ew.Or) if node.result_type is DType.boolean else (BitwiseAnd, BitwiseOr)
    return b(ops[_name(node) == "or_"](), *(as_type(b, n, node.result_type) for n in (x, y)))


@reads("pow", domain="python")
def power(b: Builder, node: TorchNode, x: Operand, y: Operand) -> Tensor:
    base = as_type(b, x, node.result_type)
    if isinstance(y, int) and 0 < y <= _UNROLLED_POWER:
        return reduce(b.mul, [base] * y)
    return b(ew.Power(), base, as_type(b, y, node.result_type))


@reads("lshift", "rshift", domain="python")
def shift(b: Builder, node: TorchNode, x: Operand, y: Operand) -> Tensor:
    op = ew.Multiply() if _name(node) == "lshift" else ew.FloorDivide()
    return b.apply(op, x, b.apply(ew.Power(), 2, y))


@reads("sym_ite", domain="python")
def choice(b: Builder, node: TorchNode, condition: Operand, x: Operand, y: Operand) -> Tensor:
    then, otherwise = (as_type(b, n, node.result_type) for n in (x, y))
    return b.select(as_type(b, condition, DType.boolean), then, otherwise)


@reads("sym_sum", domain="python")
def total(b: Builder, node: TorchNode, terms: Sequence[Operand]) -> Tensor:
    return reduce(b.add, terms, b.constant(0))


def _name(node: TorchNode) -> str:
    return node.op_type.rpartition("::")[2]


def _product(b: Builder, factors: Sequence[Tensor]) -> Tensor:
    return reduce(b.mul, factors) if factors else b.constant(1)
