"""Interpolation."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.formats.paddle.operands import layout_of
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.reductions import ReduceMax, ReduceMin
from graphwright.ops.resize import Coordinates, Nearest, Resize
from graphwright.ops.support.image_resize import rounding_agrees
from graphwright.ops.support.interpolation import PILLOW_CUBIC_A, Mode
from graphwright.ops.support.precision import working_type
from graphwright.ops.support.vectors import flat
from graphwright.record import Record

_MODES: dict[str, Mode] = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}
_NAMES = (f"{m}_interp {m}_interp_v2 legacy_{m}_interp" for m in _MODES)
_CHECKED_SIZES = np.arange(1 << 13)  # these stand for a dynamic size
_FIRST_PIXEL = 1e30  # a scale so large that it samples half a pixel before the first


class _Scales(Record):
    factors: Tensor
    ratios: Tensor  # their reciprocals, as Paddle rounds them
    give_sizes: bool  # a product in f32 finds the new sizes, as it does in Resize


@reads(" ".join([*_NAMES, "interp_antialias"]), "X #OutSize #SizeTensor Scale")
def interpolate(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    sizes: Tensor | None = None,
    listed_sizes: Tensor | None = None,
    given_scales: Tensor | None = None,
) -> Tensor:
    layout = layout_of(node, x)
    x, axes = layout.enter(b, x), tuple(range(2, x.rank))
    mode = node.choice("interp_method", "bilinear", _MODES)
    coordinates = _coordinates(node, mode, len(axes))
    sizes, scales = _target(b, node, x, sizes, listed_sizes, given_scales)
    if coordinates == "align_corners" or node.op_type.startswith("legacy"):
        scales = None  # they decide only the sizes
    if scales and _may_keep_sizes(x, sizes, scales):  # Paddle then copies the input
        stays = b.reduce(ReduceMin, b.equal(sizes, b.sizes(x, 2)), [0])
        scales = _Scales(
            b.select(stays, 1, scales.factors), b.select(stays, 1, scales.ratios), False
        )
    factors = scales.factors if scales else None
    op = Resize(axes, "scales" if scales else "sizes", mode, coordinates)
    if sizes.fact.entries == x.dims[2:]:
        y = x
    elif node.op_type == "interp_antialias":
        y = _antialiased(b, op, x, sizes, factors)
    elif mode == "nearest":
        y = _nearest(b, x, sizes, scales, coordinates)
    elif scales and not scales.give_sizes:
        y = _by_gathers(b, op, x, sizes, factors)
    elif mode == "cubic" and coordinates != "align_corners" and _may_shrink_to_one(sizes, factors):
        (y,) = b.branch(
            b.reduce(ReduceMax, b.equal(sizes, 1), [0]),
            lambda b: [_by_gathers(b, op, x, sizes, factors)],
            lambda b: [b(op, x, factors or sizes)],
        )
    else:
        y = b(op, x, factors or sizes)
    return layout.leave(b, y)


def _antialiased(b: Builder, op: Resize, x: Tensor, sizes: Tensor, scales: Tensor | None) -> Tensor:
    """Pillow's filters. `align_corners` changes the distance between samples, and nothing else."""
    if op.coordinates == "align_corners":
        old, new = (b.cast(b.sub(n, 1), DType.f32) for n in (b.sizes(x, 2), sizes))
        scales = b.select(b.equal(b.mul(old, new), 0), _FIRST_PIXEL, b.div(new, b.maximum(old, 1)))
    op = op.replace(
        coordinates="half_pixel", antialias=True, exclude_outside=True, cubic_a=PILLOW_CUBIC_A
    )
    return _by_gathers(b, op, x, sizes, scales) if scales else b(op, x, sizes)


def _may_keep_sizes(x: Tensor, sizes: Tensor, scales: _Scales) -> bool:
    """Whether an axis of two pixels or more can be resampled though no size changes."""
    if any(map(dims.differ, sizes.fact.entries or (), x.dims[2:])):
        return False
    if (factors := scales.factors.fact.array) is None or not scales.give_sizes:
        return True
    return 1 <= min(factors) <= max(factors) < 2 and any(1 < factor < 1.5 for factor in factors)


def _may_shrink_to_one(sizes: Tensor, scales: Tensor | None) -> bool:
    if scales and scales.fact.array is not None and min(scales.fact.array) >= 1:
        return False
    return not all(dims.differ(size, 1) for size in sizes.fact.entries or [1])


