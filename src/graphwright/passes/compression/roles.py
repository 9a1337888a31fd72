"""What a matrix does in its model, which decides how many bits it needs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from graphwright.graph import DType, Graph, Node, Parameter, Tensor
from graphwright.graph.search import downstream, reachable
from graphwright.passes.captures import is_model_input
from graphwright.passes.compression.matrices import Matrix, is_lookup, picks_matrices, products_of
from graphwright.passes.derived import known_weight
from graphwright.passes.precision.demands import is_a
from graphwright.passes.precision.sensitivity import flows_across, is_sensitive

_SEARCH_LIMIT = 32  # tensors
_LAYERS = "MatMul", "Gemm", "Convolution", "Recurrent", "Einsum"
_KEEP_UNITS = (
    *("Rearrangement", "Select", "Add", "Subtract", "Negative", "Abs", "Relu", "Clamp", "Clip"),
    *("Maximum", "Minimum", "Pool", "ReduceMean", "ReduceSum", "ReduceMax"),
)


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
    is_scaling = is_a(node.op, "Multiply") and any(map(known_weight, node.inputs))
    return is_scaling or is_a(node.op, "Rearrangement", "Convert")


def reads_raw_input(node: Node) -> bool:
    """Is it a product with an input of the model, whose features may each have their own unit?"""
    products = products_of(node) if picks_matrices(node) else [] if is_lookup(node) else [node]
    sources = reachable((product.inputs[0] for product in products), _in_same_units)
    return any(map(is_model_input, islice(sources, _SEARCH_LIMIT)))


def _in_same_units(x: Tensor) -> list[Tensor]:
    """The tensors whose features `x` holds, perhaps centred, clipped or with gaps filled in."""
    node = x.producer
    if isinstance(node.op, Parameter) and node.graph and node.graph.owner:
        return [source for source, y in flows_across(node.graph.owner) if y is x]
    if is_a(node.op, "Convert"):
        return [source for source in node.inputs if source.dtype is not DType.boolean]
    is_scaling = is_a(node.op, "Multiply", "Divide") and any(map(known_weight, node.inputs))
    if is_scaling or is_a(node.op, *_KEEP_UNITS):
        return [y for y in node.inputs if y.dtype is x.dtype and not known_weight(y)]
    return []
