"""Laying out one group, with its members collapsed. The viewer stretches this to expand one.

Graphviz chooses rows and x positions. It is given only numbers, never text from the model.
Each edge is then routed along a vertical lane between the boxes, with a branch to each consumer.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphwright.extras import import_extra

OUTSIDE = -1  # the end of a wire that enters or leaves the group

_POINTS = 72  # in an inch
_CLEARANCE = 11  # between a lane and its neighbours
_SETTINGS = "nodesep=0.45; nslimit=8; mclimit=0.5; splines=none; node [shape=box, label=<>];"


class Wire(NamedTuple):
    """A tensor's edges, from its producer (`tail`) to its consumers (`heads`), which come later."""

    tail: int
    heads: list[int]


class Placement(NamedTuple):
    rows: list[int]  # of each box
    centres: list[int]  # of each box
    lanes: list[int]  # of each wire


def graphviz() -> Any:
    return import_extra("pygraphviz", "drawing a graph")


def lay_out(widths: Sequence[int], wires: Sequence[Wire]) -> Placement:
    lines = [f"{box} [width={width / _POINTS:.3f}];" for box, width in enumerate(widths)]
    edges = _essential_edges(len(widths), wires)
    leaving, arriving = Counter(tail for tail, _ in edges), Counter(head for _, head in edges)
    for tail, head in edges:
        is_chain = leaving[tail] == arriving[head] == 1  # keep chains straight
        lines.append(f"{tail} -> {head} [weight={8 if is_chain else 1}];")
    graph = graphviz().AGraph(string=f"digraph {{ {_SETTINGS} {' '.join(lines)} }}")
    graph.layout("dot")
    points = [graph.get_node(box).attr["pos"].split(",") for box in range(len(widths))]
    graph.close()
    heights = sorted({float(y) for _, y in points}, reverse=True)
    rows = [heights.index(float(y)) for _, y in points]
    centres = [round(float(x)) for x, _ in points]
    return Placement(rows, centres, _lanes(rows, centres, widths, wires))


def _essential_edges(count: int, wires: Sequence[Wire]) -> list[tuple[int, int]]:
    """Return the transitive reduction. Other edges would bend the main path and slow Graphviz."""
    successors: list[set[int]] = [set() for _ in range(count)]
    for tail, heads in wires:
        if tail != OUTSIDE:
            successors[tail].update(head for head in heads if head != OUTSIDE)
    reached, edges = [0] * count, []  # `reached` holds a bit set of boxes for each box
    for tail in reversed(range(count)):
        for head in sorted(successors[tail]):
            if not reached[tail] >> head & 1:
                reached[tail] |= reached[head] | 1 << head
                edges.append((tail, head))
    return sorted(edges)


def _lanes(
    rows: Sequence[int], centres: Sequence[int], widths: Sequence[int], wires: Sequence[Wire]
) -> list[int]:
    """Assign each wire an x position. Short wires go first, so long ones are routed around them."""
    taken: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for row, centre, width in zip(rows, centres, widths, strict=True):
        _take(taken[row], centre - width // 2 - _CLEARANCE, centre + width // 2 + _CLEARANCE)
    below = max(rows, default=0) + 1

    def passed_rows(wire: Wire) -> range:
        """Return the rows that a wire spans. The group's border counts as a row."""
        last = max(below + 1 if head == OUTSIDE else rows[head] for head in wire.heads)
        return range(-1 if wire.tail == OUTSIDE else rows[wire.tail] + 1, last)

    lanes = [0] * len(wires)
    for index, wire in sorted(enumerate(wires), key=lambda item: len(passed_rows(item[1]))):
        passed = passed_rows(wire)
        wanted = centres[wire.heads[0] if wire.tail == OUTSIDE else wire.tail]
        lane = lanes[index] = _nearest_gap({span for r in passed for span in taken[r]}, wanted)
        for row in passed:
            _take(taken[row], lane - _CLEARANCE, lane + _CLEARANCE)
    return lanes


def _take(spans: list[tuple[int, int]], low: int, high: int) -> None:
    """Mark a span as occupied. Overlapping spans are merged, to keep the list short."""
    for span in [span for span in spans if span[0] < high and low < span[1]]:
        spans.remove(span)
        low, high = min(low, span[0]), max(high, span[1])
    spans.append((low, high))


def _nearest_gap(spans: set[tuple[int, int]], wanted: int) -> int:
    left = right = wanted
    for low, high in sorted(spans):
        right = high if low < right < high else right
    for low, high in sorted(spans, key=lambda span: -span[1]):
        left = low if low < left < high else left
    return left if wanted - left < right - wanted - 1 else right
