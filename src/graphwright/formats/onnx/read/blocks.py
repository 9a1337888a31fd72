"""DepthToSpace, SpaceToDepth, CenterCropPad, and the removed ops Crop and ImageScaler."""

from __future__ import annotations

from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops import blocks as ops
from graphwright.ops.builder import Builder, axes_of
from graphwright.ops.support.windows import per_axis


@reads("DepthToSpace", "SpaceToDepth")
def depth_blocks(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    kind = ops.DepthToSpace if node.op_type == "DepthToSpace" else ops.SpaceToDepth
    return b(
        kind(node.int("blocksize"), node.choice("mode", "DCR", {"DCR": False, "CRD": True})), x
    )


@reads("CenterCropPad")
def center_crop_pad(b: Builder, node: OnnxNode, x: Tensor, sizes: Tensor) -> Tensor:
    axes = axes_of(x, node.ints("axes", ()) or range(x.rank))
    return b(ops.CenterCropPad(axes), x, b.vector(sizes))


@reads("Crop")
def crop(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    left, top, right, bottom = per_axis("borders", node.ints("border"), 4, least=0)
    stops = -bottom or None, -right or None
    if sizes := node.ints("scale", ()):
        height, width = per_axis("cropped sizes", sizes, 2, least=0)
        stops = top + height, left + width
    return b.slice(b.slice(x, 2, top, stops[0]), 3, left, stops[1])


@reads("ImageScaler")
def image_scaler(b: Builder, node: OnnxNode, x: Tensor) -> Tensor:
    y, biases = b.mul(x, node.float("scale", 1.0)), node.floats("bias", ())
    return b.add(y, b.unsqueeze(b.constant(biases, x.dtype), 1, 2)) if biases else y
