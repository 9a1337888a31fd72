"""What a matrix does in its model, which decides how many bits it needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from graphwright.graph import Graph, Node, Parameter, Tensor
from graphwright.graph.search import downstream, reachable, upstream
from graphwright.passes.compression.matrices import Matrix, is_lookup
from graphwright.passes.precision.demands import is_a
from graphwright.passes.precision.sensitivity import is_sensitive

_SEARCH_LIMIT = 32  # tensors
_LAYERS = "MatMul", "Gemm", "Convolution", "Recurrent", "Einsum"


def last_products(graph: Graph, uses: Mapping[Matrix, Sequence[Node]]) -> set[Node]:
    """The products whose results reach no other layer."""
    layers = (n for n in graph.walk() if is_a(n.op, *_LAYERS) or "Attention" in n.op.kind)
    inner = set(reachable((x for node in layers for x in node.inputs), _sources))
    products = (node for nodes in uses.values() for node in nodes if not is_lookup(node))
    return {node for node in products if node.output not in inner}


def _sources(x: Tensor) -> Iterator[Tensor]:
    node = x.producer
    if not is_a(node.op, "ShapeOf"):
        yield from node.inputs
    for body in node.op.bodies:
        yield from body.outputs
    if isinstance(node.op, Parameter) and node.graph and node.graph.owner:
        yield from node.graph.owner.inputs


def needs_precision(node: Node) -> bool:
    """Does the node's matrix reach an index or the like, or hold factors such as rotations?"""
    if not is_lookup(node):
        return is_sensitive(node.inputs[1])
    rows = downstream(node.output, _passes_rows_on, _SEARCH_LIMIT)
    users = (user for x in rows for user in x.consumers if not _passes_rows_on(user))
    are_factors = all(is_a(user.op, "Multiply", "RotaryEmbedding", "ShapeOf") for user in users)
    return are_factors or is_sensitive(node.inputs[0])


def _passes_rows_on(node: Node) -> bool:
    is_scaling = is_a(node.op, "Multiply") and any(x.weight for x in node.inputs)
    return is_scaling or is_a(node.op, "Rearrangement", "Convert")


def reads_raw_input(node: Node) -> bool:
    """Is it a product with an input of the model, whose features may each have their own unit?"""
    sources = upstream(node.inputs[0], _passes_rows_on, _SEARCH_LIMIT)
    inputs = (x.producer.graph for x in sources if isinstance(x.op, Parameter) and x.dtype.is_float)
    return any(graph and not graph.owner for graph in inputs)
