"""Resolving the tensor, node and port names in a request to tensors of the source graph."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Generic, TypeVar

from graphwright.errors import UsageError, unknown_name
from graphwright.formats.importing.option_syntax import parse_inputs, parse_names
from graphwright.formats.importing.request import InputSpec, Request
from graphwright.formats.importing.source_graph import SourceGraph, SourceNode

P = TypeVar("P")

_OUTPUT_PORT = re.compile(r"(?P<node>.+):(?P<port>[0-9]{1,9})", re.DOTALL)
_INPUT_PORT = re.compile(r"(?P<port>[0-9]{1,9}):(?P<node>.+)", re.DOTALL)


def resolve(source_graph: SourceGraph[P], request: Request) -> tuple[SourceGraph[P], Request]:
    """Rewrite the request to use tensor names only, and return it with the matching source graph.

    To cut a single edge, the graph gains an alias of the tensor, which only that edge uses.
    """
    places = _NameResolver(source_graph)
    names = places.names
    outputs = [
        tensor
        for text in request.outputs
        for name in parse_names(text, names)
        for tensor in places.outputs(name)
    ]
    listed = [*request.inputs, *(s for t in request.input_lists for s in parse_inputs(t, names))]
    frozen = [spec for text in request.frozen_lists for spec in parse_inputs(text, names)]
    for spec in frozen:
        if spec.value is None:
            raise UsageError(f"{spec.name!r} has no value to freeze", "Write it as NAME->VALUE.")
    listed, frozen = (
        [spec.replace(name=places.input(spec.name)) for spec in specs] for specs in (listed, frozen)
    )
    if request.shapes:
        valued = {spec.name for spec in frozen}
        free = [InputSpec(spec.name) for spec in source_graph.inputs if spec.name not in valued]
        listed = _with_shapes(listed or free, request)
    plain = request.replace(input_lists=(), frozen_lists=(), shapes=())
    return places.source_graph, plain.replace(
        inputs=_merged(listed + frozen), outputs=tuple(outputs)
    )


def _with_shapes(specs: list[InputSpec], request: Request) -> list[InputSpec]:
    if any(spec.shape is not None for spec in specs):
        raise UsageError("shapes are given both with the inputs' names and as a separate list")
    if len(specs) != len(request.shapes):
        names = ", ".join(repr(spec.name) for spec in specs)
        raise UsageError(
            f"there are {len(request.shapes)} shapes for {len(specs)} inputs: {names}",
            "Name the inputs that the shapes are for with --input.",
        )
    return [spec.replace(shape=shape) for spec, shape in zip(specs, request.shapes, strict=True)]


def _merged(specs: Iterable[InputSpec]) -> tuple[InputSpec, ...]:
    merged: dict[str, InputSpec] = {}
    for spec in specs:
        earlier = merged.setdefault(spec.name, spec)
        for field, what in (("dtype", "types"), ("shape", "shapes"), ("value", "values")):
            old, new = getattr(earlier, field), getattr(spec, field)
            if old is None:
                merged[spec.name] = merged[spec.name].replace(**{field: new})
            elif new is not None and new is not old and repr(new) != repr(old):
                raise UsageError(f"{spec.name!r} is given two different {what}")
    return tuple(merged.values())


class _NameResolver(Generic[P]):
    """Resolves a name: first as a tensor, then as a node, then as a node's port."""

    def __init__(self, source_graph: SourceGraph[P]) -> None:
        self.source_graph = source_graph
        self._tensors = {name for node in source_graph.nodes for name in node.outputs if name}
        self._tensors.update(
            source_graph.aliases, source_graph.edges, (spec.name for spec in source_graph.inputs)
        )
        self._nodes: dict[str, list[SourceNode[P]]] = {}
        for node in source_graph.nodes:
            self._nodes.setdefault(node.origin.name, []).append(node)
        self.names = self._tensors | self._nodes.keys()

    def outputs(self, place: str) -> list[str]:
        if tensor := self._tensor(place):
            return [tensor]
        if place in self._nodes:
            return [name for name in self._node(place).outputs if name]
        node, port, is_input = self._port(place)
        return [(node.inputs if is_input else node.outputs)[port]]

    def input(self, place: str) -> str:
        """The tensor to cut at. A node name means its first input, so that the node is kept."""
        if tensor := self._tensor(place):
            return tensor
        if place in self._nodes:
            node = self._node(place)
            return self._split_edge(node, 0, place) if node.inputs else node.outputs[0]
        node, port, is_input = self._port(place)
        return self._split_edge(node, port, place) if is_input else node.outputs[port]

    def _tensor(self, place: str) -> str | None:
        """In TensorFlow, a node's name stands for its first output."""
        return next((name for name in (place, f"{place}:0") if name in self._tensors), None)

    def _node(self, name: str) -> SourceNode[P]:
        node, *others = self._nodes[name]
        if others:
            raise UsageError(
                f"{len(others) + 1} nodes are named {name!r}", "Name a tensor instead."
            )
        return node

    def _port(self, place: str) -> tuple[SourceNode[P], int, bool]:
        readings = [
            (self._node(match["node"]), int(match["port"]), pattern is _INPUT_PORT)
            for pattern in (_OUTPUT_PORT, _INPUT_PORT)
            if (match := pattern.fullmatch(place)) and match["node"] in self._nodes
        ]
        if not readings:
            raise unknown_name("tensor", place, sorted(self.names))
        if len(readings) > 1:
            raise UsageError(f"{place!r} may be an input or an output", "Name a tensor instead.")
        node, port, is_input = readings[0]
        ports = node.inputs if is_input else node.outputs
        if port >= len(ports) or not ports[port]:
            raise UsageError(f"{node.origin} has no {'input' if is_input else 'output'} {port}")
        return readings[0]

    def _split_edge(self, node: SourceNode[P], port: int, name: str) -> str:
        inputs = [*node.inputs[:port], name, *node.inputs[port + 1 :]]
        rewired = SourceNode(node.origin, inputs, node.outputs, node.payload, node.implicit)
        source_graph = self.source_graph
        self.source_graph = source_graph.replace(
            nodes=[rewired if other is node else other for other in source_graph.nodes],
            roots=[rewired if other is node else other for other in source_graph.roots],
            edges={**source_graph.edges, name: node.inputs[port]},
        )
        self._nodes[node.origin.name] = [rewired]
        self._tensors.add(name)
        return name
