"""Elementwise ops on several tensors."""

from __future__ import annotations

from functools import reduce
from math import isfinite

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import as_float, number, promoted
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops import math
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.shape import Rearrangement
from graphwright.ops.support import formulas
from graphwright.ops.support.known import is_never_negative

_PLAIN: dict[str, Op] = {
    name: op
    for names, op in {
        "add elementwise_add grad_add": ops.Add(),
        "subtract elementwise_sub minus": ops.Subtract(),
        "multiply elementwise_mul": ops.Multiply(),
        "maximum elementwise_max": ops.Maximum(),
        "minimum elementwise_min": ops.Minimum(),
        "remainder elementwise_mod": ops.FloorMod(),
        "less_than": ops.Less(),
        "less_equal": ops.LessEqual(),
        "greater_than": ops.Greater(),
        "greater_equal": ops.GreaterEqual(),
    }.items()
    for name in names.split()
}
_LOGIC: dict[str, tuple[Op, Op]] = {
    "and": (ops.And(), math.BitwiseAnd()),
    "or": (ops.Or(), math.BitwiseOr()),
    "xor": (ops.Xor(), math.BitwiseXor()),
}


def _aligned(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The operands in one type. `axis` says where the one of lower rank starts in the other."""
    x, y = promoted(b, x, y)
    if (axis := node.int("axis", -1)) == -1 or x.rank == y.rank or 0 in (x.rank, y.rank):
        return x, y
    short, long = sorted((x, y), key=lambda operand: operand.rank)
    if not 0 <= axis < long.rank:
        raise InvalidModel(f"the axis {axis} is out of range for rank {long.rank}")
    rank = long.rank - axis  # trailing dims of 1 may stick out
    fitted = b.unsqueeze(b.squeeze(short, *range(rank, short.rank)), *range(short.rank, rank))
    return (fitted, y) if short is x else (x, fitted)


@reads(" ".join(_PLAIN), "X Y")
def plain(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    op, (x, y) = _PLAIN[node.op_type], _aligned(b, node, x, y)
    if x.dtype is DType.boolean and isinstance(op, ops.Add | ops.Multiply):
        op = ops.Or() if isinstance(op, ops.Add) else ops.And()
    return b(op, x, y)


def _equal(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    """Paddle takes floats that are very close for equal. Around 1, no two f32 are that close."""
    known = [size for operand in (x, y) if (size := operand.fact.scalar) is not None]
    if x.dtype is not DType.f64 and (x.dtype is not DType.f32 or any(abs(n) >= 1 for n in known)):
        return b.equal(x, y)
    is_near = b.less(b(ops.Abs(), b.sub(x, y)), 1e-8 if node.release < (3, 1) else 1e-15)
    return is_near if any(map(isfinite, known)) else b(ops.Or(), is_near, b.equal(x, y))


@reads("equal not_equal", "X Y")
def equal(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    x, y = _aligned(b, node, x, y)
    if node.op_type == "equal":
        return _equal(b, node, x, y)
    return b(ops.Not(), _equal(b, node, x, y)) if x.dtype.is_float else b(ops.NotEqual(), x, y)


@reads("divide elementwise_div", "X Y")
def divide(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    x, y = _aligned(b, node, x, y)
    if node.declared_type and node.declared_type.is_float:
        x, y = as_float(b, x), as_float(b, y)
    return b.div(x, y)


@reads("floor_divide elementwise_floordiv", "X Y")
def floor_divide(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    return formulas.floor_quotient(b, *_aligned(b, node, x, y))


@reads("elementwise_pow", "X Y")
def power(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    x, y = _aligned(b, node, x, y)
    if not x.dtype.is_integer or is_never_negative(y):
        return b(ops.Power(), x, y)
    # The runtimes disagree on a negative power of 0.
    return b.select(b(ops.And(), b.equal(x, 0), b.less(y, 0)), 0, b(ops.Power(), x, y))


@reads("fmax fmin elementwise_fmax elementwise_fmin", "X Y")
def extreme_number(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    x, y = _aligned(b, node, x, y)
    if x.dtype.is_float:
        x = b.select(b(math.IsNaN(), x), y, x)
        y = b.select(b(math.IsNaN(), y), x, y)
    return b.maximum(x, y) if node.op_type.endswith("max") else b.minimum(x, y)


@reads("heaviside elementwise_heaviside", "X Y")
def heaviside(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    x, y = _aligned(b, node, x, y)
    return b.select(b.equal(x, 0), y, b.cast(b.less(0, x), x.dtype))


@reads(" ".join(f"{kind}_{name}" for kind in ("logical", "bitwise") for name in _LOGIC), "X Y")
def logic(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    kind, name = node.op_type.split("_")
    on_booleans, on_bits = _LOGIC[name]
    if kind == "bitwise" and x.dtype is not DType.boolean:
        return b(on_bits, *promoted(b, x, y))
    return b(on_booleans, b.cast(x, DType.boolean), b.cast(y, DType.boolean))


@reads("bitwise_left_shift bitwise_right_shift", "x y -> out")
def shift(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    is_left = node.op_type == "bitwise_left_shift"
    if not node.flag("is_arithmetic", True) and not (is_left or x.dtype.is_unsigned):
        raise Unsupported("a logical shift of signed integers is not supported")
    return b(math.ShiftLeft() if is_left else math.ShiftRight(), x, y)


def _with_paddles_zeros(b: Builder, x: Tensor) -> Tensor:
    """`scale`, which `-x` and `x * 2` are, adds its bias even if that is 0, so it gives no -0.0."""
    source = x
    while isinstance(source.op, Rearrangement) and len(source.operands[source.op.data]) == 1:
        [source] = source.operands[source.op.data]
    origin = source.producer.origin
    return b.select(b.equal(x, 0), 0, x) if origin and origin.kind == "scale" else x


@reads("atan2", "X1 X2")
def atan2(b: Builder, node: PaddleNode, y: Tensor, x: Tensor) -> Tensor:
    y, x = promoted(b, _with_paddles_zeros(b, y), _with_paddles_zeros(b, x))
    return formulas.atan2(b, *(b.cast(t, DType.f64) if t.dtype.is_integral else t for t in (y, x)))


@reads("copysign", "x y -> out")
def copysign(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    x, y = promoted(b, x, _with_paddles_zeros(b, y))
    size = b(ops.Abs(), x)
    return b.select(formulas.sign_bit(b, as_float(b, y)), b(ops.Negative(), size), size)


@reads("add_n", "*X")
def add_n(b: Builder, node: PaddleNode, terms: list[Tensor]) -> Tensor:
    return reduce(b.add, terms)


@reads("where", "Condition X Y")
def where(b: Builder, node: PaddleNode, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return b.select(b.cast(condition, DType.boolean), *promoted(b, x, y))


@reads("masked_fill", "x mask value -> out")
def masked_fill(b: Builder, node: PaddleNode, x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return b.select(b.cast(mask, DType.boolean), b.cast(value, x.dtype), x)


@reads("lerp", "X Y Weight")
def lerp(b: Builder, node: PaddleNode, x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return b.add(x, b.mul(b.cast(weight, x.dtype), b.sub(y, x)))


@reads("equal_all", "X Y")
def equal_all(b: Builder, node: PaddleNode, x: Tensor, y: Tensor) -> Tensor:
    if x.rank != y.rank:
        return b.constant(False)

    def all_equal(b: Builder, x: Tensor, y: Tensor) -> Tensor:
        return b.reduce(ReduceMin, _equal(b, node, x, y), range(x.rank))

    is_alike = all_equal(b, b.shape_of(x), b.shape_of(y))
    return b.branch(is_alike, lambda b: [all_equal(b, x, y)], lambda b: [b.constant(False)])[0]


@reads("isclose allclose", "Input Other Rtol Atol")
def is_close(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    y: Tensor,
    relative: Tensor | None = None,
    absolute: Tensor | None = None,
) -> Tensor:
    x, y = as_float(b, x), as_float(b, y)
    texts = node.string("rtol", "1e-5"), node.string("atol", "1e-8")
    slack = b.mul(b(ops.Abs(), y), number(b, relative or float(texts[0]), x.dtype))
    least = number(b, absolute or float(texts[1]), x.dtype)
    slack = b.add(slack, b.add(least, 1e-15))  # Paddle allows this much more
    is_near = b(ops.LessEqual(), b(ops.Abs(), b.sub(x, y)), slack)
    close = b(ops.Or(), b.equal(x, y), is_near)
    if node.flag("equal_nan"):
        close = b(ops.Or(), close, b(ops.And(), b(math.IsNaN(), x), b(math.IsNaN(), y)))
    return close if node.op_type == "isclose" else b.reduce(ReduceMin, close, range(close.rank))
