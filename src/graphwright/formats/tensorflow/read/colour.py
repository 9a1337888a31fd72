"""Colour conversion and adjustment. The last axis holds RGB or HSV."""

from __future__ import annotations

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Abs, Floor
from graphwright.ops.reductions import ReduceMean

_UNIT = Clamp(0.0, 1.0)


def _hue_value_chroma(b: Builder, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Hue, value (the largest channel) and chroma (the largest minus the smallest)."""
    red, green, blue = b.split(rgb, -1, 3)
    value = b.maximum(b.maximum(red, green), blue)
    chroma = b.sub(value, b.minimum(b.minimum(red, green), blue))

    def near(sixths: int, toward: Tensor, away: Tensor) -> Tensor:
        return b.add(_ratio_or_zero(b, b.sub(toward, away), chroma), sixths)

    cool = b.select(b.equal(green, value), near(2, blue, red), near(4, red, green))
    hue = b.div(b.select(b.equal(red, value), near(0, green, blue), cool), 6)
    return _wrapped(b, hue), value, chroma


def _ratio_or_zero(b: Builder, part: Tensor, whole: Tensor) -> Tensor:
    return b.select(b.less(0, whole), b.div(part, whole), 0)


def _wrapped(b: Builder, hue: Tensor) -> Tensor:
    return b.sub(hue, b(Floor(), hue))


def _to_rgb(b: Builder, hue: Tensor, value: Tensor, chroma: Tensor) -> Tensor:
    """RGB from hue, value and chroma.

    A channel drops from `value` with the distance from its own hue. Red's hue wraps around at 0,
    so its distance is measured from the opposite hue, 3/6, with the sign flipped.
    """
    centres, signs, offsets = (
        b.constant(row, hue.dtype) for row in ([3, 2, 4], [-1, 1, 1], [2, -1, -1])
    )
    distance = b(Abs(), b.sub(b.mul(hue, 6), centres))
    return b.sub(value, b.mul(chroma, b(_UNIT, b.add(b.mul(distance, signs), offsets))))


@reads("RGBToHSV")
def rgb_to_hsv(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    hue, value, chroma = _hue_value_chroma(b, x)
    return b.concat([hue, _ratio_or_zero(b, chroma, value), value], -1)


@reads("HSVToRGB")
def hsv_to_rgb(b: Builder, node: TfNode, x: Tensor) -> Tensor:
    hue, saturation, value = b.split(x, -1, 3)
    return _to_rgb(b, hue, value, b.mul(saturation, value))


@reads("AdjustHue")
def adjust_hue(b: Builder, node: TfNode, x: Tensor, turn: Tensor) -> Tensor:
    hue, value, chroma = _hue_value_chroma(b, b.cast(x, DType.f32))
    return b.cast(_to_rgb(b, _wrapped(b, b.add(hue, turn)), value, chroma), x.dtype)


@reads("AdjustSaturation")
def adjust_saturation(b: Builder, node: TfNode, x: Tensor, factor: Tensor) -> Tensor:
    hue, value, chroma = _hue_value_chroma(b, b.cast(x, DType.f32))
    saturation = b(_UNIT, b.mul(_ratio_or_zero(b, chroma, value), factor))
    return b.cast(_to_rgb(b, hue, value, b.mul(saturation, value)), x.dtype)


@reads("AdjustContrastv2")
def adjust_contrast(b: Builder, node: TfNode, x: Tensor, factor: Tensor) -> Tensor:
    mean = b.reduce(ReduceMean, x, [-3, -2], keep_dims=True)
    return b.add(b.mul(b.sub(x, mean), b.cast(factor, x.dtype)), mean)
