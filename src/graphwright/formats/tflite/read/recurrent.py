"""RNN, LSTM and SVDF layers. Each returns its new state after its outputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from graphwright import dims
from graphwright.errors import InvalidModel
from graphwright.formats.tflite.node import BOUNDS, LiteNode, reads
from graphwright.formats.tflite.quantization import value_range
from graphwright.graph import Tensor
from graphwright.ops.activations import Clamp, Relu, Sigmoid, Tanh
from graphwright.ops.builder import Builder
from graphwright.ops.normalization import MVN
from graphwright.ops.recurrent import LSTM
from graphwright.ops.reductions import ReduceSum
from graphwright.ops.shape import Expand

Inputs: TypeAlias = Sequence[Tensor | None]
Activation: TypeAlias = Callable[[Builder, Tensor], Tensor]

_ACTIVATIONS: dict[str, Activation] = {
    "NONE": lambda b, x: x,
    "RELU": lambda b, x: b(Relu(), x),
    "RELU6": lambda b, x: b(Clamp(*BOUNDS["RELU6"]), x),
    "RELU_N1_TO_1": lambda b, x: b(Clamp(*BOUNDS["RELU_N1_TO_1"]), x),
    "TANH": lambda b, x: b(Tanh(), x),
}
_NORM_EPSILON = 1e-8


def _activation(node: LiteNode) -> Activation:
    return node.choice("fused_activation_function", "NONE", _ACTIVATIONS)


def _required(*inputs: Tensor | None) -> list[Tensor]:
    if None in inputs:
        raise InvalidModel("one of its weights or states is missing")
    return [x for x in inputs if x]


def _padded(inputs: Inputs, count: int) -> Inputs:
    if len(inputs) > count:
        raise InvalidModel(f"it has {len(inputs)} inputs, and takes at most {count}")
    return [*inputs, *[None] * (count - len(inputs))]


def _linear(b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    y = b.matmul(x, weights, transpose_b=True)
    return b.add(y, bias) if bias else y


def _clipped(b: Builder, x: Tensor, limit: float) -> Tensor:
    return b(Clamp(-limit, limit), x) if limit > 0 else x


def _saturated(b: Builder, x: Tensor, ends: tuple[float, float] | None) -> Tensor:
    return b(Clamp(*ends), x) if ends else x


class _Cell:
    """One direction of a layer. `project` takes all steps at once, and `step` one at a time."""

    states: Sequence[Tensor]

    def project(self, b: Builder, x: Tensor, auxiliary: Tensor | None = None) -> Tensor:
        raise NotImplementedError

    def step(self, b: Builder, projected: Tensor, *states: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def run(
        self, b: Builder, x: Tensor, auxiliary: Tensor | None, time: int, *, backward: bool = False
    ) -> Sequence[Tensor]:
        """The outputs of all steps, and then the last states."""
        projected, count = self.project(b, x, auxiliary), b.size(x, time)

        def step(b: Builder, index: Tensor, *states: Tensor) -> tuple[None, Inputs, Inputs]:
            place = b.sub(b.sub(count, 1), index) if backward else index
            new = self.step(b, b.gather(projected, place, time), *states)
            return None, new, new[:1]

        *last, every = b.loop(count, None, self.states, step)  # type: ignore[arg-type]
        return b.move_axis(b.slice(every, 0, None, None, -1 if backward else 1), 0, time), *last


class _Rnn(_Cell):
    def __init__(self, node: LiteNode, inputs: Inputs, auxiliary: Tensor | None = None) -> None:
        self._weights, self._recurrence, self._bias, *self.states = _required(*inputs)
        self._auxiliary, self._activation = auxiliary, _activation(node)

    def project(self, b: Builder, x: Tensor, auxiliary: Tensor | None = None) -> Tensor:
        y = _linear(b, x, self._weights, self._bias)
        return b.add(y, _linear(b, *_required(auxiliary, self._auxiliary))) if auxiliary else y

    def step(self, b: Builder, projected: Tensor, *states: Tensor) -> Sequence[Tensor]:
        return [self._activation(b, b.add(projected, _linear(b, states[0], self._recurrence)))]


class _Gate(NamedTuple):
    weights: Tensor | None
    recurrence: Tensor | None
    peephole: Tensor | None
    bias: Tensor | None
    norm: Tensor | None
    auxiliary: Tensor | None


class _Lstm(_Cell):
    """The gates are input, forget, cell and output. Without the first, it is 1 - forget."""

    def __init__(
        self,
        b: Builder,
        node: LiteNode,
        weights: Inputs,
        states: Inputs,
        norms: Inputs = (None,) * 4,
        auxiliaries: Inputs = (None,) * 4,
    ) -> None:
        peepholes = [*weights[8:10], None, weights[10]]
        columns = weights[:4], weights[4:8], peepholes, weights[11:15], norms, auxiliaries
        gates = dict(zip("ifco", map(_Gate, *columns), strict=True))
        self._gates = {name: gate for name, gate in gates.items() if name != "i" or gate.weights}
        self._projection, self._projection_bias = weights[15:17]
        self._activation, self.states = _activation(node), _required(*states)
        self._cell_clip, self._clip = node.float("cell_clip", 0.0), node.float("proj_clip", 0.0)
        self._h_range, self._c_range = map(value_range, node.call.outputs[-2:])  # of integer states
        self._is_diagonal = node.flag("diagonal_recurrent_tensors")
        self._is_normalized = any(norms)
        self._recurrence = self._joined(b, "recurrence")

    def _joined(self, b: Builder, part: str, order: str | None = None) -> Tensor:
        gates = (self._gates[name] for name in order or self._gates)
        return b.concat(_required(*(getattr(gate, part) for gate in gates)), 0)

    def project(self, b: Builder, x: Tensor, auxiliary: Tensor | None = None) -> Tensor:
        bias = None if self._is_normalized else self._joined(b, "bias")
        y = _linear(b, x, self._joined(b, "weights"), bias)
        return b.add(y, _linear(b, auxiliary, self._joined(b, "auxiliary"))) if auxiliary else y

    def step(self, b: Builder, projected: Tensor, *states: Tensor) -> Sequence[Tensor]:
        (h, c), count = states, len(self._gates)
        if self._is_diagonal:
            recurrent = b.mul(b.concat([h] * count, 1), self._recurrence)
        else:
            recurrent = _linear(b, h, self._recurrence)
        totals = dict(zip(self._gates, b.split(b.add(projected, recurrent), 1, count), strict=True))

        def total(name: str, c: Tensor) -> Tensor:
            gate, y = self._gates[name], totals[name]
            y = b.add(y, b.mul(gate.peephole, c)) if gate.peephole else y
            if self._is_normalized:
                scale, bias = _required(gate.norm, gate.bias)
                y = b.add(b.mul(b(MVN((1,), _NORM_EPSILON), y), scale), bias)
            return y

        forget = b(Sigmoid(), total("f", c))
        admit = b(Sigmoid(), total("i", c)) if "i" in totals else b.sub(1, forget)
        c = b.add(b.mul(forget, c), b.mul(admit, self._activation(b, total("c", c))))
        c = _saturated(b, _clipped(b, c, self._cell_clip), self._c_range)
        h = b.mul(b(Sigmoid(), total("o", c)), self._activation(b, c))
        if self._projection:
            h = _clipped(b, _linear(b, h, self._projection, self._projection_bias), self._clip)
        return _saturated(b, h, self._h_range), c

    def run(
        self, b: Builder, x: Tensor, auxiliary: Tensor | None, time: int, *, backward: bool = False
    ) -> Sequence[Tensor]:
        if auxiliary or not self._is_standard(x.dims[time]):
            return super().run(b, x, auxiliary, time, backward=backward)
        weights, recurrence, bias = (
            b.unsqueeze(self._joined(b, part, LSTM.gates), 0)
            for part in ("weights", "recurrence", "bias")
        )
        bias = b.pad(bias, [0, 0], [0, b.size(bias, 1)])
        op, first = (
            LSTM("reverse" if backward else "forward"),
            (b.unsqueeze(s, 0) for s in self.states),
        )
        layer = b.node(op, b.move_axis(x, time, 0), weights, recurrence, bias, None, *first)
        every, *last = layer.outputs
        return b.move_axis(b.squeeze(every, 1), 0, time), *(b.squeeze(s, 0) for s in last)

    def _is_standard(self, steps: dims.Dim) -> bool:
        """Whether the runtimes' LSTM computes it. That has no clip on the cell state."""
        start = self.states[1]
        while isinstance(start.op, Expand):
            start = start.operands[0]
        is_zero = start.weight is not None and not start.weight.array().any()
        is_unclipped = is_zero and dims.highest(steps) <= self._cell_clip  # a step adds at most 1
        return (
            (self._cell_clip <= 0 or is_unclipped)
            and self._activation is _ACTIVATIONS["TANH"]
            and len(self._gates) == 4
            and not any(gate.peephole for gate in self._gates.values())
            and not (self._projection or self._is_diagonal or self._is_normalized or self._c_range)
        )


