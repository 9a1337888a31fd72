"""`--max-error`: store as many weights in fp16 as a limit on the measured error allows."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cache
from itertools import accumulate
from math import sqrt
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from graphwright.errors import UsageError
from graphwright.formats.exporting.target import Target
from graphwright.graph import DType, Graph, Model, Node
from graphwright.passes.precision.pins import Pins
from graphwright.record import Record
from graphwright.verification.measure import Gap

K = TypeVar("K")

_GROUPS = 10  # each group of weights costs one trial conversion


class ErrorLimit(Record):
    """Pins weights to f32 until `measure(path)` of the written model is at most `limit`."""

    limit: float
    measure: Callable[[Path], Gap]
    suffix: str

    def __call__(self, model: Model, target: Target, pins: Pins) -> Pins:
        parts = _parts(model.graph, pins)
        sizes = {first: max(1, _weight_bytes(first)) for first in parts}

        def keeping(kept: frozenset[Node]) -> Pins:
            return pins.with_nodes([node for first in kept for node in parts[first]])

        with TemporaryDirectory() as folder:

            @cache
            def gap_keeping(kept: frozenset[Node]) -> Gap:
                trial, path = model.copy(), Path(folder, f"trial{self.suffix}")
                target.reduce_precision(trial, keeping(kept).for_copy(model.graph, trial.graph))
                target.write(trial, path)
                return self.measure(path)

            kept = weights_to_keep(sizes, gap_keeping, self.limit)
            reached, plain = gap_keeping(kept), gap_keeping(frozenset())
        weights = [*filter(None, map(_weight_bytes, parts))]
        in_f32 = [*filter(None, map(_weight_bytes, kept))]
        model.notes.append(
            f"{reached}, with {len(in_f32)} of {len(weights)} weights kept in f32 "
            f"({sum(in_f32) / max(1, sum(weights)):.1%} of their bytes); plain --fp16: {plain}"
        )
        return keeping(kept)


def weights_to_keep(
    sizes: Mapping[K, int], gap_keeping: Callable[[frozenset[K]], Gap], limit: float
) -> frozenset[K]:
    """Choose the weights to keep in f32.

    Rounding errors add in quadrature, so groups with the most squared error per byte come first.
    """
    everything = frozenset(sizes)
    if not gap_keeping(frozenset()).exceeds(limit):
        return frozenset()
    if (least := gap_keeping(everything)).exceeds(limit):
        raise UsageError(
            f"no choice of weights meets --max-error {limit:g}. With all in f32: {least}",
            "Raise the limit, or look for the cause with --verify and no --fp16.",
        )

    def error_per_byte(group: list[K]) -> float:
        alone = gap_keeping(everything.difference(group))
        return min(alone.severity, 1) ** 2 / sum(sizes[name] for name in group)

    order = [
        name for group in sorted(_groups(sizes), key=error_per_byte, reverse=True) for name in group
    ]

    def is_enough(length: int) -> bool:
        return not gap_keeping(frozenset(order[:length])).exceeds(limit)

    # The error is not monotonic, but bisection always ends on a length that met the limit.
    return frozenset(order[: bisect_left(range(len(order)), True, lo=1, key=is_enough)])


def _groups(sizes: Mapping[K, int]) -> list[list[K]]:
    """Group weights by size, then by graph order. Larger weights get smaller groups."""
    names = sorted(sizes, key=sizes.__getitem__)
    if len(names) <= _GROUPS:
        return [[name] for name in names]
    *starts, total = accumulate((sqrt(sizes[name]) for name in names), initial=0.0)
    groups: dict[int, list[K]] = {}
    for name, start in zip(names, starts, strict=True):
        groups.setdefault(int(start / total * _GROUPS), []).append(name)
    return list(groups.values())


def _parts(graph: Graph, pins: Pins) -> dict[Node, list[Node]]:
    """Split a graph into parts that go to f16 or stay in f32 as one, each under its first node.

    A part is a weight, the nodes that read it, and those after them up to the next weight. The
    nodes before any weight are a part too, since they lose precision if they compute in f16.
    """
    parts: dict[Node, list[Node]] = {}
    current: list[list[Node]] = []
    for node in graph.ordered():
        for body in node.op.bodies:
            parts |= _parts(body, pins)
        weights = [x for x in node.inputs if _weight_bytes(x.producer) and x not in pins.tensors]
        if weights:
            current = [parts.setdefault(x.producer, [x.producer]) for x in weights]
        elif not node.inputs:
            continue
        elif not current:
            current = [parts.setdefault(node, [])]
        for part in current:
            part.append(node)
    return parts


def _weight_bytes(node: Node) -> int:
    """The size of an f32 constant, and 0 for any other node."""
    weight = node.output.weight if node.outputs else None
    return weight.nbytes if weight and weight.dtype is DType.f32 else 0
