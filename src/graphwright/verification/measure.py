"""How far one value is from another, and how far rounding may take it."""

from __future__ import annotations

from math import inf, isfinite
from typing import Any

import numpy as np

from graphwright.graph import Array, DType, Fact, Model
from graphwright.record import Record

TOLERANCES = {"f32": 1e-3, "f16": 2e-2, "bf16": 1e-1, "quantised": 1e-1}

_SMALLEST_SCALE = 1e-4  # under which a tensor may hold nothing but the rounding of a zero
_LEAST_FILL = 9e3  # masks are filled with -1e4 or less
_FILL_GAP = 100


class Gap(Record):
    """`error` is a share: of the largest value for floats, and of the elements for other types."""

    error: float = 0.0
    problem: str = ""  # what a number cannot say. Then no tolerance is wide enough.

    def exceeds(self, tolerance: float) -> bool:
        return bool(self.problem) or self.error > tolerance

    @property
    def severity(self) -> float:
        return inf if self.problem else self.error

    def as_json(self) -> dict[str, Any]:
        return {"error": self.error if isfinite(self.error) else None, "problem": self.problem}

    def __str__(self) -> str:
        return self.problem or f"error {self.error:.3g}"


def gap_between(got: Any, wanted: Any, *, strict: bool = True) -> Gap:
    """Inside a model a converter may change a type, or clamp an infinity. `strict` forbids both."""
    if isinstance(got, list) or isinstance(wanted, list):
        if type(got) is not type(wanted) or len(got) != len(wanted):
            return Gap(inf, f"{describe(got)}, expected {describe(wanted)}")
        gaps = (gap_between(*pair, strict=strict) for pair in zip(got, wanted, strict=True))
        return max(gaps, key=lambda gap: gap.severity, default=Gap())
    types = DType.of(got.dtype), DType.of(wanted.dtype)
    comparable = types[0] is types[1] or (not strict and DType.string not in types)
    if got.shape != wanted.shape or not comparable:
        return Gap(inf, f"{describe(got)}, expected {describe(wanted)}")
    if types[1].is_integral or types[1] is DType.string:
        count = int(np.count_nonzero(got != wanted))
        return Gap(count / got.size, f"{count} of {got.size} elements differ") if count else Gap()
    with np.errstate(all="ignore"):
        return _float_gap(_floats(got, clamp=not strict), _floats(wanted, clamp=not strict))


def describe(value: Any) -> str:
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return str(Fact(DType.of(value.dtype), value.shape))


def _floats(array: Array, *, clamp: bool) -> Array:
    flat = np.ascontiguousarray(array).ravel()
    if flat.dtype.kind == "c":
        flat = flat.view(flat.real.dtype)
    if flat.dtype != np.float64:
        flat = flat.astype(np.float32, copy=False)
    return np.clip(flat, -1e30, 1e30) if clamp else flat


def _float_gap(got: Array, wanted: Array) -> Gap:
    finite = np.isfinite(got) & np.isfinite(wanted)
    if not finite.all():
        odd = ~finite & (got != wanted) & ~(np.isnan(got) & np.isnan(wanted))
        if count := np.count_nonzero(odd):
            return Gap(inf, f"{count} of {got.size} elements are NaN or infinite on one side")
        got, wanted = got[finite], wanted[finite]
    magnitudes = np.abs(wanted)
    scales = np.maximum(magnitudes, _scale(magnitudes))
    return Gap(float((np.abs(got - wanted) / scales).max(initial=0)))


def _scale(magnitudes: Array) -> float:
    """The largest value, but for a mask's fill, beside which any error would look small."""
    largest = float(magnitudes.max(initial=0))
    if largest >= _LEAST_FILL:
        below = float(magnitudes[magnitudes < largest * 0.9].max(initial=0))
        largest = below if below * _FILL_GAP < largest else largest
    return max(largest, _SMALLEST_SCALE)


def coarsest_precision(precision: str, *models: Model) -> str:
    """The key of TOLERANCES for models that run in `precision`."""
    found = {precision}
    for node in (node for model in models for node in model.graph.walk()):
        found.update(t.dtype.name for t in node.outputs if t.dtype.name in TOLERANCES)
        # Rounding may move an activation to the next step, and steps are wide.
        if "Quantize" in node.op.kind and node.inputs[:1] and node.inputs[0].dtype.is_float:
            found.update(["quantised"] * (node.inputs[0].weight is None))
    return max(sorted(found), key=TOLERANCES.__getitem__)
