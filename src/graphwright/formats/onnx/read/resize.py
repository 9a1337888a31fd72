"""Resize and Upsample."""

from __future__ import annotations

from typing import get_args

from graphwright.errors import InvalidModel
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops.builder import Builder, axes_of
from graphwright.ops.resize import Coordinates, Nearest, Resize, Target
from graphwright.ops.slicing import Concat
from graphwright.ops.support.interpolation import Mode

MODES: dict[str, Mode] = {name: name for name in get_args(Mode)}
MODES |= {"bilinear": "linear", "bicubic": "cubic"}
_POLICIES: dict[str, Target] = {
    "stretch": "sizes",
    "not_larger": "not_larger",
    "not_smaller": "not_smaller",
}


@reads("Upsample")
def upsample(b: Builder, node: OnnxNode, x: Tensor, scales: Tensor | None = None) -> Tensor:
    scales = scales or b.constant(node.floats("scales"), DType.f32)
    nearest: Nearest = "floor" if node.op_type == "Upsample" else "simple"
    mode = node.choice("mode", "nearest", MODES)
    return _scale(b, Resize(_all_axes(x, scales), "scales", mode, "asymmetric", nearest), x, scales)


@reads("Resize")
def resize(
    b: Builder,
    node: OnnxNode,
    x: Tensor,
    region: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
) -> Tensor:
    if node.opset < 11:
        return upsample(b, node, x, region)
    region, scales, sizes = (t if t and t.shape != (0,) else None for t in (region, scales, sizes))
    target = sizes or scales
    if target is None or (sizes and scales and scales.fact.static_shape):
        raise InvalidModel("it needs either scales or sizes")
    policy = node.choice("keep_aspect_ratio_policy", "stretch", _POLICIES)
    op = Resize(
        axes_of(x, node.ints("axes", ())) or _all_axes(x, target),
        policy if sizes else "scales",
        node.choice("mode", "nearest", MODES),
        node.word("coordinate_transformation_mode", "half_pixel", Coordinates),
        node.word("nearest_mode", "round_prefer_floor", Nearest),
        node.float("cubic_coeff_a", -0.75),
        node.flag("exclude_outside"),
        node.flag("antialias"),
        node.float("extrapolation_value", 0.0),
    )
    if op.mode == "nearest" and op.nearest.startswith("round"):
        op = op.replace(exact_halves=True)
    if op.coordinates == "tf_crop_and_resize":
        region = region or b.constant([0] * len(op.axes) + [1] * len(op.axes))
        return b(op, x, target, b.cast(region, DType.f32))
    return b(op, x, sizes) if sizes else _scale(b, op, x, target)


def _all_axes(x: Tensor, target: Tensor) -> tuple[int, ...]:
    length = target.fact.static_shape if x.shape is None else None
    return tuple(range(length[0] if length else x.rank))


def _scale(b: Builder, op: Resize, x: Tensor, scales: Tensor) -> Tensor:
    """Resize by scales. Axes with a constant leading scale of 1 are dropped from the op.

    Exporters often concatenate ones for batch and channels with computed scales. Dropping those
    axes keeps their sizes known.
    """
    match scales:
        case Tensor(Concat(), [Tensor() as first, *rest]) if rest and not scales.fact.values:
            if first.fact.values and first.fact.scalar == 1:
                op = op.replace(axes=op.axes[len(first.fact.values) :])
                return _scale(b, op, x, b.concat(rest, 0))
    return b(op, x, scales)
