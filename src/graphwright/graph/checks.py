"""What a graph that was edited by hand must satisfy before it is used."""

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
    """What an input reads while it is connected to nothing."""

    purity = Effect.RANDOM

    def infer(self, ctx: Inference) -> Fact:
        return UNKNOWN

    def evaluate(self) -> NoReturn:
        raise InvalidModel("an input is not connected")


def check_wiring(graph: Graph) -> None:
    """Every input is connected, there is no cycle, and every node accepts its inputs."""
    for node in graph.ordered():
        if isinstance(node.op, Loose):
            for consumer in node.output.consumers:
                port = consumer.inputs.index(node.output)
                raise InvalidModel(f"its input {port} is not connected").within(consumer)
    if graph.failure:
        raise graph.failure


def check_names(graph: Graph) -> None:
    """No name is given to two tensors. The model's inputs and outputs hold theirs too."""
    claims = [(name, t) for node in graph.nodes for t in node.outputs for name in t.names]
    claims += zip([parameter.name for parameter in graph.parameters], graph.inputs, strict=True)
    claims += zip(graph.output_names, graph.outputs, strict=True)
    owners: dict[str, Tensor] = {}
    for name, tensor in claims:
        if name and owners.setdefault(name, tensor) is not tensor:
            places = (f"output {t.index} of {t.producer}" for t in (owners[name], tensor))
            raise InvalidModel(f"two tensors are named {name!r}: {' and '.join(places)}")
