"""GridSample."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT
from graphwright.graph import Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.sampling import GridSample
from graphwright.rewrite import Replacement

_OUTSIDE = 5.0  # from here on, even a cubic sample of an image of two pixels reads neither


@workaround(
    GridSample,
    fault="Gives 0 for a border 2³¹ pixels away, and the first pixel for a sample 2⁶³ pixels away",
    remedy="The grid clamped to just outside the image",
    when="The image is not reflected, and the source is not ONNX",
)
def distant_sample(b: Patcher, op: GridSample, x: Tensor, grid: Tensor) -> Replacement:
    if op.outside == "reflection" or b.model.format == FORMAT:
        return None
    return b(op, x, b(Clamp(-_OUTSIDE, _OUTSIDE), grid))
