"""Layers that take boxes."""

from __future__ import annotations

import numpy as np

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.layers import FORMAT
from graphwright.graph import Op, Parameter, Tensor
from graphwright.ops.math import IsNaN
from graphwright.ops.nms import NonMaxSuppression
from graphwright.ops.roi import PSRoiPool, RegionPooling, RoiAlign, RoiPool
from graphwright.ops.shape import Reshape, Unsqueeze
from graphwright.ops.slicing import Gather
from graphwright.ops.support.infinities import is_masked
from graphwright.ops.support.precision import largest
from graphwright.rewrite import Replacement

_WIDEST_REGION = 1024  # cells; regions of real detectors are far smaller


@workaround(
    NonMaxSuppression,
    RegionPooling,
    fault="Refuses boxes unless its own, weaker inference finds their width",
    remedy="A Reshape that states the width",
    when="NonMaxSuppression or ROI pooling gets computed boxes of a dynamic shape",
)
def box_width(b: Patcher, op: Op, *inputs: Tensor | None) -> Replacement:
    port = 0 if isinstance(op, NonMaxSuppression) else 1
    boxes = b.root.inputs[port]
    width = boxes.dims[-1] if boxes.shape else None
    if not isinstance(width, int) or b.is_own(boxes) or _shows_width(boxes):
        return None
    if isinstance(boxes.op, Unsqueeze) and boxes.dims[:-2] == (1,) and boxes.op.axes == (0,):
        fixed = b.sealed(Reshape(), boxes.operands[0], b.vector([1, -1, width]))
    else:
        fixed = b.sealed(Reshape(True), boxes, b.vector([0] * (boxes.rank - 1) + [width]))
    fixed.fact = boxes.fact.without_values()
    return b.become(op, *inputs[:port], fixed, *inputs[port + 1 :])


def _shows_width(boxes: Tensor) -> bool:
    match boxes:
        case Tensor(Parameter(_, declared)):
            return bool(declared.shape) and declared.dims[-1] == boxes.dims[-1]
        case Tensor(Gather(axis), [_, columns]) if columns.shape and columns.weight:
            return axis == boxes.rank - 1 or boxes.fact.static_shape is not None
    return boxes.fact.static_shape is not None


@workaround(
    NonMaxSuppression,
    fault="Drops a box whose score is -inf, even where there is no threshold",
    remedy="The scores raised to the lowest finite float",
    when="A mask or a logarithm feeds the scores",
)
def infinite_scores(
    b: Patcher, op: NonMaxSuppression, boxes: Tensor, scores: Tensor, *settings: Tensor | None
) -> Replacement:
    if any(settings[2:]) or not is_masked(scores):
        return None
    return b.node(op, boxes, b.maximum(scores, -largest(scores.dtype)), *settings).outputs


@workaround(
    RoiAlign,
    fault="Gives NaN, and not 0, for the mean of a region that has no samples",
    remedy="A Select of 0 for each NaN",
    when="Aligned regions, which may be empty, are sampled by size, and the source is not IR",
)
def region_without_samples(b: Patcher, op: RoiAlign, *inputs: Tensor) -> Replacement:
    if op.samples or op.mode != "avg" or op.alignment == "asymmetric" or b.model.format == FORMAT:
        return None
    means = b(op, *inputs)
    return b.select(b(IsNaN(), means), 0, means)


@workaround(
    PSRoiPool,
    fault="Cannot compile PSROIPooling with dynamic shapes",
    remedy="The products that define it",
    when="The image or the number of regions is dynamic",
)
def dynamic_position_sensitive_pool(b: Patcher, op: PSRoiPool, *inputs: Tensor) -> Replacement:
    is_static = all(x.fact.static_shape is not None for x in inputs)
    return None if is_static else op.decompose(b, *inputs)


@workaround(
    RoiPool,
    fault="Finds the edges of ROIPooling's bins exactly, where the frameworks find them in f32",
    remedy="A warning",
    when="The two differ for some size of region, as they do for 57 cells in 7 bins",
)
def region_bin_edges(b: Patcher, op: RoiPool, *inputs: Tensor) -> None:
    if op.mode != "max" or b.model.format == FORMAT:
        return
    sizes = range(1, _WIDEST_REGION + 1)
    if found := next((s for s in sizes for bins in set(op.size) if _edges_differ(s, bins)), None):
        b.warn(
            f"for a few sizes of region, such as {found} cells, a bin in OpenVINO has one row "
            "or column less than in the source; ONNX output has no such difference"
        )


def _edges_differ(size: int, bins: int) -> bool:
    steps = np.arange(bins + 1)
    exact = steps * size / bins
    rounded = steps.astype(np.float32) * (np.float32(size) / np.float32(bins))
    starts_differ = np.floor(exact[:-1]) != np.floor(rounded[:-1])
    return bool((starts_differ | (np.ceil(exact[1:]) != np.ceil(rounded[1:]))).any())
