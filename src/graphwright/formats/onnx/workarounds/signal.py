"""Fourier transforms."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.graph import Tensor
from graphwright.ops.signal import DFT, resized
from graphwright.rewrite import Replacement


@workaround(
    DFT,
    fault="Gets an inverse real DFT wrong unless the spectrum has the bins that its length needs",
    remedy="A Slice or a Pad to that many bins",
    when="A length is given, and the bins are not known to fit it",
)
def spectrum_of_other_length(
    b: Patcher, op: DFT, x: Tensor, length: Tensor | None = None
) -> Replacement:
    if length is None or not (op.onesided and op.inverse):
        return None
    fitted = resized(b, x, op.axis, b.add(b.div(length, 2), 1))
    return None if fitted is x else b(op, fitted, length)