def _by_gathers(b: Builder, op: Resize, x: Tensor, sizes: Tensor, scales: Tensor | None) -> Tensor:
    """For a new size of 1, Paddle may sample half a pixel before the first, like a huge scale."""
    scales = scales or b.div(b.cast(sizes, DType.f32), b.cast(b.sizes(x, 2), DType.f32))
    if op.coordinates == "pytorch_half_pixel":
        op = op.replace(coordinates="half_pixel")
        scales = b.select(b.equal(sizes, 1), _FIRST_PIXEL, scales)
    y = b.cast(x, working_type(x.dtype))
    for place, axis in enumerate(op.axes):
        y = op.along(b, y, axis, b.gather(sizes, place), b.gather(scales, place))
    return b.cast(y, x.dtype)


def _target(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    sizes: Tensor | None,
    listed_sizes: Tensor | None,
    scales: Tensor | None,
) -> tuple[Tensor, _Scales | None]:
    """The new sizes, and any scales. A list of sizes overrides the scales; a tensor does not."""
    rank, factors = x.rank - 2, node.floats("scale", ())
    fixed = [node.int(key, 0) for key in ("out_d", "out_h", "out_w")][-rank:]
    if listed_sizes:
        return listed_sizes, None
    if scales:
        scales = b.expand(b.cast(flat(b, scales), DType.f32), [rank])
        scaled, found = _scaled(b, x, scales), _Scales(scales, b.div(1, scales), True)
    elif factors and min(factors) > 0:
        factors = factors * rank if len(factors) == 1 else factors[:rank]
        scaled, found = _by_factors(
            b, x, factors, DType.f32 if node.release < (3, 3) else DType.f64
        )
    elif sizes or min(fixed) > 0:
        return sizes or b.vector(fixed), None
    else:
        raise InvalidModel("it has neither sizes nor scales")
    return (sizes, found.replace(give_sizes=False)) if sizes else (scaled, found)


def _scaled(b: Builder, x: Tensor, scales: Tensor) -> Tensor:
    return b.cast(b.mul(b.cast(b.sizes(x, 2), scales.dtype), scales), DType.i64)


def _by_factors(
    b: Builder, x: Tensor, factors: Sequence[float], dtype: DType
) -> tuple[Tensor, _Scales]:
    """`dtype` is the type that Paddle multiplies in: 100 * 1.15 is 115 in f32, and 114 in f64."""
    own, agrees = np.array(factors, dtype.numpy), True
    for size, factor in zip(x.dims[2:], own, strict=True):
        olds = np.array([size]) if isinstance(size, int) else _CHECKED_SIZES
        narrow, wide = (np.floor(olds.astype(t) * factor.astype(t)) for t in ("f4", own.dtype))
        agrees &= bool((narrow == wide).all())
    scales, ratios = (b.constant(y.astype(np.float32)) for y in (own, 1 / own))
    return _scaled(b, x, scales if agrees else b.constant(own)), _Scales(scales, ratios, agrees)


def _coordinates(node: PaddleNode, mode: Mode, rank: int) -> Coordinates:
    """`align_mode` is for the linear modes only."""
    is_centred = node.int("align_mode", 1) == 0
    if node.flag("align_corners", True):
        return "align_corners"
    if mode == "linear" and is_centred and rank != 2 and node.release >= (3, 3):
        return "half_pixel"  # a new size of 1 samples the middle, and not the first pixel
    if mode == "cubic" or (mode == "linear" and is_centred):
        return "pytorch_half_pixel"
    return "asymmetric"


def _nearest(
    b: Builder, x: Tensor, sizes: Tensor, scales: _Scales | None, coordinates: Coordinates
) -> Tensor:
    """Rounding in f32 picks the pixel on a boundary, so gather unless every runtime picks alike."""
    axes, aligns = tuple(range(2, x.rank)), coordinates == "align_corners"
    rounding: Nearest = "round_prefer_ceil" if aligns else "floor"
    if scales:
        factors = scales.factors.fact.array if scales.give_sizes else None
        if factors is not None and all(
            factor % 1 == 0 and rounding_agrees(coordinates, 1024, 1024 * int(factor))
            for factor in factors
        ):
            return b(Resize(axes, "scales", "nearest", coordinates, rounding), x, scales.factors)
        ratios = scales.ratios
    else:
        news = sizes.fact.entries
        if news and all(map(rounding_agrees, [coordinates] * len(axes), x.dims[2:], news)):
            return b(Resize(axes, "sizes", "nearest", coordinates, rounding), x, sizes)
        old, new = (b.cast(b.sub(n, int(aligns)), DType.f32) for n in (b.sizes(x, 2), sizes))
        ratios = b.div(old, b.maximum(new, 1))
    for place, axis in enumerate(axes):
        places = b.cast(b.range(0, b.gather(sizes, place)), DType.f32)
        places = b.mul(places, b.gather(ratios, place))
        pixels = b.cast(b.add(places, 0.5) if aligns else places, DType.i64)
        x = b.gather(x, b.minimum(pixels, b.sub(b.size(x, axis), 1)), axis)
    return x
