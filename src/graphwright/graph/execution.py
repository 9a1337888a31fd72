"""Running a graph, node by node, on NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphwright.errors import GraphwrightError, UsageError
from graphwright.graph.op import Effect, Op, Parameter, Result
from graphwright.graph.structure import ABSENT, Graph, Tensor

Observer = Callable[[Tensor, Any], None]


def apply(op: Op, inputs: Sequence[Any]) -> list[Any]:
    """Evaluate an op, and return its outputs as a list."""
    result = op.evaluate(*inputs)
    values = result if type(result) is tuple else (result,)
    return [value if type(value) is list else np.asarray(value) for value in values]


class Program:
    """An execution plan for the `wanted` tensors. Each value is freed after its last use."""

    def __init__(self, graph: Graph, wanted: Sequence[Tensor] | None = None) -> None:
        self._inputs = graph.inputs
        self._wanted = graph.outputs if wanted is None else wanted
        writes = [
            node
            for node in graph.nodes
            if not isinstance(node.op, Parameter | Result) and node.op.effect is Effect.STATEFUL
        ]
        order = graph.ordered([*(tensor.producer for tensor in self._wanted), *writes])
        self.needed_inputs = {node.output for node in order if isinstance(node.op, Parameter)}
        self._steps = [node for node in order if not isinstance(node.op, Parameter)]
        last_use = {t: i for i, n in enumerate(self._steps) for t in (*n.inputs, *n.outputs)}
        for kept in (*self._wanted, ABSENT):
            last_use.pop(kept, None)
        self._freed: list[list[Tensor]] = [[] for _ in self._steps]
        for tensor, step in last_use.items():
            self._freed[step].append(tensor)

    def run(self, inputs: Sequence[Any], observe: Observer | None = None) -> list[Any]:
        values: dict[Tensor, Any] = {ABSENT: None, **dict(zip(self._inputs, inputs, strict=True))}
        with np.errstate(all="ignore"):
            for node, freed in zip(self._steps, self._freed, strict=True):
                try:
                    results = apply(node.op, [values[tensor] for tensor in node.inputs])
                except GraphwrightError as error:
                    raise error.within(node) from error.__cause__
                except (ArithmeticError, IndexError, ValueError) as error:
                    raise UsageError(f"it fails on these inputs: {error}").within(node) from error
                for tensor, value in zip(node.outputs, results, strict=True):
                    values[tensor] = value
                    if observe:
                        observe(tensor, value)
                for tensor in freed:
                    del values[tensor]
        return [values[tensor] for tensor in self._wanted]
