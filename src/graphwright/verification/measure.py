"""The error metric between two tensors, and the default tolerance for each precision."""

from __future__ import annotations

from collections.abc import Iterable
from math import inf, isfinite
from typing import Any

import numpy as np

from graphwright.graph import Array, DType, Fact, Model, Node, Tensor
from graphwright.graph.search import upstream
from graphwright.ops.shape import Rearrangement
from graphwright.record import Record

TOLERANCES = {"f32": 1e-3, "f16": 2e-2, "bf16": 1e-1, "quantised": 1e-1, "int8": 5e-2, "int4": 5e-1}

_SMALLEST_SCALE = 1e-4  # a tensor with smaller values may be only rounding noise around zero
_LEAST_FILL = 9e3  # attention masks are filled with -1e4 or less
_FILL_GAP = 100
_FEWEST_LEVELS = 32  # so that a step or two is never an error
_SEARCH_LIMIT = 24  # tensors


class Gap(Record):
    """The difference between two tensors.

    For floats, `error` is relative to the largest expected value. For other types, it is the
    fraction of elements that differ.
    """

    error: float = 0.0
    problem: str = ""  # a mismatch that fails at any tolerance, such as a wrong shape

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
    """Compare two tensors, or two lists of tensors.

    Without `strict`, types may differ and infinities may be clamped, as a converter may do to
    intermediate tensors.
    """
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


def gap_at(tensor: Tensor, got: Any, wanted: Any, *, strict: bool = True) -> Gap:
    """Compare the values of a source's tensor. The levels from integer kernels count as numbers."""
    sources = upstream(tensor, lambda node: isinstance(node.op, Rearrangement), _SEARCH_LIMIT)
    gap = gap_between(got, wanted, strict=strict)
    if not 0 < gap.error < inf or not any(getattr(x.op, "loose_ties", False) for x in sources):
        return gap
    errors = np.abs(got.astype(np.float64) - wanted)
    return Gap(float(errors.max()) / max(float(wanted.max()) - float(wanted.min()), _FEWEST_LEVELS))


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
            return Gap(inf, f"{count} of {got.size} elements are NaN or infinite in only one model")
        got, wanted = got[finite], wanted[finite]
    magnitudes = np.abs(wanted)
    scales = np.maximum(magnitudes, _scale(magnitudes))
    return Gap(float((np.abs(got - wanted) / scales).max(initial=0)))


def _scale(magnitudes: Array) -> float:
    """Return the largest magnitude, ignoring a mask's fill value, which would hide any error."""
    largest = float(magnitudes.max(initial=0))
    if largest >= _LEAST_FILL:
        below = float(magnitudes[magnitudes < largest * 0.9].max(initial=0))
        largest = below if below * _FILL_GAP < largest else largest
    return max(largest, _SMALLEST_SCALE)


def coarsest_precision(precisions: Iterable[str], *models: Model) -> str:
    """Return the lowest of `precisions` and those that the models use, as a key of TOLERANCES."""
    found = set(precisions)
    for node in (node for model in models for node in model.graph.walk()):
        found.update(t.dtype.name for t in node.outputs if t.dtype.name in TOLERANCES)
        found.update(["quantised"] * quantises_activations(node))
    return max(sorted(found), key=TOLERANCES.__getitem__)


def quantises_activations(node: Node) -> bool:
    """Rounding may then move an activation to the next level, which is a large error."""
    is_float = any(x.dtype.is_float and x.weight is None for x in node.inputs[:1])
    return is_float and "Quantize" in node.op.kind
