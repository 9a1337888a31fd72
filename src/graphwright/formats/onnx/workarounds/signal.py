"""Fourier transforms."""

from __future__ import annotations

from graphwright.dims import Dim
from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.onnx.emit import FORMAT
from graphwright.graph import DType, Tensor
from graphwright.ops.signal import DFT, STFT, needs_exact_phases, resized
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


@workaround(
    DFT,
    STFT,
    fault="Rounds the angles of a DFT, which costs 0.5% of the peak at 16,000 points",
    remedy="The transform in f64, between casts",
    when="The length may be above 128, and no power of two, and the source is not ONNX",
)
def rough_dft_in_onnx(b: Patcher, op: DFT | STFT, x: Tensor, *others: Tensor | None) -> Replacement:
    if x.dtype is DType.f64 or b.model.format == FORMAT:
        return None
    if (points := _points(b, op, x, *others)) is not None and not needs_exact_phases(points):
        return None
    wide = (b.cast(y, DType.f64) if y and y.dtype.is_float else y for y in (x, *others))
    return b.cast(b(op, *wide), x.dtype)


def _points(b: Patcher, op: DFT | STFT, x: Tensor, *others: Tensor | None) -> Dim | None:
    """The length of each transform, if inference knows it."""
    if isinstance(op, DFT):
        length, *_ = *others, None
        whole = (b.root.output if op.inverse else x).dims[op.axis]
    else:
        _, window, length, *_ = *others, None, None
        whole = window.dims[0] if window else x.dims[1]
    return (length.fact.entries or (None,))[0] if length else whole
