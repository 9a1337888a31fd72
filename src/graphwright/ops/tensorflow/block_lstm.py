"""TensorFlow's BlockLSTM, which outputs every step's gates, and its plain-LSTM special case."""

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
    """An LSTM that outputs its gates and states at every step.

    inputs:  x [T, N, I], initial hidden and cell states [N, H], weights [I, 4*H],
             recurrence [H, 4*H], bias [4*H], and optionally peepholes [3*H], in LSTM's gate order
    outputs: the fields of `Trace`, each [T, N, H]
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
        """One time step, from the gates' pre-activations [N, 4*H] and the previous cell state."""
        parts, peeps = b.split(totals, 1, 4), peepholes and b.split(peepholes, 0, 3)

        def gate(index: int, cell: Tensor) -> Tensor:
            total = parts[index]
            return SIGMOID(b, b.add(total, b.mul(peeps[index], cell)) if peeps else total)

        input_gate, forget_gate, candidate = gate(0, cell), gate(2, cell), TANH(b, parts[3])
        cell = b.add(b.mul(forget_gate, cell), b.mul(input_gate, candidate))
        if self.cell_clip is not None:
            cell = b(Clamp(-self.cell_clip, self.cell_clip), cell)
        output_gate, squashed = gate(1, cell), TANH(b, cell)
        return Trace(
            input_gate,
            cell,
            forget_gate,
            output_gate,
            candidate,
            squashed,
            b.mul(output_gate, squashed),
        )


class CellLoop(Composite):
    """A plain time-major LSTM, with the weight layout and gate order of IR's LSTMCell.

    inputs:  x [T, N, I], initial hidden and cell states [N, H], weights [4*H, I],
             recurrence [4*H, H] and bias [4*H]
    outputs: all hidden states [T, N, H], and the last cell state [N, H]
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
    """All hidden states and the last cell state, from the inputs of an unclipped `LSTMTrace`."""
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
