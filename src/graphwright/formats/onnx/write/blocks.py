"""DepthToSpace, SpaceToDepth and CenterCropPad."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops import blocks as ops
from graphwright.rewrite import Replacement

_MODE_SINCE = {"DepthToSpace": 11, "SpaceToDepth": 28}


@writes(ops.DepthToSpace, ops.SpaceToDepth)
def depth_blocks(b: OnnxBuilder, op: ops.DepthToSpace | ops.SpaceToDepth, x: Tensor) -> Replacement:
    if (x.shape and x.rank != 4) or (op.depth_first and b.opset < _MODE_SINCE[op.kind]):
        return None
    if not x.dtype.is_float and x.dtype is not DType.u8:  # onnxruntime has no kernel
        return None
    return b.onnx(op.kind, x, blocksize=op.block, mode="CRD" if op.depth_first else None)


@writes(ops.CenterCropPad, since=18)
def center_crop_pad(b: OnnxBuilder, op: ops.CenterCropPad, x: Tensor, sizes: Tensor) -> Replacement:
    return b.onnx("CenterCropPad", x, sizes, axes=op.axes)
