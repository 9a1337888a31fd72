"""Interpolate, for the conventions and the axes that the CPU plugin has."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.axes import inverse, resolve_axes
from graphwright.ops.resize import Resize
from graphwright.rewrite import Replacement

_MODES = {"nearest": "nearest", "linear": "linear_onnx", "cubic": "cubic"}


def _is_interpolate(op: Resize, x: Tensor) -> bool:
    if op.by not in ("sizes", "scales") or x.rank not in (
        (4,) if op.mode == "cubic" else (3, 4, 5)
    ):
        return False
    if op.coordinates in ("half_pixel_symmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"):
        return False
    if op.mode == "nearest":
        return x.dtype.is_float or x.dtype in (DType.u8, DType.i8)  # others pass through f32
    return x.dtype.is_float and not op.antialias and not (op.exclude_outside and op.mode == "cubic")


@writes(Resize)
def resize(b: LayerBuilder, op: Resize, x: Tensor, target: Tensor, *region: Tensor) -> Replacement:
    op = op.standardised(x.fact, target.fact)
    if not _is_interpolate(op, x):
        return None
    every = resolve_axes(op.axes, x.rank)
    places = op.changing(x.fact, target.fact)
    axes = [every[place] for place in places]
    if not axes:
        return x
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
    return outer.decompose(b, y, b.gather(target, leading))


def _interpolate(
    b: LayerBuilder, op: Resize, x: Tensor, target: Tensor, places: list[int]
) -> Replacement:
    axes = [op.axes[place] % x.rank for place in places]
    if len(places) < len(op.axes):
        target = b.gather(target, places)
    ignored = b.constant([1] * len(axes), DType.f32 if op.by == "sizes" else DType.i64)
    return b.layer(
        "Interpolate",
        4,
        x,
        *((target, ignored) if op.by == "sizes" else (ignored, target)),
        axes,
        mode=_MODES[op.mode],
        shape_calculation_mode=op.by,
        coordinate_transformation_mode=op.coordinates,
        nearest_mode=op.nearest,
        antialias=False,
        pads_begin=(0,) * x.rank,
        pads_end=(0,) * x.rank,
        cube_coeff=op.cubic_a,
    )
