"""The rarer elementwise ops."""

from __future__ import annotations

from collections.abc import Callable

from graphwright.formats.tensorflow.node import OPERATORS, TfNode, reads
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import math as ops
from graphwright.ops.activations import Selu, Softsign
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Ceiling, Floor, Log
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.support import formulas

_PLAIN: dict[str, Op] = {
    "Sin": ops.Sin(),
    "Cos": ops.Cos(),
    "Tan": ops.Tan(),
    "Asin": ops.Asin(),
    "Acos": ops.Acos(),
    "Atan": ops.Atan(),
    "Sinh": ops.Sinh(),
    "Cosh": ops.Cosh(),
    "Asinh": ops.Asinh(),
    "Acosh": ops.Acosh(),
    "Atanh": ops.Atanh(),
    "Expm1": ops.Expm1(),
    "Log1p": ops.Log1p(),
    "Sign": ops.Sign(),
    "IsNan": ops.IsNaN(),
    "IsInf": ops.IsInf(),
    "IsFinite": ops.IsFinite(),
    "BitwiseAnd": ops.BitwiseAnd(),
    "BitwiseOr": ops.BitwiseOr(),
    "BitwiseXor": ops.BitwiseXor(),
    "Invert": ops.BitwiseNot(),
    "Softsign": Softsign(),
    "Selu": Selu(alpha=1.6732632423543772, gamma=1.0507009873554805),
}

# For each op: the input whose zeros force a zero result, and the formula used elsewhere.
_GUARDED: dict[str, tuple[int, Callable[[Builder, Tensor, Tensor], Tensor]]] = {
    "DivNoNan": (1, Builder.div),
    "MulNoNan": (1, Builder.mul),
    "Xdivy": (0, Builder.div),
    "Xlogy": (0, lambda b, x, y: b.mul(x, b(Log(), y))),
    "Xlog1py": (0, lambda b, x, y: b.mul(x, b(ops.Log1p(), y))),
}


OPERATORS.simple(_PLAIN)


@reads(*_GUARDED)
def guarded(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    guard, formula = _GUARDED[node.op_type]
    return b.select(b.equal((x, y)[guard], 0), 0, formula(b, x, y))


@reads("Round", "Rint")
def round_(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return x if x.dtype.is_integer else b(ops.Round(), x)


@reads("Reciprocal", "Inv")
def reciprocal(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.div(1, x)


@reads("TruncateDiv")
def truncate_div(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    quotient = b.div(x, y)
    if x.dtype.is_integer:
        return quotient
    return b.select(b.less(quotient, 0), b(Ceiling(), quotient), b(Floor(), quotient))


@reads("LeftShift", "RightShift")
def shift(b: Builder, node: TfNode, x: Tensor, count: Tensor) -> Tensor:
    """TensorFlow clamps the shift count to [0, bits - 1]."""
    op = ops.ShiftLeft() if node.op_type == "LeftShift" else ops.ShiftRight()
    return b(op, x, b.minimum(b.maximum(count, 0), x.dtype.bits - 1))


@reads("ApproximateEqual")
def approximate_equal(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    return b.less(b(Abs(), b.sub(x, y)), node.float("tolerance", 1e-5))


@reads("Atan2")
def atan2(b: Builder, node: TfNode, y: Tensor, x: Tensor) -> Tensor:
    return formulas.atan2(b, y, x)


@reads("L2Loss")
def l2_loss(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    return b.mul(b.reduce(ReduceSum, b.reshape(b.mul(x, x), [-1]), [0]), 0.5)


@reads("LinSpace")
def lin_space(b: Builder, node: TfNode, start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    """The last element is exactly `stop`, unless `count` is 1."""
    places, gaps = b.range(0, b.scalar(count)), b.maximum(b.sub(b.scalar(count), 1), 1)
    step = b.div(b.sub(stop, start), b.cast(gaps, start.dtype))
    return b.select(
        b.equal(places, gaps), stop, b.add(start, b.mul(step, b.cast(places, start.dtype)))
    )


@reads("Cross")
def cross(b: Builder, node: TfNode, x: Tensor, y: Tensor) -> Tensor:
    ahead, behind = ([b.gather(v, turn, -1) for v in (x, y)] for turn in ([1, 2, 0], [2, 0, 1]))
    return b.sub(b.mul(ahead[0], behind[1]), b.mul(behind[0], ahead[1]))


@reads("ToBool")
def to_bool(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    from graphwright.formats.tensorflow.loops import truth

    return truth(b, x)


@reads("IsVariableInitialized", "VarIsInitializedOp")
def is_initialised(b: Builder, node: TfNode, variable: Tensor) -> Tensor:
    """Always true, since a variable without a value has already been refused."""
    node.ignore("dtype")
    return b.constant(True, DType.boolean)
