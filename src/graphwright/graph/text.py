"""The text form of a graph, for debugging and tests."""

from __future__ import annotations

from collections.abc import Iterator

from graphwright.graph.facts import format_shape
from graphwright.graph.op import Constant, Op, Parameter, Result
from graphwright.graph.structure import ABSENT, Graph, Tensor

_SHOWN_VALUES = 8


def format_graph(graph: Graph) -> str:
    return "\n".join(_lines(graph, "graph"))


def format_op(op: Op) -> str:
    """The op's name, with the attributes that differ from their defaults."""
    shown = [
        f"{name}={value!r}"
        for name, value in zip(op.fields, op.field_values(), strict=True)
        if not isinstance(value, Graph) and value != getattr(type(op), name, ...)
    ]
    return f"{op.qualified_kind}<{', '.join(shown)}>" if shown else op.qualified_kind


def _lines(graph: Graph, title: str) -> Iterator[str]:
    labels = {ABSENT: "_"}

    def define(tensor: Tensor) -> str:
        name = tensor.names[0] if tensor.names else f"%{len(labels)}"
        labels[tensor] = name if name.isprintable() else repr(name)
        return f"{labels[tensor]}: {tensor.fact}"

    yield f"{title}({', '.join(map(define, graph.inputs))}):"
    for node in graph.ordered():
        if isinstance(node.op, Parameter | Result):
            continue
        values = node.output.fact.values if isinstance(node.op, Constant) else None
        if values is not None and len(values) <= _SHOWN_VALUES and node.output.rank <= 1:
            labels[node.output] = format_shape(values) if node.output.rank else str(values[0])
            continue
        op = "Constant" if isinstance(node.op, Constant) else format_op(node.op)
        operands = ", ".join(labels[tensor] for tensor in node.inputs)
        yield f"  {', '.join(map(define, node.outputs))} = {op}({operands})"
        for body in node.op.bodies:
            yield from (f"    {line}" for line in _lines(body, "body"))
    yield f"  return {', '.join(labels[tensor] for tensor in graph.outputs)}"
