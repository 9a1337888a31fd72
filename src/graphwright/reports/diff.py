"""The `diff` report, as JSON data. Each section lists only the differences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from math import isfinite
from typing import Any

from graphwright.graph import Fact, Model
from graphwright.graph.compare import differences, outline
from graphwright.ops.opaque import Opaque
from graphwright.reports.weights import NamedWeight, bytes_by_type, largest_difference, weights_of


def diff(first: Model, second: Model) -> dict[str, Any]:
    places = differences(first, second)
    ops = (node.op for model in (first, second) for node in model.graph.walk())
    unknown = sorted({op.kind for op in ops if isinstance(op, Opaque)})
    if not places:  # equal graphs can still differ in duplicated constants, which do not count
        second = first
    ours, theirs = weights_of(first), weights_of(second)
    return {
        "same": not places,
        "inputs": _interface(_inputs(first), _inputs(second)),
        "outputs": _interface(_outputs(first), _outputs(second)),
        "ops": _counts(first.op_counts(), second.op_counts()),
        "weight_bytes": _counts(bytes_by_type(ours), bytes_by_type(theirs)),
        "weights": _changed_weights(ours, theirs),
        "structure": places,
        "unknown_ops": unknown,  # some of their attributes may not be compared
    }


def _inputs(model: Model) -> dict[str, Fact]:
    return {parameter.name: parameter.declared for parameter in model.graph.parameters}


def _outputs(model: Model) -> dict[str, Fact]:
    facts = (tensor.fact for tensor in model.graph.outputs)
    return dict(zip(model.graph.output_names, facts, strict=True))


def _interface(ours: dict[str, Fact], theirs: dict[str, Fact]) -> list[dict[str, Any]]:
    pairs = {name: (ours.get(name), theirs.get(name)) for name in ours | theirs}
    return [
        {"name": name, "first": a and str(a), "second": b and str(b)}
        for name, (a, b) in pairs.items()
        if not (a and b and outline(a) == outline(b))
    ]


def _counts(ours: Mapping[str, int], theirs: Mapping[str, int]) -> list[dict[str, Any]]:
    pairs = {name: (ours.get(name, 0), theirs.get(name, 0)) for name in sorted({*ours, *theirs})}
    return [{"name": name, "first": a, "second": b} for name, (a, b) in pairs.items() if a != b]


def _changed_weights(ours: list[NamedWeight], theirs: list[NamedWeight]) -> list[dict[str, Any]]:
    """List the weights that have the same name in both models, but different values."""
    by_name, values = dict(theirs), {weight for _, weight in theirs}
    uses = Counter(name for name, _ in ours)  # bodies may reuse a name
    changed: list[dict[str, Any]] = []
    for name, weight in ours:
        other = by_name.get(name) if name else None
        if other and weight != other and (uses[name] == 1 or weight not in values):
            gap = largest_difference(weight, other)
            gap = gap if gap is not None and isfinite(gap) else None  # JSON has no NaN
            row: dict[str, Any] = {"name": name, "first": str(weight), "second": str(other)}
            changed.append(row | {"largest_difference": gap})
    return changed
