"""Validity checks for a graph after manual edits."""

from __future__ import annotations

from typing import NoReturn

from graphwright.errors import InvalidModel
from graphwright.graph.dtypes import DType
from graphwright.graph.facts import Fact
from graphwright.graph.inference import Inference
from graphwright.graph.op import Effect, Op
from graphwright.graph.structure import Graph, Tensor

UNKNOWN = Fact(DType.dynamic, None)


class Loose(Op):
    """The placeholder producer of a disconnected input."""

    purity = Effect.RANDOM

    def infer(self, ctx: Inference) -> Fact:
        return UNKNOWN

    def evaluate(self) -> NoReturn:
        raise InvalidModel("an input is not connected")


def check_wiring(graph: Graph) -> None:
    """Check that all inputs are connected, there is no cycle, and inference has not failed."""
    for node in graph.ordered():
        if isinstance(node.op, Loose):
            for consumer in node.output.consumers:
                port = consumer.inputs.index(node.output)
                raise InvalidModel(f"its input {port} is not connected").within(consumer)
    if graph.failure:
        raise graph.failure


def check_names(graph: Graph) -> None:
    """Check that no two tensors share a name, including the model's input and output names."""
    claims = [(name, t) for node in graph.nodes for t in node.outputs for name in t.names]
    claims += zip([parameter.name for parameter in graph.parameters], graph.inputs, strict=True)
    claims += zip(graph.output_names, graph.outputs, strict=True)
    owners: dict[str, Tensor] = {}
    for name, tensor in claims:
        if name and owners.setdefault(name, tensor) is not tensor:
            places = (f"output {t.index} of {t.producer}" for t in (owners[name], tensor))
            raise InvalidModel(f"two tensors are named {name!r}: {' and '.join(places)}")
