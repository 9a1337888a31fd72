"""`F.interpolate`. Given a scale factor, torch samples by it and not by the ratio of the sizes."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.pytorch.images import in_ranks, spatial_rank
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, Size
from graphwright.ops.elementwise import And, Floor, Or
from graphwright.ops.resize import EXACT_DENOMINATOR, Resize
from graphwright.ops.support.image_resize import rounding_agrees
from graphwright.ops.support.interpolation import PILLOW_CUBIC_A, clamp

_SMALL_IMAGE = 128  # up to this sum of the new height and width, torch has another nearest kernel
_LEAST_STEP = 1e-30  # stands for 0, and has a finite reciprocal


class _Side(NamedTuple):
    """One spatial axis. `size` is the new size as a scalar, and `new` is what is known of it."""

    axis: int
    old: Dim
    new: Dim | None
    size: Tensor
    scale: float | None

    @property
    def follows_sizes(self) -> bool:
        """Is the scale the ratio of the sizes?"""
        if self.scale is None:
            return True
        top, bottom = self.scale.as_integer_ratio()
        return self.new is not None and self.old * top == self.new * bottom

    @property
    def follows_scale(self) -> bool:
        """Does a Resize by the scale give the size? Runtimes may skip an axis that stays."""
        if self.scale is None or self.new is None:
            return False
        if isinstance(self.old, int):
            size = int(np.float32(self.old) * np.float32(self.scale))
            return size == self.new and (size != self.old or self.scale == 1)
        top, bottom = self.scale.as_integer_ratio()
        is_simple = bottom <= EXACT_DENOMINATOR and not 1 < self.scale < 1.5
        return is_simple and self.new == dims.floordiv(self.old * top, bottom)


@reads(*in_ranks("upsample_nearest{}d", "_upsample_nearest_exact{}d"))
@reads("upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d", "upsample_bicubic2d")
@reads("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa", "_upsample_lanczos2d_aa")
def upsample(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    output_size: Sequence[Size] | None,
    align_corners: bool = False,
    scale_factors: Sequence[float] | None = None,
    scales: float | None = None,
    scales_d: float | None = None,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Tensor:
    given = scale_factors or (scales_d, scales_h, scales or scales_w)[-spatial_rank(node) :]
    sides = _sides(b, x, output_size, given)
    if "nearest" in node.op_type:
        return _nearest(b, x, sides, is_exact="exact" in node.op_type)
    if x.dtype.is_float:
        return _blended(b, node.op_type, x, sides, align_corners)
    node.note("an image of integers is resized in floats, where torch rounds after each axis")
    y = _blended(b, node.op_type, b.cast(x, DType.f32), sides, align_corners)
    return clamp(b, b(Floor(), b.add(y, 0.5)), *x.dtype.limits)


def _sides(
    b: Builder, x: Tensor, sizes: Sequence[Size] | None, scales: Sequence[float | None]
) -> list[_Side]:
    if not x.rank - 2 == len(scales) == len(sizes or scales):
        raise InvalidModel(f"its sizes or scale factors do not fit the input {x.fact}")
    sides = []
    for axis, given in enumerate(scales, 2):
        scale = float(given) if given and 0 < given < 2**31 else None
        if sizes:
            size = b.cast(b.alike(sizes[axis - 2])[0], DType.i64)
        elif scale:
            size = _scaled(b, b.size(x, axis), scale)
        else:
            raise InvalidModel("it has neither a size nor a valid scale factor")
        (new,) = size.fact.entries or (None,)
        sides.append(_Side(axis, x.dims[axis], new, size, scale))
    return sides


def _scaled(b: Builder, size: Tensor, scale: float) -> Tensor:
    """`int(size * scale)`, with integers if they round as f64 does. That keeps the formula."""
    if size.fact.ints:
        return b.constant(int(size.fact.ints[0] * scale), DType.i64)
    ratio, counts = Fraction(scale).limit_denominator(1000), np.arange(1 << 12)
    top, bottom = ratio.as_integer_ratio()
    if top / bottom == scale and (counts * bottom * scale >= counts * top).all():
        return b.div(b.mul(size, top), bottom)
    return b.cast(b.mul(b.cast(size, DType.f64), scale), DType.i64)


def _resized(b: Builder, op: Resize, x: Tensor, sides: Sequence[_Side]) -> Tensor | None:
    """One Resize, if that samples where torch does."""
    op, follows_sizes = (
        op.replace(axes=tuple(range(2, x.rank))),
        all(s.follows_sizes for s in sides),
    )
    is_static = all(isinstance(side.new, int) for side in sides)
    if not (follows_sizes and is_static) and all(side.follows_scale for side in sides):
        return b(op.replace(by="scales"), x, b.constant([s.scale for s in sides], DType.f32))
    return b(op, x, b.vector([side.size for side in sides])) if follows_sizes else None


def _nearest(b: Builder, x: Tensor, sides: Sequence[_Side], *, is_exact: bool) -> Tensor:
    """On a pixel's edge, f32 rounding picks the pixel. Where that may matter, it is gathered."""
    op = Resize((), coordinates="asymmetric", nearest="floor")
    if is_exact:
        op = Resize((), coordinates="half_pixel", nearest="round_prefer_ceil")
    is_safe = all(
        s.new is not None and s.follows_sizes and rounding_agrees(op.coordinates, s.old, s.new)
        for s in sides
    )
    if is_safe and (y := _resized(b, op, x, sides)):
        return y
    for side in reversed(sides):
        old, step = b.size(x, side.axis), _step(b, x, side)
        if len(sides) == 2 and not (is_exact or side.follows_sizes):
            stays, doubles = b.equal(side.size, old), b.equal(side.size, b.mul(old, 2))
            is_small = b.less(b.add(sides[0].size, sides[1].size), _SMALL_IMAGE + 1)
            ratio = b.select(stays, 1, b.constant(0.5, DType.f32))
            step = b.select(b(And(), is_small, b(Or(), stays, doubles)), ratio, step)
        places = b.cast(b.range(0, side.size), DType.f32)
        pixels = b.cast(b.mul(b.add(places, 0.5) if is_exact else places, step), DType.i64)
        x = b.gather(x, b.minimum(pixels, b.sub(old, 1)), side.axis)
    return x


