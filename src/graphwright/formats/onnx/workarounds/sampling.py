"""GridSample."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT
from graphwright.graph import Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.sampling import GridSample
from graphwright.rewrite import Replacement


@workaround(
    GridSample,
    fault="Gives 0, and not the border, for a linear sample that is 2³¹ pixels outside the image",
    remedy="The grid clamped to just outside the image",
    when="The source is not ONNX",
)
def distant_sample(b: Patcher, op: GridSample, x: Tensor, grid: Tensor) -> Replacement:
    if (op.mode, op.outside) != ("linear", "border") or b.model.format == FORMAT:
        return None
    return b(op, x, b(Clamp(-2.0, 2.0), grid))
