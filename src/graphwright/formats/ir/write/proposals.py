"""The layers of two-stage detectors."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.openvino.proposals import ShapeOnlyOp
from graphwright.rewrite import Replacement


@writes(*ShapeOnlyOp.__subclasses__())
def shape_only(b: LayerBuilder, op: ShapeOnlyOp, *inputs: Tensor) -> Replacement:
    return b.layer(op.kind, op.version, *inputs, **dict(op.settings))
