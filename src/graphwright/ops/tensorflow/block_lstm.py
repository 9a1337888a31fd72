"""An LSTM that shows its gates and cell states at every step, as TensorFlow's block ops do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

from graphwright.graph import Fact, Inference, Shape, Tensor
from graphwright.ops.activations import Clamp
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.ops.recurrent import LSTM, SIGMOID, TANH, reordered_gates


class Trace(NamedTuple):
    input_gate: Tensor
    cell: Tensor
    forget_gate: Tensor
    output_gate: Tensor
    candidate: Tensor
    squashed_cell: Tensor
    hidden: Tensor


class LSTMTrace(Composite):
    """inputs:  x [T, N, I], first hidden and cell states [N, H], weights [I, 4*H],
             recurrence [H, 4*H], bias [4*H], and optionally peepholes [3*H]; gates are as LSTM's
    outputs: a `Trace`, each of [T, N, H]
    """

    cell_clip: float | None = None

    def infer(self, ctx: Inference, x: Fact, hidden: Fact, cell: Fact, *rest: Fact) -> list[Fact]:
        steps, batch, _ = ctx.ranked(x, 3, "the input")
        shape: Shape = batch, ctx.ranked(rest[1], 2, "the weights")[0]
        for state in (hidden, cell):
            shape = ctx.same_shape(shape, ctx.ranked(state, 2, "a state"), "the states' dims")
        return [Fact(x.dtype, [steps, *shape])] * len(Trace._fields)

    def decompose(
        self,
        b: Builder,
        x: Tensor,
        hidden: Tensor,
        cell: Tensor,
        weights: Tensor,
        recurrence: Tensor,
        bias: Tensor,
        peepholes: Tensor | None = None,
    ) -> Sequence[Tensor]:
        projected = b.add(b.matmul(x, weights), bias)

        def step(
            b: Builder, time: Tensor, hidden: Tensor, cell: Tensor
        ) -> tuple[None, Sequence[Tensor], Sequence[Tensor]]:
            totals = b.add(b.gather(projected, time), b.matmul(hidden, recurrence))
            trace = self.step(b, totals, cell, peepholes)
            return None, [trace.hidden, trace.cell], trace

        return b.loop(b.size(x, 0), None, [hidden, cell], step)[2:]

    def step(self, b: Builder, totals: Tensor, cell: Tensor, peepholes: Tensor | None) -> Trace:
        """From what enters the gates, [N, 4*H], and the cell state before."""
        parts, views = b.split(totals, 1, 4), peepholes and b.split(peepholes, 0, 3)

        def gate(index: int, cell: Tensor) -> Tensor:
            total = parts[index]
            return SIGMOID(b, b.add(total, b.mul(views[index], cell)) if views else total)

        admitted, kept, candidate = gate(0, cell), gate(2, cell), TANH(b, parts[3])
        cell = b.add(b.mul(kept, cell), b.mul(admitted, candidate))
        if self.cell_clip is not None:
            cell = b(Clamp(-self.cell_clip, self.cell_clip), cell)
        shown, squashed = gate(1, cell), TANH(b, cell)
        return Trace(admitted, cell, kept, shown, candidate, squashed, b.mul(shown, squashed))


class CellLoop(Composite):
    """A plain LSTM on time-major data, in the terms of IR's cell.

    inputs:  x [T, N, I], first hidden and cell states [N, H], weights [4*H, I],
             recurrence [4*H, H] and bias [4*H]
    outputs: every hidden state [T, N, H], and the last cell state [N, H]
    """

    gates: ClassVar[str] = "fico"

    def decompose(
        self, b: Builder, x: Tensor, hidden: Tensor, cell: Tensor, *parameters: Tensor
    ) -> Sequence[Tensor]:
        reordered = (reordered_gates(b, t, 0, self.gates, LSTM.gates) for t in parameters)
        return _layer(b, x, hidden, cell, *reordered)


def plain_layer(
    b: Builder, x: Tensor, hidden: Tensor, cell: Tensor, *parameters: Tensor
) -> Sequence[Tensor]:
    """Every hidden state and the last cell state, from the inputs of a trace that does not clip."""
    weights, recurrence, bias, *peepholes = parameters
    parameters = b.transpose(weights, [1, 0]), b.transpose(recurrence, [1, 0]), bias
    if peepholes:
        return _layer(b, x, hidden, cell, *parameters, *peepholes)
    reordered = (reordered_gates(b, t, 0, LSTM.gates, CellLoop.gates) for t in parameters)
    return b.node(CellLoop(), x, hidden, cell, *reordered).outputs


def _layer(b: Builder, x: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    hidden, cell, weights, recurrence, bias, *peepholes = (b.unsqueeze(t, 0) for t in inputs)
    parameters = weights, recurrence, b.pad(bias, [0, 0], [0, b.size(bias, 1)])
    every, _, last = b.node(LSTM(), x, *parameters, None, hidden, cell, *peepholes).outputs
    return b.squeeze(every, 1), b.squeeze(last, 0)
