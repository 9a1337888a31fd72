"""Elementwise functions of one tensor."""

from __future__ import annotations

import math
from collections.abc import Callable

from graphwright.errors import Unsupported
from graphwright.formats.mxnet.node import MxNode, reads
from graphwright.formats.mxnet.operands import as_flags, require_floats
from graphwright.formats.mxnet.symbol import MXNET_2
from graphwright.graph import DType, Op, Tensor
from graphwright.ops import math as functions
from graphwright.ops.activations import Clamp, Erf, Tanh
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Ceiling, Exp, Floor, Log, Negative, Not, Power, Sqrt
from graphwright.ops.support.formulas import logarithm, snapped, truncated

Function = Callable[[Builder, Tensor], Tensor]


def _cube_root(b: Builder, x: Tensor) -> Tensor:
    y = b.mul(b(functions.Sign(), x), b.apply(Power(), b(Abs(), x), 1 / 3))
    return snapped(b, x, y, lambda root: b.mul(b.mul(root, root), root))


def _rounded_half_down(b: Builder, x: Tensor) -> Tensor:
    low, high = b(Floor(), x), b(Ceiling(), x)
    return b.select(b.less(b.sub(high, x), b.sub(x, low)), high, low)


# From MXNet 2, the NumPy forms of these give floats for integers.
_REAL: dict[str, Op | Function] = {
    "arccos": functions.Acos(),
    "arccosh": functions.Acosh(),
    "arcsin": functions.Asin(),
    "arcsinh": functions.Asinh(),
    "arctan": functions.Atan(),
    "arctanh": functions.Atanh(),
    "cbrt": _cube_root,
    "cos": functions.Cos(),
    "cosh": functions.Cosh(),
    "degrees": lambda b, x: b.mul(x, 180 / math.pi),
    "erf": Erf(),
    "exp": Exp(),
    "expm1": functions.Expm1(),
    "log": Log(),
    "log10": lambda b, x: logarithm(b, x, 10),
    "log1p": functions.Log1p(),
    "log2": lambda b, x: logarithm(b, x, 2),
    "radians": lambda b, x: b.mul(x, math.pi / 180),
    "rcbrt": lambda b, x: b.div(1, _cube_root(b, x)),
    "reciprocal": functions.Reciprocal(),
    "rsqrt": lambda b, x: b.div(1, b(Sqrt(), x)),
    "sin": functions.Sin(),
    "sinh": functions.Sinh(),
    "sqrt": Sqrt(),
    "tan": functions.Tan(),
    "tanh": Tanh(),
}
_ROUNDINGS: dict[str, Op | Function] = {
    "_contrib_round_ste": functions.RoundAway(),
    "ceil": Ceiling(),
    "fix": truncated,
    "floor": Floor(),
    "rint": _rounded_half_down,
    "round": functions.RoundAway(),
    "trunc": truncated,
}
_OTHERS: dict[str, Op | Function] = {
    "_contrib_sign_ste": functions.Sign(),
    "_npi_absolute": Abs(),
    "_npi_isfinite": functions.IsFinite(),
    "_npi_isinf": functions.IsInf(),
    "_npi_isnan": functions.IsNaN(),
    "_npi_isneginf": functions.IsInf(positive=False),
    "_npi_isposinf": functions.IsInf(negative=False),
    "_npi_logical_not": lambda b, x: b(Not(), as_flags(b, x)),
    "abs": Abs(),
    "logical_not": lambda b, x: b.cast(b(Not(), as_flags(b, x)), x.dtype),
    "negative": Negative(),
    "sign": functions.Sign(),
    "square": lambda b, x: b.mul(x, x),
}
_FUNCTIONS = _REAL | _ROUNDINGS | _OTHERS
_INEXACT = {"cbrt", "erf", "log10", "log2", "rcbrt", "tanh"}  # these may just miss a whole result
_MIXED = {DType.f16, DType.bf16, DType.f32}  # the casts of mixed precision leave other types alone
_NOT_IN_NUMPY = {"abs", "erf", "logical_not", "rcbrt", "round", "rsqrt"}


