"""The JSON data that the viewer draws.

`boxes` is a tree, with the root first. A box is a node, a group, or both (a node with bodies).
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias, cast

from graphwright.graph import ABSENT, Constant, Graph, Model, Node, Op, Parameter, Result, Tensor
from graphwright.graph.compare import attributes, one_line
from graphwright.graph.facts import format_shape
from graphwright.ops.opaque import Opaque
from graphwright.reports.inventory import declared_fact
from graphwright.reports.view.findings import Finding
from graphwright.reports.view.layout import OUTSIDE, Wire, lay_out
from graphwright.reports.view.scopes import Group, grouped, is_drawn, nodes_in

Box: TypeAlias = dict[str, Any]

_TITLE_WIDTH, _TEXT_WIDTH, _PADDING = 7.9, 6.1, 26  # pixels: per character, and per box
_LONGEST_LABEL, _LONGEST_VALUE = 44, 600  # characters
_MOST_LABELS, _SHAPE_COLUMNS = 3, 34

# A node takes its colour from the module that defines its op.
_FAMILIES = {
    "layer": "convolution matmul einsum recurrent attention qlinear",
    "activation": "activations",
    "norm": "normalization softmax pooling reductions resize",
    "movement": "shape slicing indexing casts blocks lists",
    "control": "control state",
    "unknown": "opaque",
}
_FAMILY_OF = {module: name for name, modules in _FAMILIES.items() for module in modules.split()}


class Drawing:
    def __init__(self, model: Model, findings: Mapping[str, Finding]) -> None:
        self.boxes: list[Box] = []
        self.tensors: list[dict[str, Any]] = []
        self._numbers: dict[Tensor, int] = {}
        self._graph, self._findings = model.graph, findings
        self._add_group(grouped(model.graph, model.name))

    def _add_group(self, group: Group) -> int:
        held = (inner for node in group.nodes for body in node.op.bodies for inner in body.walk())
        every = (node.op for node in (*group.nodes, *held))
        ops = Counter(
            op.qualified_kind for op in every if not isinstance(op, Constant | Parameter | Result)
        )
        leaving = list(_leaving(group.nodes))
        # Truncate a long scope path at its start, since the end is more specific.
        title = _truncate(group.title[::-1], _LONGEST_LABEL)[::-1]
        number = self._add("group", title, [_counted(ops.total())], leaving)
        self.boxes[number]["ops"] = ops.most_common()
        self._fill(self.boxes[number], group)
        return number

    def _add_node(self, node: Node) -> int:
        op = node.op
        constants = [_constant_label(tensor) for tensor in node.inputs if tensor.weight]
        if isinstance(op, Parameter | Result):
            kind = "input" if node.outputs else "output"
            title = op.name or f"{kind} {_position(node)}"
            number = self._add("border", title, constants, node.outputs)
            details: Box = {"kind": kind, "name": op.name, "attributes": []}
        else:
            family = _FAMILY_OF.get(type(op).__module__.rpartition(".")[2], "plain")
            number = self._add(
                family, op.qualified_kind, constants, [t for t in node.outputs if t.consumers]
            )
            name, source = node.origin or ("", "")
            details = {"kind": op.qualified_kind, "name": name, "source": source}
            details["attributes"] = list(_attributes(op))
        box = self.boxes[number]
        box |= details
        box["inputs"] = [None if t is ABSENT else self._number(t) for t in node.inputs]
        box["outputs"] = [self._number(tensor) for tensor in node.outputs]
        bodies = [grouped(body, title) for title, body in _bodies(op)]
        if bodies:
            self._fill(box, bodies[0] if len(bodies) == 1 else Group("", [*bodies]))
        return number

    def _add(self, family: str, title: str, lines: list[str], outputs: Sequence[Tensor]) -> int:
        """Add a box with `lines` inside it, and the shapes of `outputs` on the edge below it."""
        title = _truncate(title, _LONGEST_LABEL)
        lines = [_truncate(line, _LONGEST_LABEL) for line in _limit_labels(lines)]
        shapes = _limit_labels(list(dict.fromkeys(str(declared_fact(t)) for t in outputs)))
        shapes = [line for shape in shapes for line in _wrapped(shape)]
        has_mark = family in ("group", "control")
        inside = [
            (len(title) + 3 * has_mark) * _TITLE_WIDTH,
            *(len(t) * _TEXT_WIDTH for t in lines),
        ]
        width = round(max(inside)) + _PADDING
        room = round(max([width, *(len(shape) * _TEXT_WIDTH for shape in shapes)]))
        box = {"family": family, "title": title, "lines": lines, "shapes": shapes}
        self.boxes.append(box | {"width": width, "room": room})
        return len(self.boxes) - 1

    def _fill(self, box: Box, group: Group) -> None:
        members = [
            self._add_group(member) if isinstance(member, Group) else self._add_node(member)
            for member in group.members
        ]
        wires = _wires(group)
        layout = lay_out([self.boxes[member]["room"] for member in members], list(wires.values()))
        for member, row, centre in zip(members, layout.rows, layout.centres, strict=True):
            self.boxes[member] |= {"row": row, "centre": centre}
        box["members"] = members
        box["wires"] = [
            {"tensor": self._number(tensor), "tail": wire.tail, "heads": wire.heads, "lane": lane}
            for (tensor, wire), lane in zip(wires.items(), layout.lanes, strict=True)
        ]

    def _number(self, tensor: Tensor) -> int:
        if tensor not in self._numbers:
            self._numbers[tensor] = len(self.tensors)
            entry: dict[str, Any] = {"names": tensor.names, "type": str(declared_fact(tensor))}
            if tensor.fact.values is not None:
                entry["values"] = _truncate(_values(tensor), _LONGEST_VALUE)
            if tensor.weight:
                entry["bytes"] = tensor.weight.nbytes
            found = [self._findings[name] for name in tensor.names if name in self._findings]
            if found and tensor.producer.graph is self._graph:  # a body may reuse a name
                entry["level"], entry["finding"] = max(found)
            self.tensors.append(entry)
        return self._numbers[tensor]


def _wires(group: Group) -> dict[Tensor, Wire]:
    places = {n: place for place, member in enumerate(group.members) for n in nodes_in(member)}
    ends = [(t, place) for node, place in places.items() for t in node.inputs]
    ends += [(tensor, OUTSIDE) for tensor in _leaving(group.nodes)]
    wires: dict[Tensor, Wire] = {}
    for tensor, head in dict.fromkeys(ends):
        tail = places.get(tensor.producer, OUTSIDE)
        if tail != head and is_drawn(tensor.producer):
            wires.setdefault(tensor, Wire(tail, [])).heads.append(head)
    return wires


def _leaving(nodes: Sequence[Node]) -> Iterator[Tensor]:
    inside = set(nodes)
    return (t for node in nodes for t in node.outputs if not inside.issuperset(t.consumers))


def _position(border: Node) -> int:
    """Return the index of an input or output node in its graph."""
    graph = cast(Graph, border.graph)
    return graph.inputs.index(border.output) if border.outputs else graph.results.index(border)


def _bodies(op: Op) -> list[tuple[str, Graph]]:
    fields = zip(op.fields, op.field_values(), strict=True)
    titles = {value: name for name, value in fields if isinstance(value, Graph)}
    return [(titles.get(body, f"body {n}"), body) for n, body in enumerate(op.bodies, 1)]


def _attributes(op: Op) -> Iterator[tuple[str, str]]:
    if isinstance(op, Opaque):
        yield "not understood", op.reason
    for name, value in attributes(op):
        text = value if isinstance(value, str) else one_line(value)
        yield name.replace("attributes.", ""), _truncate(text, _LONGEST_VALUE)


def _constant_label(tensor: Tensor) -> str:
    values = tensor.fact.values
    return _values(tensor) if values and len(values) <= 6 and tensor.rank <= 1 else str(tensor.fact)


def _values(tensor: Tensor) -> str:
    texts = [f"{v:.6g}" if isinstance(v, float) else str(v) for v in tensor.fact.values or ()]
    return texts[0] if tensor.shape == () else format_shape(texts)


def _limit_labels(labels: list[str]) -> list[str]:
    if len(labels) > _MOST_LABELS:
        labels = [*labels[: _MOST_LABELS - 1], f"and {len(labels) - _MOST_LABELS + 1} more"]
    return labels


def _wrapped(shape: str) -> list[str]:
    """Wrap a long shape onto two lines, at a comma near its middle."""
    breaks = [match.end() for match in re.finditer(", ", shape)]
    if len(shape) <= _SHAPE_COLUMNS or not breaks:
        return [_truncate(shape, _LONGEST_LABEL)]
    at = min(breaks, key=lambda at: abs(at - min(len(shape) // 2, _SHAPE_COLUMNS)))
    return [_truncate(line, _LONGEST_LABEL) for line in (shape[: at - 1], shape[at:])]


def _truncate(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _counted(nodes: int) -> str:
    return f"{nodes:,} node{'s' * (nodes != 1)}"
