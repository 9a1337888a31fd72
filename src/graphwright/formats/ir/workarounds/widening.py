"""Constants that broadcast in another way than OpenVINO's fusions assume."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier
from graphwright.formats.ir.workarounds.lookalikes import is_rectified
from graphwright.graph import Op, Tensor
from graphwright.graph.search import downstream
from graphwright.ops import elementwise as ew
from graphwright.ops.shape import Expand, Unsqueeze
from graphwright.passes.derived import known_weight
from graphwright.passes.matching import either_order
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_SEARCH_LIMIT = 8  # tensors


@workaround(
    *(ew.Add, ew.Subtract, ew.Multiply, ew.Divide, ew.Power, ew.Maximum, ew.Minimum),
    fault="Fuses a bias, an activation or a norm, and loses the axes that its constants added",
    remedy="An Unsqueeze of the other operand",
    when="A float constant has a higher rank than the other operand",
)
def constant_with_more_axes(b: Patcher, op: Op, *operands: Tensor) -> Replacement:
    for x, constant in either_order(*operands):
        is_data = x.dtype.is_float and x.shape is not None and not known_weight(x)
        if is_data and known_weight(constant) and constant.rank > x.rank:
            lifted = b.sealed(Unsqueeze(tuple(range(constant.rank - x.rank))), x)
            return b(op, *(lifted if operand is x else operand for operand in operands))
    return None


@workaround(
    ew.Multiply,
    ew.Divide,
    fault="Fuses a scale to a convolution or into a PReLU, which then does not broadcast its input",
    remedy="A PReLU of slope 1 after the scale",
    when="The scale may stretch an axis of size 1, as from one channel to three",
)
def widening_scale(b: Patcher, op: Op, *operands: Tensor) -> Replacement:
    for x, scale in either_order(*operands):
        is_widening = known_weight(scale) and x.dtype.is_float and _may_stretch(scale, x)
        if is_widening and (is_rectified(x) or _is_convolved(b.root.output)):
            return barrier(b, b(op, *operands))
    return None


@workaround(
    ew.Multiply,
    ew.Divide,
    fault="Folds any scale that fits the shape of a convolution's weights into them",
    remedy="A PReLU of slope 1 after the scale",
    when="The scale varies along another axis than the channels, as a LayerNorm's does",
)
def scale_across_pixels(b: Patcher, op: Op, *operands: Tensor) -> Replacement:
    y = b.root.output
    if y.shape is None or not y.dtype.is_float:
        return None
    varying = {
        axis
        for scale in operands
        if known_weight(scale)
        for axis, size in enumerate(scale.dims, y.rank - scale.rank)
        if size != 1
    }
    return barrier(b, b(op, *operands)) if varying - {1} and _is_convolved(y) else None


def _is_convolved(x: Tensor) -> bool:
    """Is it a convolution's data, after more scales at most?"""
    return any(
        is_a(user.op, "Conv", "ConvTranspose") and user.inputs[0] is scaled
        for scaled in downstream(x, lambda node: is_a(node.op, "Multiply", "Divide"), _SEARCH_LIMIT)
        for user in scaled.consumers
    )


def _may_stretch(scale: Tensor, x: Tensor) -> bool:
    while isinstance(x.op, Expand):  # OpenVINO leaves the broadcast to the scale
        x = x.operands[0]
    sizes = (1,) * scale.rank + (x.shape or ())
    return any(1 != new != old for new, old in zip(scale.dims[::-1], sizes[::-1], strict=False))
