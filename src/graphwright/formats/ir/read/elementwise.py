"""Arithmetic, comparison and logic."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.node import OPERATORS, IrLayer, reads
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import elementwise as ops
from graphwright.ops.builder import Builder

REAL = {kind.__name__: kind for kind in (ops.Exp, ops.Log, ops.Sqrt)}
BINARY: dict[str, type[Op]] = {
    "LogicalAnd": ops.And,
    "LogicalOr": ops.Or,
    "LogicalXor": ops.Xor,
    "Xor": ops.Xor,
    **{kind.__name__: kind for kind in (ops.Add, ops.Subtract, ops.Multiply, ops.Power)},
    **{kind.__name__: kind for kind in (ops.Maximum, ops.Minimum, ops.Mod, ops.FloorMod)},
    **{kind.__name__: kind for kind in (ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual)},
    **{kind.__name__: kind for kind in (ops.Greater, ops.GreaterEqual)},
}


def aligned(b: Builder, layer: IrLayer, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Unsqueeze `y` so that NumPy broadcasting matches the layer's `auto_broadcast` mode."""
    modes = {"numpy": False, "none": False, "explicit": False, "pdpd": True}
    from_axis = layer.choice("auto_broadcast", "numpy", modes)
    axis = layer.int("auto_broadcast.auto_broadcast_axis", -1)
    if from_axis and axis >= 0:
        return x, b.unsqueeze(y, *range(y.rank, x.rank - axis))
    return x, y


def on_floats(b: Builder, op: Op, x: Tensor) -> Tensor:
    """Apply a float op. On integers its rounding is up to the runtime, so it is passed through."""
    if x.dtype.is_integral:
        raise Unsupported(f"{op.kind} is not supported on {x.dtype}")
    return b(op, x)


OPERATORS.simple(
    {
        "LogicalNot": ops.Not(),
        **{kind.__name__: kind() for kind in (ops.Abs, ops.Negative, ops.Floor, ops.Ceiling)},
    }
)


@reads(*REAL)
def real(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return on_floats(b, REAL[layer.op_type](), x)


@reads(*BINARY)
def binary(b: Builder, layer: IrLayer, x: Tensor, y: Tensor) -> Tensor:
    return b(BINARY[layer.op_type](), *aligned(b, layer, x, y))


@reads("Divide")
def divide(b: Builder, layer: IrLayer, x: Tensor, y: Tensor) -> Tensor:
    floored = layer.flag("m_pythondiv", True) and x.dtype.is_integer
    return b(ops.FloorDivide() if floored else ops.Divide(), *aligned(b, layer, x, y))


@reads("SquaredDifference")
def squared_difference(b: Builder, layer: IrLayer, x: Tensor, y: Tensor) -> Tensor:
    difference = b.sub(*aligned(b, layer, x, y))
    return b.mul(difference, difference)


@reads("Select")
def select(b: Builder, layer: IrLayer, condition: Tensor, then: Tensor, other: Tensor) -> Tensor:
    return b.select(aligned(b, layer, then, condition)[1], *aligned(b, layer, then, other))


@reads("Convert")
def convert(b: Builder, layer: IrLayer, x: Tensor) -> Tensor:
    return _converted(b, x, layer.dtype("destination_type"))


@reads("ConvertLike")
def convert_like(b: Builder, layer: IrLayer, x: Tensor, like: Tensor) -> Tensor:
    return _converted(b, x, like.dtype)


def _converted(b: Builder, x: Tensor, to: DType) -> Tensor:
    if x.dtype is DType.nf4 and to is not DType.nf4:
        from graphwright.ops.openvino.casts import FromNormalFloat

        return b(FromNormalFloat(to), x)
    return b.cast(x, to)
