"""Resize, as Interpolate where the CPU plugin supports the mode and axes, and else as gathers."""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim
from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Floor
from graphwright.ops.resize import EXACT_DENOMINATOR, Resize
from graphwright.ops.support.axes import inverse, resolve_axes
from graphwright.ops.support.interpolation import PILLOW_CUBIC_A
from graphwright.rewrite import Replacement

_MODES = {"nearest": "nearest", "linear": "linear_onnx", "cubic": "cubic"}
_SMOOTHING_MODES = {"linear": "bilinear_pillow", "cubic": "bicubic_pillow"}


class _Gathered(Resize):
    """A Resize to decompose into gathers, with a corrected division.

    OpenVINO multiplies by the reciprocal, so 21 / 7 is not 3. The remainder corrects that.
    """

    def divide(self, b: Builder, top: Tensor, bottom: Tensor) -> Tensor:
        steps = b(Floor(), b.add(b.mul(b.div(top, bottom), EXACT_DENOMINATOR), 0.5))
        near = b.mul(steps, 1 / EXACT_DENOMINATOR)
        return b.add(near, b.div(b.sub(top, b.mul(near, bottom)), bottom))


def gathered(b: Builder, op: Resize, *inputs: Tensor) -> Tensor:
    return _Gathered(*op.field_values()).decompose(b, *inputs)


def is_interpolate(op: Resize, x: Tensor) -> bool:
    ranks = (4,) if op.mode == "cubic" else (3, 4, 5)
    if op.by not in ("sizes", "scales") or x.rank not in ranks:
        return False
    if op.coordinates in ("half_pixel_symmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"):
        return False
    if op.mode == "nearest":
        return x.dtype.is_float or x.dtype in (DType.u8, DType.i8)  # others would round to f32
    if op.antialias:
        return x.dtype.is_float and x.rank == 4 and _is_pillow(op)
    return x.dtype.is_float and not (op.exclude_outside and op.mode == "cubic")


def _is_pillow(op: Resize) -> bool:
    is_usual_filter = op.mode == "linear" or op.cubic_a == PILLOW_CUBIC_A
    is_usual_grid = (op.by, op.coordinates) == ("sizes", "half_pixel")
    return is_usual_filter and is_usual_grid and op.exclude_outside


def _has_exact_ties(op: Resize, old: Dim, new: Dim) -> bool:
    """Is the scale simple enough that coordinates ending in .5 are exact in f32?"""
    is_round = dims.exact_quotient(new * EXACT_DENOMINATOR, old) is not None
    return op.coordinates != "align_corners" and is_round


@writes(Resize)
def resize(b: LayerBuilder, op: Resize, x: Tensor, target: Tensor, *region: Tensor) -> Replacement:
    op = op.standardised(x.fact, target.fact)
    if not is_interpolate(op, x):
        return gathered(b, op, x, target, *region)
    every, news = resolve_axes(op.axes, x.rank), b.root.outputs[0].dims
    places = op.changing(x.fact, target.fact)
    axes = [every[place] for place in places]
    if not axes:
        return x
    misses_ties = op.exact_halves and not all(_has_exact_ties(op, x.dims[a], news[a]) for a in axes)
    if misses_ties or (op.antialias and axes != [2, 3]):
        return gathered(b, op, x, target)
    if min(axes) >= 2:
        return _interpolate(b, op, x, target, places)
    if len(axes) <= x.rank - 2:
        perm = sorted(range(x.rank), key=axes.__contains__)
        moved = op.replace(axes=tuple(map(perm.index, every)))
        return b.transpose(b(moved, b.transpose(x, perm), target), inverse(perm))
    spatial = [place for place in places if every[place] >= 2]
    leading = [place for place in places if every[place] < 2]
    inner, outer = (op.replace(axes=tuple(every[p] for p in part)) for part in (spatial, leading))
    y = b(inner, x, b.gather(target, spatial)) if spatial else x
    return gathered(b, outer, y, b.gather(target, leading))


def _interpolate(
    b: LayerBuilder, op: Resize, x: Tensor, target: Tensor, places: list[int]
) -> Replacement:
    axes = [op.axes[place] % x.rank for place in places]
    if len(places) < len(op.axes):
        target = b.gather(target, places)
    version, inputs = 11, [target]
    if not op.antialias:
        ignored = b.constant([1] * len(axes), DType.f32 if op.by == "sizes" else DType.i64)
        version, inputs = 4, [target, ignored] if op.by == "sizes" else [ignored, target]
    return b.layer(
        "Interpolate",
        version,
        x,
        *inputs,
        axes,
        mode=(_SMOOTHING_MODES if op.antialias else _MODES)[op.mode],
        shape_calculation_mode=op.by,
        coordinate_transformation_mode=op.coordinates,
        nearest_mode=op.nearest,
        antialias=False,
        pads_begin=(0,) * x.rank,
        pads_end=(0,) * x.rank,
        cube_coeff=op.cubic_a,
    )
