"""Walking the nested graphs, nodes and tensors of an ONNX protobuf."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphwright.formats.io.protobuf import Message


def subgraphs(node: Message) -> Iterator[Message]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def nested_nodes(nodes: Iterable[Message]) -> Iterator[Message]:
    """The nodes, each followed by those of its subgraphs."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nested_nodes(graph.node)


def initializers(graph: Message) -> Iterator[Message]:
    """The TensorProtos of a graph's dense and sparse initializers."""
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)


def attribute_tensors(attributes: Iterable[Message]) -> Iterator[Message]:
    """The TensorProtos in attributes, those of nested graphs included."""
    for attribute in attributes:
        if attribute.HasField("t"):
            yield attribute.t
        elif attribute.HasField("sparse_tensor"):
            yield from (attribute.sparse_tensor.values, attribute.sparse_tensor.indices)
        elif attribute.HasField("g"):
            yield from graph_tensors(attribute.g)
        elif not attribute.ints:  # fast path: an `ints` attribute has no tensors or graphs
            yield from attribute.tensors
            for graph in attribute.graphs:
                yield from graph_tensors(graph)


def graph_tensors(graph: Message) -> Iterator[Message]:
    yield from initializers(graph)
    for node in graph.node:
        yield from attribute_tensors(node.attribute)


def model_tensors(model: Message) -> Iterator[Message]:
    yield from graph_tensors(model.graph)
    for function in model.functions:
        yield from attribute_tensors(function.attribute_proto)
        for node in function.node:
            yield from attribute_tensors(node.attribute)
