"""Which inputs of each matrix are large, found by running the model on a few random tokens.

A trained language model has a few features that are far larger than the rest, whatever it reads.
An error in a weight that multiplies one of them costs that much more, so the search favours those.
"""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from math import prod

import numpy as np

from graphwright import dims
from graphwright.errors import GraphwrightError
from graphwright.evaluation.inputgen.shapes import size_of
from graphwright.evaluation.inputgen.values import sample_inputs
from graphwright.graph import Array, DType, Graph, Model, Node, Op
from graphwright.graph.execution import Program
from graphwright.graph.search import twins
from graphwright.graph.weights import ArrayWeight
from graphwright.ops.matmul import MatMul
from graphwright.passes.compression.blocks import read_rows
from graphwright.passes.compression.matrices import Matrix, picks_matrices, prune_all
from graphwright.passes.precision.demands import is_a

TOKENS = 32
_MOST_TOKENS = 512  # for a model whose sizes are fixed
_LARGEST_CONSTANT = 64 << 20  # bytes; any other op than a product holds its constants whole
_BLOCK = 1 << 21  # elements
_FLOOR = 0.5  # of the median importance, since real text has large features that these miss


def probe_importance(
    model: Model, uses: Mapping[Matrix, Sequence[Node]], last: Container[Node]
) -> dict[Matrix, Array]:
    """For each matrix, an array [layers, depth]. It is empty for a model that reads no tokens.

    The results of the products in `last` are not computed.
    """
    sizes = _input_sizes(model.graph)
    if sizes is None:
        return {}
    graph, energies = model.graph.copy(), dict[Matrix, Array]()
    twin_of = dict(twins(model.graph, graph))
    for matrix, nodes in uses.items():
        for node in nodes:
            if not picks_matrices(node):
                _stream(twin_of[node], matrix, node in last, energies)
    prune_all(graph)
    weights = (x.weight for node in graph.walk() for x in node.outputs if x.weight)
    if any(weight.nbytes > _LARGEST_CONSTANT for weight in weights):
        return {}
    try:
        inputs = sample_inputs(model, np.random.default_rng(0), sizes, fraction=1)
        Program(graph).run(list(inputs.values()))
    except GraphwrightError:  # it rejects such inputs, or has an op that we cannot evaluate
        return {}
    return {matrix: _importance(energy) for matrix, energy in energies.items()}


def _input_sizes(graph: Graph) -> dict[str, int] | None:
    """One sequence of tokens, and an empty cache. None if the model needs other data, or loops."""
    sizes: dict[str, int] = {}
    if any(x.shape is None for x in graph.inputs) or any(is_a(n.op, "Loop") for n in graph.walk()):
        return None
    for x in sorted(graph.inputs, key=lambda x: (not x.dtype.is_integral, -x.rank)):
        for axis, dim in enumerate(x.dims):
            wanted = (TOKENS if axis else 1) if x.dtype.is_integral else int(not axis)
            for symbol in dims.symbols_of(dim):
                sizes.setdefault(symbol.name, int(min(max(wanted, symbol.low), symbol.high)))
    for x in graph.inputs:
        count = prod(dims.lowest(size_of(dim, sizes)) for dim in x.dims)
        if count > (_MOST_TOKENS if x.dtype.is_integral else 0):
            return None
    return sizes


def _stream(node: Node, matrix: Matrix, is_last: bool, energies: dict[Matrix, Array]) -> None:
    if isinstance(node.op, MatMul):
        node.op = _Product(matrix, node.op.transpose_a, is_last, energies)
        node.rewire(node.inputs[:1])
    else:
        node.op = _Lookup(matrix, node.output.dtype)
        node.rewire(node.inputs[1:])


class _Lookup(Op):
    """A Gather that reads only the rows that it takes."""

    table: Matrix
    dtype: DType

    def evaluate(self, indices: Array) -> Array:
        weight, width = self.table.weight, self.table.depth
        wanted, places = np.unique(indices % self.table.channels, return_inverse=True)
        if weight.band_bytes >= weight.nbytes:  # each read may compute all of it
            weight = ArrayWeight(weight.array())
        rows = [weight.elements(row * width, (row + 1) * width) for row in wanted.tolist()]
        return np.array(rows, self.dtype.numpy).reshape(-1, width)[places.reshape(indices.shape)]


class _Product(Op):
    """A MatMul that reads its matrix in blocks, and adds its input's squares to `energies`."""

    matrix: Matrix
    transpose_a: bool
    is_last: bool  # no other product needs its result
    energies: dict[Matrix, Array]

    def evaluate(self, x: Array) -> Array:
        matrix, dtype, is_vector = self.matrix, x.dtype, x.ndim == 1
        x = x[None] if is_vector else x.swapaxes(-1, -2) if self.transpose_a else x
        layers = np.arange(matrix.layers).reshape(matrix.weight.shape[:-2])
        batch = np.broadcast_shapes(x.shape[:-2], layers.shape)
        x, layers = np.broadcast_to(x, (*batch, *x.shape[-2:])), np.broadcast_to(layers, batch)
        rows = np.array([x[layers == layer] for layer in range(matrix.layers)], np.float32)
        rows = rows.reshape(matrix.layers, -1, matrix.depth)

        # Every token counts alike: a model makes the first one huge, as a sink for attention.
        squares = np.square(rows / np.abs(rows).max(2, keepdims=True))  # none overflows or vanishes
        shares = np.nan_to_num(squares / squares.mean(2, keepdims=True)).sum(1)
        self.energies[matrix] = self.energies.get(matrix, 0) + shares

        shape = (*batch, *x.shape[-2:-1] * (not is_vector), matrix.channels)
        if self.is_last:
            return np.broadcast_to(np.zeros((), dtype), shape)
        result = np.empty(shape, dtype)
        for layer, product in enumerate(self._multiplied(rows)):
            result[layers == layer] = product.reshape(-1, *shape[len(batch) :])
        return result

    def _multiplied(self, rows: Array) -> Array:
        """In this thread alone, since BLAS has threads of its own."""
        weight, by_rows = self.matrix
        height = weight.shape[-2]
        products = np.zeros((*rows.shape[:2], self.matrix.channels), np.float32)
        for first, block in read_rows(weight, range(self.matrix.layers * height), size=_BLOCK):
            layer, start = divmod(first, height)
            span, block = slice(start, start + len(block)), block.astype(np.float32, copy=False)
            if by_rows:
                products[layer, :, span] = (block @ rows[layer].T).T
            else:
                products[layer] += rows[layer, :, span] @ block
        return products


def _importance(energy: Array) -> Array:
    typical = np.maximum(np.median(energy, 1, keepdims=True), energy.mean(1, keepdims=True) / 100)
    importance: Array = energy / np.where(typical > 0, typical, 1) + np.float32(_FLOOR)
    return importance