def _single(b: Builder, node: LiteNode, cell: _Cell, x: Tensor) -> Sequence[Tensor]:
    if "SEQUENCE" in node.op_type:
        return cell.run(b, x, None, 0 if node.flag("time_major") else 1)
    states = cell.step(b, cell.project(b, x), *cell.states)
    return states[0], *states


def _both(
    b: Builder,
    node: LiteNode,
    cells: Sequence[_Cell],
    x: Tensor,
    other: Tensor | None,
    time: int,
    *,
    is_auxiliary: bool,
) -> Sequence[Tensor]:
    """A second input that has no weights of its own replaces the first in the backward cell."""
    auxiliary = other if is_auxiliary else None
    forth, *first = cells[0].run(b, x, auxiliary, time)
    back, *second = cells[1].run(
        b, x if is_auxiliary else other or x, auxiliary, time, backward=True
    )
    outputs = [b.concat([forth, back], 2)] if node.flag("merge_outputs") else [forth, back]
    return *outputs, *first, *second


@reads("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(b: Builder, node: LiteNode, x: Tensor, *inputs: Tensor | None) -> Sequence[Tensor]:
    return _single(b, node, _Rnn(node, _padded(inputs, 4)), x)


@reads("BIDIRECTIONAL_SEQUENCE_RNN")
def two_way_rnn(b: Builder, node: LiteNode, x: Tensor, *given: Tensor | None) -> Sequence[Tensor]:
    inputs, time = _padded(given, 11), 0 if node.flag("time_major") else 1
    cells = _Rnn(node, inputs[:4], inputs[9]), _Rnn(node, inputs[4:8], inputs[10])
    return _both(b, node, cells, x, inputs[8], time, is_auxiliary=bool(inputs[9]))


@reads("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(b: Builder, node: LiteNode, x: Tensor, *given: Tensor | None) -> Sequence[Tensor]:
    if node.choice("kernel_type", "FULL", {"FULL": False, "BASIC": True}):
        return _basic_lstm(b, node, x, *_required(*_padded(given, 4)))
    inputs = _padded(given, 23)
    return _single(b, node, _Lstm(b, node, inputs[:17], inputs[17:19], inputs[19:]), x)


@reads("BIDIRECTIONAL_SEQUENCE_LSTM")
def two_way_lstm(b: Builder, node: LiteNode, x: Tensor, *given: Tensor | None) -> Sequence[Tensor]:
    inputs, time = _padded(given, 47), 0 if node.flag("time_major", True) else 1
    cells = (
        _Lstm(b, node, inputs[:17], inputs[34:36], auxiliaries=inputs[39:43]),
        _Lstm(b, node, inputs[17:34], inputs[36:38], auxiliaries=inputs[43:]),
    )
    return _both(b, node, cells, x, inputs[38], time, is_auxiliary=bool(inputs[40]))


def _basic_lstm(b: Builder, node: LiteNode, x: Tensor, *inputs: Tensor) -> Sequence[Tensor]:
    """One matrix holds the input, cell, forget and output gates. The activation is always tanh."""
    node.ignore("fused_activation_function")
    h, weights, bias, c = inputs
    joined = b.concat([x, h], -1)
    totals = _linear(b, joined, weights, bias)
    admit, candidate, forget, emit = b.split(totals, -1, 4)
    c = b.add(b.mul(b(Sigmoid(), admit), b(Tanh(), candidate)), b.mul(b(Sigmoid(), forget), c))
    h = b.mul(b(Sigmoid(), emit), b(Tanh(), c))
    return h, c, joined, totals, h, c


@reads("SVDF")
def svdf(b: Builder, node: LiteNode, x: Tensor, *given: Tensor | None) -> Sequence[Tensor]:
    """Each filter remembers its last few projections. A unit is the sum of `rank` filters."""
    inputs = _padded(given, 4)
    (features, taps, state), bias = _required(*inputs[:2], inputs[3]), inputs[2]
    batch, filters, rank = b.size(x, 0), b.size(taps, 0), node.int("rank")
    memory = b.reshape(state, [batch, b.shape_of(taps)])
    ends = value_range(node.call.outputs[-1])  # of an integer state
    latest = _saturated(b, _linear(b, x, features), ends)
    memory = b.concat([b.slice(memory, 2, 1, None), b.unsqueeze(latest, 2)], 2)
    units = b.reshape(
        b.mul(memory, taps), [batch, b.div(filters, rank), b.mul(b.size(taps, 1), rank)]
    )
    y = b.reduce(ReduceSum, units, [2])
    y, activation = b.add(y, bias) if bias else y, _activation(node)
    # The integer kernel demands a RELU, and does not apply it.
    return y if ends else activation(b, y), b.reshape(memory, b.shape_of(state))
