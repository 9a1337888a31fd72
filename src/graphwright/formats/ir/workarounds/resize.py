"""Resize."""

from __future__ import annotations

import numpy as np

from graphwright import dims
from graphwright.dims import Dim
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.write.resize import gathered, is_interpolate
from graphwright.graph import DType, Effect, Node, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.resize import Resize
from graphwright.ops.shape import ShapeOf
from graphwright.ops.support.axes import resolve_axes, with_dim
from graphwright.rewrite import Replacement

_SCALE_SLACK = 1e-6
_IMAGE_SIDES = np.arange(4097, dtype=np.float32)


@workaround(
    Resize,
    fault="Adds 10⁻⁶ to Interpolate's scale, which can make the output longer",
    remedy="Interpolate to sizes, or gathers if the scale is no integer",
    when="A static size would change, or a dynamic one of up to 4,096, or a 1-D signal is dynamic",
)
def resize_scale(b: Patcher, op: Resize, x: Tensor, target: Tensor, *region: Tensor) -> Replacement:
    op = op.standardised(x.fact, target.fact)
    scales = target.fact.array if op.by == "scales" else None
    if scales is None or not is_interpolate(op, x):
        return None
    axes, news = resolve_axes(op.axes, x.rank), b.root.output.dims
    places = op.changing(x.fact, target.fact)
    if not any(_may_add_element(x, axes[p], float(scales[p]), news[axes[p]]) for p in places):
        return None
    if (scales % 1).any():
        return gathered(b, op, x, target)
    sizes = b.mul(b.gather(b.shape_of(x), axes), b.cast(target, DType.i64))
    return b(op.replace(by="sizes"), x, sizes)


def _may_add_element(x: Tensor, axis: int, scale: float, new: Dim) -> bool:
    """Could the slack add an output element? A 1-D signal may have any length."""
    if isinstance(old := x.dims[axis], int):
        return int(old * (scale + _SCALE_SLACK)) != new
    right, longer = (np.floor(_IMAGE_SIDES * np.float32(s)) for s in (scale, scale + _SCALE_SLACK))
    return bool((right != longer).any()) or all(size == 1 for size in with_dim(x.dims, axis)[2:])


@workaround(
    Resize,
    fault="Keeps the scales of an earlier call, or ignores them, while the sizes stay the same",
    remedy="Gathers",
    when="The scales depend on more than the sizes of the tensor that is resized",
)
def varying_resize_scale(
    b: Patcher, op: Resize, x: Tensor, target: Tensor, *region: Tensor
) -> Replacement:
    op = op.standardised(x.fact, target.fact)
    if op.by != "scales" or not is_interpolate(op, x) or _follows_from_shape(target, x):
        return None
    return gathered(b, op, x, target)


def _follows_from_shape(scales: Tensor, x: Tensor) -> bool:
    own = {*dims.symbols_of(*x.dims)}

    def is_computed(node: Node) -> bool:
        is_function = node.op.effect is Effect.PURE and not isinstance(node.op, ShapeOf)
        return is_function and bool(node.inputs) and node.outputs[0].fact.entries is None

    return all(
        source.weight
        or (source.fact.entries and own.issuperset(dims.symbols_of(*source.fact.entries)))
        for source in upstream(scales, is_computed)
        if not is_computed(source.producer)
    )
