"""The report of a verification, and its JSON form."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import inf, isfinite
from pathlib import Path
from typing import Any, Literal, TypeAlias

from graphwright.errors import UsageError
from graphwright.graph import Origin
from graphwright.record import Record
from graphwright.verification.measure import Gap

Cause: TypeAlias = Literal["graph", "runtime", "rounding", "compression", "unknown"]
Status: TypeAlias = Literal["match", "differs", "unchecked"]

_RANKS = {"match": 0, "unchecked": 1, "differs": 2}


class Fault(Record):
    """The first wrong tensor. The source nodes in `span` compute it from `inputs`, in order."""

    tensor: str
    gap: Gap
    span: tuple[Origin, ...]
    attributes: str
    inputs: Mapping[str, Gap]
    cause: Cause

    def as_json(self) -> dict[str, Any]:
        node, op = self.span[-1] if self.span else (None, None)
        return {
            "tensor": self.tensor,
            **self.gap.as_json(),
            "node": node,
            "op": op,
            "attributes": self.attributes,
            "span": [{"node": name, "op": kind} for name, kind in self.span],
            "inputs": _listed(self.inputs),
            "cause": self.cause,
        }


class Outcome(Record):
    """One output's worst result over all runs. If it is unchecked, `gap` gives the reason."""

    status: Status
    gap: Gap

    @property
    def severity(self) -> tuple[int, float]:
        return _RANKS[self.status], self.gap.severity


RANDOM = Outcome("unchecked", Gap(inf, "random by design"))
NO_NUMBERS = Outcome("unchecked", Gap(inf, "all NaN or infinite in both models"))
NOT_RUN = Outcome("differs", Gap(inf, "it does not run"))
MISSING = Outcome("differs", Gap(inf, "the converted model lacks it"))


def outcome_of(gap: Gap, tolerance: float, *, has_numbers: bool) -> Outcome:
    if gap.exceeds(tolerance):
        return Outcome("differs", gap)
    return Outcome("match", gap) if has_numbers else NO_NUMBERS


def worst_outcome(outcomes: Sequence[Outcome]) -> Outcome:
    """A run without numbers counts only if no other has any."""
    return max([o for o in outcomes if o is not NO_NUMBERS] or outcomes, key=lambda o: o.severity)


def largest_gap(outcomes: Sequence[Outcome], hint: str = "") -> Gap:
    """The largest error that was measured. If there is none, it raises with the `hint`."""
    gaps = [outcome.gap for outcome in outcomes if outcome.status != "unchecked"]
    if not gaps:
        raise UsageError(f"no error can be measured: the outputs are {outcomes[0].gap}", hint)
    return max(gaps, key=lambda gap: gap.severity)


def checked_gaps(outputs: Mapping[str, Outcome]) -> dict[str, Gap]:
    return {name: o.gap for name, o in outputs.items() if o.status != "unchecked"}


class Generation(Record):
    """How two language models' distributions of the next token compare, over all `positions`."""

    text: str  # what the tokens were
    runs: tuple[str, ...]
    steps: int
    positions: int
    divergence: float  # the mean of KL(source ‖ converted), in nats
    largest_divergence: float
    agreement: float  # the share of positions with the same top token
    divergence_limit: float | None  # it takes the place of the tolerance for compressed weights
    first_wrong_call: str | None

    def as_json(self) -> dict[str, Any]:
        values = zip(self.fields, self.field_values(), strict=True)
        return {key: None if isinstance(x, float) and not isfinite(x) else x for key, x in values}


class Report(Record):
    runtimes: tuple[str, str]  # of the source, and of the converted model
    tolerance: float
    runs: tuple[Mapping[str, str], ...]  # the types and shapes of the inputs
    outputs: Mapping[str, Outcome]
    tensors: Mapping[str, Gap]
    first_wrong: Fault | None = None
    notes: tuple[str, ...] = ()
    reproducer: tuple[Path, ...] = ()
    generation: Generation | None = None

    @property
    def match(self) -> bool | None:
        """Whether the models match. None if no difference was found but an output is unchecked."""
        statuses = {outcome.status for outcome in self.outputs.values()}
        if self.first_wrong or "differs" in statuses:
            return False
        return True if statuses == {"match"} else None

    def as_json(self) -> dict[str, Any]:
        return {
            "match": self.match,
            "first_wrong": self.first_wrong and self.first_wrong.as_json(),
            "tolerance": self.tolerance,
            "runtimes": dict(zip(("source", "converted"), self.runtimes, strict=True)),
            "inputs": self.runs,
            "outputs": [
                {"name": name, **outcome.gap.as_json(), "status": outcome.status}
                for name, outcome in self.outputs.items()
            ],
            "tensors": _listed(self.tensors),
            "notes": self.notes,
            "reproducer": list(map(str, self.reproducer)),
            "generation": self.generation and self.generation.as_json(),
        }


def _listed(gaps: Mapping[str, Gap]) -> list[dict[str, Any]]:
    return [{"name": name, **gap.as_json()} for name, gap in gaps.items()]
