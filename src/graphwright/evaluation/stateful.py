"""Running a model in NumPy, with its variables kept from one call to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from graphwright.evaluation.interpreter import evaluate
from graphwright.graph import Array, Graph, Model, Tensor
from graphwright.graph.checks import check_wiring
from graphwright.ops.state import Assign, ReadValue


class StatefulEvaluator:
    """Runs a model in NumPy, and keeps its variables between calls, as an inference request does.

    Variables in branches and loops are kept too, and an iteration reads what the one before it
    assigned. Later edits of the model do not affect the evaluator.
    """

    def __init__(self, model: Model) -> None:
        check_wiring(model.graph)
        self._model = model.copy()
        self._kept: dict[str, Array] = {}
        self._current: dict[str, Array] = {}  # with the assignments of the call in progress
        _bind(self._model.graph, self._current)

    def run(
        self, inputs: Mapping[str, Any], outputs: Sequence[str] | None = None
    ) -> dict[str, Any]:
        """Like `evaluate`, but a variable has the value that an earlier call gave it.

        A call that fails leaves the state as it was.
        """
        self._current.clear()
        self._current.update(self._kept)
        results = evaluate(self._model, inputs, outputs)
        self._kept = dict(self._current)
        return results

    def reset(self) -> None:
        """Return every variable to its initial value."""
        self._kept.clear()

    @property
    def state(self) -> dict[str, Array]:
        """A read-only array for each variable that was assigned since the last reset, by name."""
        return dict(self._kept)


def _bind(graph: Graph, values: dict[str, Array]) -> None:
    """Make the variables' ops use `values`. Each run of a graph reads before it assigns."""
    reads: dict[str, list[Tensor]] = {}
    for node in graph.nodes:
        if isinstance(op := node.op, ReadValue):
            node.op = _Read(op.variable, op.dtype, op.shape, values)
            reads.setdefault(op.variable, []).append(node.output)
    for node in graph.nodes:
        if isinstance(op := node.op, Assign):
            node.op = _Assign(op.variable, values)
            node.rewire([*node.inputs, *reads.get(op.variable, ())])
        for body in op.bodies:
            _bind(body, values)


class _Read(ReadValue):
    values: Mapping[str, Array]

    def evaluate(self, first: Array | None = None) -> Array:
        value = self.values.get(self.variable)
        return super().evaluate(first) if value is None else value


class _Assign(Assign):
    values: dict[str, Array]

    def evaluate(self, value: Array, *_reads: Array) -> Array:
        self.values[self.variable] = kept = value.copy()  # it may be the caller's array
        kept.flags.writeable = False
        return value
