"""Interpolate."""

from __future__ import annotations

from graphwright.errors import Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axes_of
from graphwright.ops.math import Round
from graphwright.ops.resize import Coordinates, Nearest, Resize, Target
from graphwright.ops.support.interpolation import PILLOW_CUBIC_A, Mode, clamp
from graphwright.ops.support.known import known_ints

_MODES: dict[str, Mode] = {
    "nearest": "nearest",
    "linear": "linear",
    "linear_onnx": "linear",
    "bilinear_pillow": "linear",
    "cubic": "cubic",
    "bicubic_pillow": "cubic",
}
_TARGETS: dict[str, Target] = {"sizes": "sizes", "scales": "scales"}


@reads("Interpolate")
def interpolate(b: Builder, layer: IrLayer, x: Tensor, target: Tensor, *rest: Tensor) -> Tensor:
    before, after = [
        (*layer.ints(end, ()), *[0] * x.rank)[: x.rank] for end in ("pads_begin", "pads_end")
    ]
    if any(before + after):
        x = b.pad(x, before, after)
    mode = layer.choice("mode", "nearest", _MODES)
    if layer.has("shape_calculation_mode"):
        by = layer.choice("shape_calculation_mode", "sizes", _TARGETS)
        if layer.opset < 11 and rest:
            target, rest = rest[0] if by == "scales" else target, rest[1:]
        axes = known_ints(rest[0], "axes") if rest else range(x.rank)
        coordinates: Coordinates = layer.word(
            "coordinate_transformation_mode", "half_pixel", Coordinates
        )
        nearest = layer.word("nearest_mode", "round_prefer_floor", Nearest)
        op = Resize(
            axes_of(x, axes), by, mode, coordinates, nearest, layer.float("cube_coeff", -0.75)
        )
    else:
        coordinates = "align_corners" if layer.flag("align_corners", True) else "asymmetric"
        op = Resize(axes_of(x, layer.ints("axes")), "sizes", mode, coordinates, "simple")
    target = b.cast(target, DType.f32 if op.by == "scales" else DType.i64)
    op = _filtered(op, layer, x, target)
    if x.dtype.is_float or mode == "nearest":
        return b(op, x, target)
    blend = b(Round(), b(op, b.cast(x, DType.f32), target))
    return b.cast(clamp(b, blend, *x.dtype.limits), x.dtype)


def _filtered(op: Resize, layer: IrLayer, x: Tensor, target: Tensor) -> Resize:
    """Set antialiasing. Where the CPU plugin and the spec differ, pass the layer through."""
    spelling, antialias = layer.string("mode", "").lower(), layer.flag("antialias")
    if spelling == "bicubic_pillow" and op.cubic_a != PILLOW_CUBIC_A:
        raise Unsupported(
            f"runtimes differ on bicubic_pillow unless cube_coeff is {PILLOW_CUBIC_A}"
        )
    if spelling.endswith("pillow"):
        return op.replace(coordinates="half_pixel", exclude_outside=True, antialias=True)
    if spelling == "linear" and antialias and op.shrinks(x.fact, target.fact) is not False:
        raise Unsupported("runtimes differ on antialias in the mode linear")
    return op
