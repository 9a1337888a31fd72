"""The layers of YOLO networks, and image patches."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Op, Tensor
from graphwright.ops.openvino.yolo import RegionYolo, ReorgYolo
from graphwright.ops.patches import ExtractImagePatches
from graphwright.rewrite import Replacement

_OPSETS: dict[type[Op], int] = {RegionYolo: 1, ReorgYolo: 2, ExtractImagePatches: 3}


@writes(*_OPSETS)
def from_fields(b: LayerBuilder, op: Op, x: Tensor) -> Replacement:
    return b.from_fields(_OPSETS[type(op)], x)