def _blended(
    b: Builder, name: str, x: Tensor, sides: Sequence[_Side], align_corners: bool
) -> Tensor:
    op = Resize((), mode="linear" if "linear" in name else "cubic")
    if name.endswith("_aa"):
        op = op.replace(antialias=True, exclude_outside=True, cubic_a=PILLOW_CUBIC_A)
    elif align_corners:
        op = op.replace(coordinates="align_corners")
        sides, align_corners = [side._replace(scale=None) for side in sides], False
    if "lanczos" not in name and not align_corners and (y := _resized(b, op, x, sides)):
        return y
    scales = []
    for side in sides:
        step = _step(b, x, side, align_corners)
        if op.antialias or op.mode == "linear":  # these kernels copy an axis that stays
            step = b.select(b.equal(side.size, b.size(x, side.axis)), 1, step)
        scales.append(b.div(1, b.maximum(step, _LEAST_STEP)))
    if "lanczos" in name:
        if align_corners:
            raise Unsupported("it is a Lanczos resize with align_corners")
        return _lanczos(b, x, b.vector([side.size for side in sides]), b.stack(scales, 0))
    for side, scale in zip(sides, scales, strict=True):
        x = op.along(b, x, side.axis, side.size, scale)
    return x


def _step(b: Builder, x: Tensor, side: _Side, align_corners: bool = False) -> Tensor:
    """The distance between two samples, in f32."""
    if side.scale and not align_corners:
        return b.constant(1 / side.scale, DType.f32)
    old, new = (b.cast(size, DType.f32) for size in (b.size(x, side.axis), side.size))
    if not align_corners:
        return b.div(old, new)
    return b.select(b.less(1, new), b.div(b.sub(old, 1), b.maximum(b.sub(new, 1), 1)), 0)


def _lanczos(b: Builder, x: Tensor, sizes: Tensor, scales: Tensor) -> Tensor:
    from graphwright.ops.support.resampling import KERNELS, scale_and_translate

    x, shifts = b.move_axis(x, 1, -1), b.constant([0, 0], DType.f32)
    y = scale_and_translate(b, x, sizes, scales, shifts, KERNELS["lanczos3"], antialias=True)
    return b.move_axis(y, -1, 1)
