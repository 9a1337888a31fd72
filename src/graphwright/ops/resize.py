"""The Resize op: nearest, linear and cubic interpolation along given axes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops.elementwise import Ceiling, Floor
from graphwright.ops.reductions import ReduceMax, ReduceMin, ReduceSum
from graphwright.ops.support.axes import resolve_axes
from graphwright.ops.support.checked import CheckedComposite
from graphwright.ops.support.interpolation import RADIUS, Mode, clamp, weigh
from graphwright.ops.support.precision import working_type
from graphwright.record import Record

if TYPE_CHECKING:
    from graphwright.ops.builder import Builder

Target = Literal["sizes", "scales", "not_larger", "not_smaller"]
Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]
Nearest = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"]

EXACT_DENOMINATOR = 64  # above it, size * scale may round in f32, so the dim has no formula
_NEAR_HALF = 1e-6  # as in onnxruntime


class _Axis(Record):
    """One resized axis, as f32 scalars: input and output size, scale, and optional crop region."""

    old: Tensor
    new: Tensor
    scale: Tensor
    region: tuple[Tensor, Tensor] | None


class Resize(CheckedComposite):
    """ONNX's Resize. `target` has an entry for each of `axes`, and `by` says what the entries are.

    Scales are f32. "not_larger" and "not_smaller" take sizes, and keep the aspect ratio.
    "simple" rounds up on a downsampled axis, and down otherwise. Only "tf_crop_and_resize" has a
    `region`: a start for each axis and then an end for each, as fractions of the size.
    With `exact_halves`, a coordinate within f32 rounding error of a half is treated as a tie.
    """

    axes: tuple[int, ...]
    by: Target = "sizes"
    mode: Mode = "nearest"
    coordinates: Coordinates = "half_pixel"
    nearest: Nearest = "round_prefer_floor"
    cubic_a: float = -0.75
    exclude_outside: bool = False
    antialias: bool = False
    extrapolation: float = 0.0
    exact_halves: bool = False

    def infer(self, ctx: Inference, x: Fact, target: Fact, region: Fact | None = None) -> Fact:
        axes, shape = resolve_axes(self.axes, x.rank), list(x.dims)
        ctx.same(ctx.ranked(target, 1, "the target")[0], len(axes), f"the {self.by} and the axes")
        if (region is None) == (self.coordinates == "tf_crop_and_resize"):
            raise InvalidModel("a region is needed for tf_crop_and_resize, and for nothing else")
        if region is not None:
            ctx.same(
                ctx.ranked(region, 1, "the region")[0],
                2 * len(axes),
                "the region's length and 2 per axis",
            )
        olds = [shape[axis] for axis in axes]
        if self.by == "sizes":
            news = [ctx.size_from(size, "a new size") for size in ctx.entries(target, len(axes))]
        elif self.by == "scales":
            scales = target.values or [None] * len(axes)
            news = [_scaled(ctx, *pair) for pair in zip(olds, scales, strict=True)]
        elif target.ints and all(isinstance(old, int) and old for old in olds):
            sizes = np.array(olds, np.float32)
            ratios = np.array(target.ints, np.float32) / sizes
            scale = ratios.min() if self.by == "not_larger" else ratios.max()
            news = [int(size) for size in scale * sizes + np.float32(0.5)]
        else:
            news = list(ctx.fresh_shape(len(axes)))
        for axis, size in zip(axes, news, strict=True):
            shape[axis] = size
        return x.with_shape(shape)

    def standardised(self, x: Fact, target: Fact) -> Resize:
        """An equivalent Resize that uses, where possible, only modes that every runtime has."""
        if self.mode != "nearest":
            return self.replace(nearest="round_prefer_floor", exact_halves=False)
        op = self
        if self.nearest == "simple" and (shrinks := self.shrinks(x, target)) is not None:
            op = op.replace(nearest="ceil" if shrinks else "floor")
        if (op.coordinates, op.nearest) == ("tf_half_pixel_for_nn", "floor"):
            return op.replace(coordinates="half_pixel", nearest="round_prefer_ceil")
        return op

    def shrinks(self, x: Fact, target: Fact) -> bool | None:
        """True if all resized axes shrink, False if none does, and None if mixed or unknown."""
        answers: set[bool | None] = set()
        for place in self.changing(x, target):
            if self.by == "sizes" and target.entries:
                answers.add(dims.less(target.entries[place], x.dims[self.axes[place]]))
            elif self.by == "scales" and target.array is not None:
                answers.add(bool(target.array[place] < 1))
            else:
                return None
        return None if len(answers) > 1 else next(iter(answers), False)

    def changing(self, x: Fact, target: Fact, region: Fact | None = None) -> list[int]:
        """The indices into `axes` of the axes that may be resized."""
        count = len(self.axes)

        def stays(place: int) -> bool:
            if region is not None and (region.values or ())[place::count] != (0, 1):
                return False
            same = {"scales": 1, "sizes": x.dims[self.axes[place]]}.get(self.by)
            return target.values is not None and target.values[place] == same

        return [place for place in range(count) if not stays(place)]

    def decompose(
        self, b: Builder, x: Tensor, target: Tensor, region: Tensor | None = None
    ) -> Tensor:
        axes, blends = resolve_axes(self.axes, x.rank), self.mode != "nearest"
        places = self.changing(x.fact, target.fact, region.fact if region else None)
        if not places:
            return x
        vectors = self._sizes_and_scales(b, b.gather(b.shape_of(x), axes), target)
        y = b.cast(x, working_type(x.dtype)) if blends else x
        for place in reversed(places):
            bounds = None
            if region is not None:
                bounds = b.gather(region, place), b.gather(region, place + len(axes))
            old, new, scale = (b.gather(vector, place) for vector in vectors)
            y = self._resize_axis(b, y, axes[place], _Axis(old, new, scale, bounds))
        if blends and x.dtype.is_integer and (self.antialias or self.mode == "cubic"):
            y = clamp(b, b(Floor(), b.add(y, 0.5)), *x.dtype.limits)
        return b.cast(y, x.dtype)

    def along(self, b: Builder, x: Tensor, axis: int, size: Tensor, scale: Tensor) -> Tensor:
        """Resizes one axis of floats with gathers. The size need not follow from the scale."""
        old, new = (b.cast(count, DType.f32) for count in (b.size(x, axis), size))
        return self._resize_axis(b, x, axis, _Axis(old, new, scale, None))

    def divide(self, b: Builder, top: Tensor, bottom: Tensor) -> Tensor:
        """The division used for coordinates. A target may override it to control rounding."""
        return b.div(top, bottom)

    def _sizes_and_scales(
        self, b: Builder, sizes: Tensor, target: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        old, target = b.cast(sizes, DType.f32), b.cast(target, DType.f32)
        if self.by == "scales":
            return old, b(Floor(), b.mul(old, target)), target
        scales = self.divide(b, target, b.maximum(old, 1))
        if self.by == "sizes":
            return old, target, scales
        scale = b.reduce(ReduceMin if self.by == "not_larger" else ReduceMax, scales, [0])
        return old, b(Floor(), b.add(b.mul(old, scale), 0.5)), b.expand(scale, [len(self.axes)])

    def _resize_axis(self, b: Builder, x: Tensor, axis: int, measures: _Axis) -> Tensor:
        positions, last = self._positions(b, measures), b.sub(measures.old, 1)

        def take(places: Tensor) -> Tensor:
            return b.gather(x, b.cast(clamp(b, places, 0, last), DType.i64), axis)

        def spread(along: Tensor) -> Tensor:
            return b.unsqueeze(along, *range(along.rank, along.rank + x.rank - axis - 1))

        if self.mode == "nearest":
            y = take(self._rounded(b, positions, measures.scale))
        else:
            places, weights = self._taps(b, positions, measures)
            y = b.reduce(ReduceSum, b.mul(take(places), b.cast(spread(weights), x.dtype)), [axis])
        if measures.region is None:
            return y
        inside = b.equal(positions, clamp(b, positions, 0, last))
        return b.select(spread(inside), y, self.extrapolation)

    def _positions(self, b: Builder, axis: _Axis) -> Tensor:
        """The input coordinate of each output index."""
        index = b.cast(b.range(0, b.cast(axis.new, DType.i64)), DType.f32)
        if self.coordinates == "asymmetric":
            return self.divide(b, index, axis.scale)
        last, steps = b.sub(axis.old, 1), b.maximum(b.sub(axis.new, 1), 1)
        if self.coordinates == "align_corners":
            return self.divide(b, b.mul(index, last), steps)
        if axis.region is not None:
            start, end = axis.region
            offsets = self.divide(b, b.mul(b.mul(index, b.sub(end, start)), last), steps)
            middle = b.mul(b.mul(b.add(start, end), 0.5), last)
            return b.select(b.less(1, axis.new), b.add(b.mul(start, last), offsets), middle)
        centres = self.divide(b, b.add(index, 0.5), axis.scale)
        if self.coordinates == "tf_half_pixel_for_nn":
            return b.select(b.equal(axis.scale, 1), index, centres)
        if self.coordinates == "half_pixel_symmetric":
            lost = b.sub(1, self.divide(b, axis.new, b.mul(axis.old, axis.scale)))
            centres = b.add(b.mul(b.mul(axis.old, 0.5), lost), centres)
        if self.coordinates == "pytorch_half_pixel":
            return b.select(b.less(1, axis.new), b.sub(centres, 0.5), 0)
        return b.sub(centres, 0.5)

    def _rounded(self, b: Builder, positions: Tensor, scale: Tensor) -> Tensor:
        if self.nearest in ("round_prefer_floor", "round_prefer_ceil"):
            below, slack = b(Floor(), positions), _NEAR_HALF if self.exact_halves else 0
            excess = b.sub(b.sub(positions, below), 0.5)
            if self.nearest == "round_prefer_floor":
                return b.select(b.less(slack, excess), b.add(below, 1), below)
            return b.select(b.less(excess, -slack), below, b.add(below, 1))
        if self.nearest == "simple":
            return b.select(b.less(scale, 1), b(Ceiling(), positions), b(Floor(), positions))
        return b(Floor() if self.nearest == "floor" else Ceiling(), positions)

    def _taps(self, b: Builder, positions: Tensor, axis: _Axis) -> tuple[Tensor, Tensor]:
        """The input indices and interpolation weights of each output, as `[taps, outputs]`."""
        squeeze = b.minimum(axis.scale, 1) if self.antialias else b.constant(1, DType.f32)
        reach = b(Ceiling(), b.div(RADIUS[self.mode], squeeze))
        # An empty output has the scale 0, and needs no taps.
        radius = b.cast(b.select(b.less(0, squeeze), reach, 1), DType.i64)
        steps = b.cast(b.range(b.sub(1, radius), b.add(radius, 1)), DType.f32)
        places = b.add(b.unsqueeze(steps, 1), b(Floor(), positions))
        weights = weigh(b, self.mode, b.mul(b.sub(places, positions), squeeze), self.cubic_a)
        if self.exclude_outside:
            inside = b.equal(places, clamp(b, places, 0, b.sub(axis.old, 1)))
            weights = b.select(inside, weights, 0)
        if self.exclude_outside or self.antialias:
            total = b.reduce(ReduceSum, weights, [0], keep_dims=True)
            weights = b.div(weights, b.select(b.equal(total, 0), 1, total))
        return places, weights


def _scaled(ctx: Inference, size: Dim, scale: object) -> Dim:
    if not isinstance(scale, int | float):
        return ctx.fresh()
    if not 0 < scale < 2**31:
        raise InvalidModel(f"{scale} is not a valid scale")
    if isinstance(size, int):
        return int(np.float32(size) * np.float32(scale)) if scale != 1 else size
    top, bottom = float(scale).as_integer_ratio()
    if bottom <= EXACT_DENOMINATOR:
        return dims.floordiv(size * top, bottom)
    return ctx.fresh(at_most=size * -(-top // bottom))
