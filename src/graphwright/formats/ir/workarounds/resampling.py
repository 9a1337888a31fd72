"""Where resizing and cropping take their samples."""

from __future__ import annotations

from graphwright import dims
from graphwright.dims import Dim
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.layers import FORMAT
from graphwright.formats.ir.write.resize import gathered
from graphwright.graph import DType, Op, Tensor
from graphwright.ops.elementwise import Floor
from graphwright.ops.reductions import ReduceMin
from graphwright.ops.resize import Resize
from graphwright.rewrite import Replacement


@workaround(
    Resize,
    fault="Does not resample an axis that keeps its size, whatever the scale",
    remedy="Gathers",
    when="A constant scale is so near 1 that a size may stay",
)
def resize_to_same_size(
    b: Patcher, op: Resize, x: Tensor, target: Tensor, *region: Tensor
) -> Replacement:
    scales = target.fact.array if op.by == "scales" else None
    if scales is None or region or x.shape is None or b.model.format == FORMAT:
        return None
    if not any(map(_may_stay, (x.dims[axis] for axis in op.axes), scales)):
        return None
    # onnxruntime copies the input if no size at all changes.
    sizes = b.cast(b.gather(b.shape_of(x), op.axes), DType.f32)
    is_copy = b.reduce(ReduceMin, b.equal(b(Floor(), b.mul(sizes, target)), sizes), [0])
    if is_copy.fact.ints == (1,):
        return x
    places = op.changing(x.fact, target.fact)
    moving = op.standardised(x.fact, target.fact).replace(axes=tuple(op.axes[p] for p in places))
    return gathered(b, moving, x, b.select(is_copy, 1, b.gather(target, places)))


def _may_stay(size: Dim, scale: float) -> bool:
    """An axis of one element does not count, since all its samples are the same."""
    least = max(dims.lowest(size), 2)
    return size != 1 and scale > 1 and int(least * scale) == least


@workaround(
    "CropAndResize",
    fault="Finds a sample on the image's edge inside it, where TensorFlow may round it outside",
    remedy="A warning",
    when="Unless the boxes are constants that do not reach the edge",
)
def crop_at_the_edge(b: Patcher, op: Op, x: Tensor, boxes: Tensor, *_: Tensor) -> Replacement:
    if not boxes.weight or (boxes.weight.array() == 1).any():
        b.warn(
            "where a box ends exactly on the image's edge, OpenVINO may return the pixel "
            "and TensorFlow the extrapolation value"
        )
    return None