@reads(*_FUNCTIONS, *(f"_npi_{n}" for n in _FUNCTIONS.keys() - _NOT_IN_NUMPY if n[0] != "_"))
def function(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    name = node.op_type if node.op_type in _FUNCTIONS else node.op_type.removeprefix("_npi_")
    if x.dtype.is_integral and name in _ROUNDINGS:
        return x
    if x.dtype.is_integral and name in _REAL:
        gives_floats = name not in (node.op_type, "reciprocal") and node.version >= MXNET_2
        if name in _INEXACT and not gives_floats:
            raise Unsupported("it truncates to integers, so a rounding error would be off by one")
        y = _applied(b, _REAL[name], b.cast(x, DType.f32))
        return y if gives_floats else b.cast(y, x.dtype)
    if x.dtype.is_integral and name.startswith("_npi_is"):  # runtimes test only floats
        x = b.cast(x, DType.f32)
    return _applied(b, _FUNCTIONS[name], x)


def _applied(b: Builder, function: Op | Function, x: Tensor) -> Tensor:
    return b(function, x) if isinstance(function, Op) else function(b, x)


@reads(
    "BlockGrad",
    "_copy",
    "_copyto",
    "_CrossDeviceCopy",
    "_np_copy",
    "_npi_copy",
    "identity",
    "make_loss",
)
@reads("cast_storage", "_contrib_gradientmultiplier", "stop_gradient")
def identity(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    node.ignore("stype", "scalar", "is_int")
    return x


@reads("_identity_with_attr_like_rhs", "IdentityAttachKLSparseReg")
def first_input(b: Builder, node: MxNode, x: Tensor, other: Tensor | None = None) -> Tensor:
    node.ignore("sparseness_target", "penalty", "momentum")
    return x


@reads("Cast", "cast")
def cast(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    return b.cast(x, node.dtype("dtype"))


@reads("amp_cast")
def float_cast(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    dtype = node.dtype("dtype")
    return b.cast(x, dtype) if x.dtype in _MIXED else x


@reads("amp_multicast")
def common_cast(b: Builder, node: MxNode, *inputs: Tensor) -> list[Tensor]:
    node.ignore("num_outputs")
    choose = min if node.flag("cast_narrow") else max
    floats = [x.dtype for x in inputs if x.dtype in _MIXED]
    dtype = choose(floats, key=lambda dtype: dtype.bits, default=DType.f32)
    return [b.cast(x, dtype) if x.dtype in _MIXED else x for x in inputs]


@reads("clip")
def clip(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    low, high = node.float("a_min"), node.float("a_max")
    if low > high:
        raise Unsupported(f"its a_min, {low}, is above its a_max, {high}")
    if x.dtype.is_float:
        return b(Clamp(low, high), x)
    least, most = x.dtype.limits
    return b.minimum(b.maximum(x, int(max(low, least))), int(min(high, most)))


@reads("smooth_l1")
def smooth_l1(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    require_floats(x)
    steepness, size = node.float("scalar", 1.0) ** 2, b(Abs(), x)
    near, far = b.mul(b.mul(x, x), steepness / 2), b.sub(size, 0.5 / steepness)
    return b.select(b.less(size, 1 / steepness), near, far)


@reads("_contrib_quadratic")
def quadratic(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    require_floats(x)
    slope = b.add(b.mul(x, node.float("a", 0.0)), node.float("b", 0.0))
    return b.add(b.mul(x, slope), node.float("c", 0.0))


@reads("_contrib_div_sqrt_dim")
def div_sqrt_dim(b: Builder, node: MxNode, x: Tensor) -> Tensor:
    return b.div(x, b(Sqrt(), b.cast(b.size(x, -1), x.dtype)))
