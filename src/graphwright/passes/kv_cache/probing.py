"""Evaluating what a decoder computes from its padding and its sizes alone, such as its masks."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphwright import dims
from graphwright.dims import Dim, Expr, Symbol
from graphwright.errors import GraphwrightError
from graphwright.graph import ABSENT, Array, Effect, Graph, Node, Tensor
from graphwright.graph.execution import apply
from graphwright.graph.search import upstream
from graphwright.ops.shape import ShapeOf
from graphwright.ops.state import ReadValue
from graphwright.passes.kv_cache.decoder import Decoder
from graphwright.record import Record

_MOST_ELEMENTS = 1 << 23


class Step(Record):
    """One call of a decoder. `padding` counts the unused positions at the start of each row."""

    past: int
    tokens: int
    padding: tuple[int, ...] = (0,)

    @property
    def total(self) -> int:
        return self.past + self.tokens

    @property
    def mask(self) -> Array:
        """[batch, total], and false for padding."""
        return np.arange(self.total) >= np.array(self.padding)[:, None]

    @property
    def is_token(self) -> Array:
        """[batch, 1, tokens, 1], as the queries lie in attention."""
        return self.mask[:, None, self.past :, None]

    def fitted(self, decoder: Decoder) -> Step:
        """The step with the batch and the count of tokens that a static model has."""
        batch, tokens = decoder.tokens.dims[:2]
        rows = self.padding if isinstance(batch, Expr) else (self.padding * batch)[-batch:]
        count = self.tokens if isinstance(tokens, Expr) else tokens
        return Step(self.past, count, tuple(min(row, self.past + count - 1) for row in rows))


SHORT_STEPS = Step(0, 7, (0, 3)), Step(5, 3, (2, 0, 6)), Step(9, 1, (0, 4)), Step(0, 1)


def probe(graph: Graph, decoder: Decoder, x: Tensor, step: Step) -> Array | None:
    """The value of `x`. None if it needs the tokens or the cache, or the step is too long."""
    sizes = sizes_at(graph, decoder, step)
    positions = np.maximum(step.mask.cumsum(1) - 1, 0)[:, step.past :]
    values: dict[Tensor | None, Any] = {ABSENT: None}
    for fed, array in ((decoder.mask, step.mask), (decoder.positions, positions)):
        values[fed] = fed and array.astype(fed.dtype.numpy)
    needed = {y.producer for y in upstream(x, lambda node: not isinstance(node.op, ShapeOf))}
    for node in graph.ordered([x.producer]):
        if node in needed and node.output not in values:
            if (results := _evaluated(node, values, sizes)) is None:
                return None
            values.update(zip(node.outputs, results, strict=True))
    result: Array = values[x]
    return result


def _evaluated(
    node: Node, values: dict[Tensor | None, Any], sizes: dict[Symbol, Dim]
) -> list[Array] | None:
    try:
        if isinstance(node.op, ShapeOf):
            shape = [dims.substitute(dim, sizes) for dim in node.inputs[0].dims]
            return None if dims.symbols_of(*shape) else [np.array(shape, node.output.dtype.numpy)]
        counts = (dims.substitute(y.fact.size, sizes) for y in node.outputs)
        if node.op.effect is not Effect.PURE or max(map(dims.lowest, counts)) > _MOST_ELEMENTS:
            return None
        with np.errstate(all="ignore"):
            return apply(node.op, [values[y] for y in node.inputs])
    except (GraphwrightError, ArithmeticError, IndexError, ValueError):
        return None  # the model has a table of positions, and the step lies past its end


def sizes_at(graph: Graph, decoder: Decoder, step: Step) -> dict[Symbol, Dim]:
    """The value of each symbol in the inputs and the variables."""
    batch = len(step.padding)
    sizes: dict[Symbol, Dim] = {}
    states = [node.output for node in graph.nodes if isinstance(node.op, ReadValue)]
    caches = [*states, *(cache.past for cache in decoder.caches)]
    for x, later in (
        *((cache, step.past) for cache in caches),
        (decoder.mask, step.total),
        *((fed, step.tokens) for fed in (decoder.tokens, decoder.positions, decoder.beams)),
    ):
        for axis, dim in enumerate(x.shape or () if x else ()):
            if isinstance(dim, Expr) and dim.symbol:
                sizes[dim.symbol] = later if axis else batch
    return sizes
