"""Warnings about types that the plugin does not compute in."""

from __future__ import annotations

import numpy as np

from graphwright import dims
from graphwright.formats.exporting.marks import marks_of
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.declared import declared_shape
from graphwright.graph import DType, Node, Op, Parameter, Tensor
from graphwright.graph.search import upstream
from graphwright.ops import elementwise as ops
from graphwright.ops.elementwise import Convert
from graphwright.passes.fuse.guards import is_rounded_nearby
from graphwright.passes.matching import is_power_of_two
from graphwright.rewrite import Replacement

_KEEP_FRACTIONS = ops.Add, ops.Subtract, ops.Negative, ops.Minimum, ops.Maximum, ops.Select
_HALF_CASTS = {
    DType.f16: "OpenVINO drops this cast to f16, so the values are not rounded and do not overflow",
    DType.bf16: "OpenVINO may round this cast to bf16 toward zero, and not to the nearest value",
}


@workaround(
    Parameter,
    Convert,
    fault="Computes f64 as f32",
    remedy="A warning",
    when="The model computes in f64, on anything but sizes",
)
def f64_as_f32(b: Patcher, op: Op, *_: Tensor) -> Replacement:
    x = b.root.output
    if x.dtype is not DType.f64 or x.fact.values is not None:
        return None
    if not all(isinstance(user.op, Convert) for user in x.consumers):
        b.warn("OpenVINO computes f64 as f32, with 7 digits; write ONNX to keep all 16")
    return None


@workaround(
    *(ops.Less, ops.LessEqual, ops.Greater, ops.GreaterEqual, ops.Maximum, ops.Minimum, Convert),
    *(ops.Divide, ops.Mod, ops.FloorMod, "ShiftRight", "ReduceMax", "ReduceMin", "TopK"),
    fault="Holds u32 and u64 as i32, so that a value of 2³¹ or more counts as negative",
    remedy="A warning",
    when="Such a value is ordered, divided or cast, and is not known to be small",
)
def unsigned_as_signed(b: Patcher, op: Op, x: Tensor, *_: Tensor) -> None:
    if x.dtype not in (DType.u32, DType.u64) or (isinstance(op, Convert) and op.to.bits < 32):
        return
    from graphwright.formats.ir.workarounds.magnitudes import fits_f32

    if not fits_f32(x):
        b.warn(f"OpenVINO holds {x.dtype} as i32, so results are wrong for values of 2³¹ or more")


@workaround(
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Power),
    fault="Computes a share of a size in f32, even where the model asks for f64",
    remedy="A warning",
    when="The share is rounded, as in a central crop, and a factor is not exact in f32, "
    "as 0.7 or a ratio of sizes is not",
)
def f64_share_of_size(b: Patcher, op: Op, *operands: Tensor) -> None:
    y = b.root.output
    if y.dtype is not DType.f64 or not is_rounded_nearby(y):
        return
    if marks_of(b.root.origin) and not isinstance(op, ops.Divide):  # it corrects a quotient
        return
    # One inexact term leaves a sum as far from a whole number as it was, but two may meet on one.
    needed = all if isinstance(op, ops.Add | ops.Subtract) else any
    if needed(map(_is_inexact, operands)) and _follows_from_sizes(y):
        b.warn("OpenVINO computes this share of a size in f32, so a size may be off by one")


def _is_inexact(x: Tensor) -> bool:
    """Whether f32 may round it, though the sizes that it follows from are small."""
    for term in upstream(x, lambda node: isinstance(node.op, _KEEP_FRACTIONS)):
        match term:
            case Tensor(ops.Divide(), [_, divisor]):
                is_exact = is_power_of_two(divisor.fact.scalar or 0)
            case Tensor(ops.Power() | ops.Sqrt()):
                is_exact = False
            case _:
                value = term.fact.scalar or 0
                is_exact = float(np.float32(value)) == value
        if not is_exact:
            return True
    return False


def _follows_from_sizes(x: Tensor) -> bool:
    def is_arithmetic(node: Node) -> bool:
        return isinstance(node.op, ops.Elementwise) and node.output.fact.values is None

    sources = (y for y in upstream(x, is_arithmetic) if not is_arithmetic(y.producer))
    return all(y.fact.values is not None for y in sources)


@workaround(
    Convert,
    fault="Drops a cast to f16 inside a model, and may truncate in one to bf16",
    remedy="A warning",
    when="The result is cast straight back, rounded or compared",
)
def inexact_half_cast(b: Patcher, op: Convert, x: Tensor) -> Replacement:
    if op.to not in _HALF_CASTS or x.dtype.bits <= 16 or not x.dtype.is_float:
        return None
    y = b.root.output
    if any(isinstance(user.op, Convert) for user in y.consumers) or is_rounded_nearby(y):
        b.warn(_HALF_CASTS[op.to])
    return None


@workaround(
    Convert,
    fault="Rounds to f16 first in a cast to an 8-bit float, so that a near tie becomes a tie",
    remedy="A warning",
    when="The input is a wider float than f16",
)
def twice_rounded_cast(b: Patcher, op: Convert, x: Tensor) -> Replacement:
    if op.to in (DType.f8e4m3, DType.f8e5m2) and x.dtype.is_float and x.dtype.bits > 16:
        b.warn(
            f"OpenVINO rounds twice in a cast to {op.to}, so about 1 value in 300 "
            "takes the farther of its two neighbours"
        )
    return None


@workaround(
    "Conv",
    "ConvTranspose",
    fault="Cannot compile a convolution whose weights have a dynamic shape",
    remedy="A warning",
    when="Always",
)
def dynamic_kernel(b: Patcher, op: Op, _: Tensor, weights: Tensor, *bias: Tensor | None) -> None:
    if not weights.weight and any(dims.symbols_of(*declared_shape(b.model, weights))):
        b.warn("OpenVINO will refuse weights of a dynamic shape; fix the sizes with --input")
