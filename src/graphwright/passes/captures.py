"""Following a tensor into the branches and loops that capture it, and out again."""

from __future__ import annotations

from graphwright.graph import Node, Parameter, Tensor


def is_model_input(x: Tensor) -> bool:
    """Is it an input of the main graph, and not of a body?"""
    graph = x.producer.graph
    return isinstance(x.op, Parameter) and graph is not None and graph.owner is None


def captured(x: Tensor) -> Tensor | None:
    """The outer tensor that an input of a body always holds."""
    graph = x.producer.graph
    if not isinstance(x.op, Parameter) or not graph or not graph.owner:
        return None
    port = graph.inputs.index(x) + 1
    return graph.owner.inputs[port] if port in capturing_ports(graph.owner) else None


def captures(node: Node, x: Tensor) -> list[Tensor]:
    """The inputs of the node's bodies that always hold `x`."""
    ports = [port for port in capturing_ports(node) if node.inputs[port] is x]
    return [body.inputs[port - 1] for body in node.op.bodies for port in ports]


def capturing_ports(node: Node) -> range:
    if not node.op.bodies:
        return range(0)
    from graphwright.ops.control import If, Loop

    if isinstance(node.op, Loop):
        return range(2 + node.op.carried, len(node.inputs))
    return range(1, len(node.inputs) if isinstance(node.op, If) else 0)
