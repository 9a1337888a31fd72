"""RNN, GRU and LSTM, with ONNX's layouts and gate order.

T is the number of steps, N the batch, D the number of directions, H the hidden size and G the
number of gates.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

from graphwright.errors import InvalidModel
from graphwright.graph import DType, Fact, Inference, Tensor
from graphwright.ops import activations as functions
from graphwright.ops.builder import Builder
from graphwright.ops.composite import Composite
from graphwright.record import Record

T = TypeVar("T")
Direction: TypeAlias = Literal["forward", "reverse", "bidirectional"]


class Activation(Record):
    """A gate activation: a name in `ACTIVATIONS`, and its alpha and beta if it takes them."""

    name: str
    arguments: tuple[float, ...] = ()

    def __call__(self, b: Builder, x: Tensor) -> Tensor:
        return ACTIVATIONS[self.name][1](b, x, *self.arguments)


SIGMOID, TANH = Activation("Sigmoid"), Activation("Tanh")

ACTIVATIONS: dict[str, tuple[tuple[float, ...], Callable[..., Tensor]]] = {
    "Sigmoid": ((), lambda b, x: b(functions.Sigmoid(), x)),
    "Tanh": ((), lambda b, x: b(functions.Tanh(), x)),
    "Relu": ((), lambda b, x: b(functions.Relu(), x)),
    "Softplus": ((), lambda b, x: b(functions.Softplus(), x)),
    "Softsign": ((), lambda b, x: b(functions.Softsign(), x)),
    "Elu": ((1.0,), lambda b, x, alpha: b(functions.Elu(alpha), x)),
    "LeakyRelu": ((0.01,), lambda b, x, alpha: b(functions.LeakyRelu(alpha), x)),
    "ThresholdedRelu": ((1.0,), lambda b, x, alpha: b(functions.ThresholdedRelu(alpha), x)),
    "HardSigmoid": ((0.2, 0.5), lambda b, x, *line: b(functions.HardSigmoid(*line), x)),
    "Affine": ((1.0, 0.0), lambda b, x, alpha, beta: b.add(b.mul(x, alpha), beta)),
    "ScaledTanh": ((1.0, 1.0), lambda b, x, alpha, beta: b.mul(TANH(b, b.mul(x, beta)), alpha)),
}
"""For each activation name: its default arguments, and the function that builds it."""


class CellParams(Record):
    """The activations and recurrent weights of one direction's cell."""

    activations: tuple[Activation, ...]
    recurrence: Tensor
    recurrent_bias: Tensor | None
    peepholes: Tensor | None


class Recurrent(Composite):
    """Base of the recurrent layers.

    inputs:  x [T, N, I], weights [D, G*H, I], recurrence [D, G*H, H], and optionally
             bias [D, 2*G*H], lengths [N], each initial state [D, N, H], peepholes
    outputs: every step's hidden state [T, D, N, H], then each final state [D, N, H]

    Steps past a sequence's length yield zeros, and so do the final states of an empty sequence.
    """

    direction: Direction = "forward"
    activations: tuple[Activation, ...] = ()  # for each direction in turn; empty for the defaults
    clip: float | None = None  # clamps each gate's pre-activation to [-clip, clip]

    gates: ClassVar[str]
    usual_activations: ClassVar[tuple[Activation, ...]]
    states: ClassVar[int] = 1

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    def activations_of(self, index: int) -> tuple[Activation, ...]:
        count = len(self.usual_activations)
        return self.activations[index * count : (index + 1) * count] or self.usual_activations

    def infer(
        self, ctx: Inference, x: Fact, weights: Fact, recurrence: Fact, *optional: Fact | None
    ) -> list[Fact]:
        directions = self.directions
        if len(self.activations) not in (0, directions * len(self.usual_activations)):
            raise InvalidModel(f"{len(self.activations)} is the wrong number of activations")
        bias, lengths, *states, peepholes = self.completed(optional)
        steps, batch, features = ctx.ranked(x, 3, "the input")
        hidden = ctx.ranked(recurrence, 3, "the recurrence weights")[2]
        rows = len(self.gates) * hidden
        expected = [
            ("the weights", weights, (directions, rows, features)),
            ("the recurrence weights", recurrence, (directions, rows, hidden)),
            ("the bias", bias, (directions, 2 * rows)),
            ("the sequence lengths", lengths, (batch,)),
            ("the peepholes", peepholes, (directions, 3 * hidden)),
            *(("the initial state", state, (directions, batch, hidden)) for state in states),
        ]
        for what, fact, shape in expected:
            if fact and fact.shape is not None:
                ctx.same_shape(fact.shape, shape, f"the actual and expected dims of {what}")
        dtype = ctx.same_type(x, weights, recurrence)
        last = Fact(dtype, [directions, batch, hidden])
        return [Fact(dtype, [steps, *last.dims]), *[last] * self.states]

    def completed(self, optional: Sequence[T | None]) -> list[T | None]:
        """Pads the optional inputs (bias, lengths, states, peepholes) with None to full length."""
        return [*optional, *[None] * (3 + self.states - len(optional))]

    def decompose(
        self, b: Builder, x: Tensor, weights: Tensor, recurrence: Tensor, *optional: Tensor | None
    ) -> Sequence[Tensor]:
        bias, lengths, *states, peepholes = self.completed(optional)
        x = b.transpose(x, (1, 0, 2))
        zeros = b.full([b.sizes(x, 0, 1), self.directions, b.size(recurrence, 2)], 0, x.dtype)
        initial = [self.swap_state(b, state, 0) if state else zeros for state in states]
        node = b.node(BatchFirst(self), x, weights, recurrence, bias, lengths, *initial, peepholes)
        every, *finals = node.outputs
        return [self.swap_steps(b, every), *(self.swap_state(b, last, 1) for last in finals)]

    # For one direction, the two swaps use Squeeze and Unsqueeze, which cancel those of exporters.

    def swap_state(self, b: Builder, state: Tensor, directions_axis: int) -> Tensor:
        """Transposes a state between [D, N, H] and [N, D, H]."""
        if self.directions > 1:
            return b.transpose(state, (1, 0, 2))
        return b.unsqueeze(b.squeeze(state, directions_axis), 1 - directions_axis)

    def swap_steps(self, b: Builder, every: Tensor) -> Tensor:
        """Transposes the output sequence between [T, D, N, H] and [N, D, T, H]."""
        if self.directions > 1:
            return b.transpose(every, (2, 1, 0, 3))
        return b.unsqueeze(b.transpose(b.squeeze(every, 1), (1, 0, 2)), 1)

    def cell(self, b: Builder, params: CellParams, x: Tensor, *states: Tensor) -> Sequence[Tensor]:
        """The states after one step. `x` is already projected by the input weights and bias."""
        raise NotImplementedError

    def _gate(self, b: Builder, activation: Activation, x: Tensor) -> Tensor:
        return activation(
            b, x if self.clip is None else b(functions.Clamp(-self.clip, self.clip), x)
        )


def _linear(b: Builder, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    product = b.matmul(x, weights, transpose_b=True)
    return b.add(product, bias) if bias else product


class RNN(Recurrent, conforms=True):
    gates, usual_activations = "h", (TANH,)

    def cell(self, b: Builder, params: CellParams, x: Tensor, *states: Tensor) -> Sequence[Tensor]:
        total = b.add(x, _linear(b, states[0], params.recurrence, params.recurrent_bias))
        return [self._gate(b, params.activations[0], total)]


class GRU(Recurrent, conforms=True):
    """The gates are update (z), reset (r) and hidden (h)."""

    linear_before_reset: bool = False

    gates, usual_activations = "zrh", (SIGMOID, TANH)

    def cell(self, b: Builder, params: CellParams, x: Tensor, *states: Tensor) -> Sequence[Tensor]:
        (h,), (f, g) = states, params.activations
        xz, xr, xh = b.split(x, 1, 3)
        rz, rr, rh = b.split(params.recurrence, 0, 3)
        bz, br, bh = b.split(params.recurrent_bias, 0, 3) if params.recurrent_bias else (None,) * 3
        update = self._gate(b, f, b.add(xz, _linear(b, h, rz, bz)))
        reset = self._gate(b, f, b.add(xr, _linear(b, h, rr, br)))
        if self.linear_before_reset:
            recurrent = b.mul(reset, _linear(b, h, rh, bh))
        else:
            recurrent = _linear(b, b.mul(reset, h), rh, bh)
        candidate = self._gate(b, g, b.add(xh, recurrent))
        return [b.add(b.mul(b.sub(1, update), candidate), b.mul(update, h))]


class LSTM(Recurrent, conforms=True):
    """The gates are input, output, forget and cell. The states are hidden and cell.

    Peepholes, [D, 3*H], weight the cell state into the first three gates.
    """

    input_forget: bool = False  # coupled gates: forget = 1 - input

    gates, usual_activations, states = "iofc", (SIGMOID, TANH, TANH), 2

    def cell(self, b: Builder, params: CellParams, x: Tensor, *states: Tensor) -> Sequence[Tensor]:
        (h, c), (f, g, squash) = states, params.activations
        totals = b.split(b.add(x, _linear(b, h, params.recurrence, params.recurrent_bias)), 1, 4)
        peepholes = b.split(params.peepholes, 0, 3) if params.peepholes else None

        def gate(index: int, c: Tensor) -> Tensor:
            total = totals[index]
            return self._gate(
                b, f, b.add(total, b.mul(peepholes[index], c)) if peepholes else total
            )

        input_gate = gate(0, c)
        forget_gate = b.sub(1, input_gate) if self.input_forget else gate(2, c)
        c = b.add(b.mul(forget_gate, c), b.mul(input_gate, self._gate(b, g, totals[3])))
        return [b.mul(gate(1, c), squash(b, c)), c]


def reordered_gates(b: Builder, x: Tensor, axis: int, source: str, target: str) -> Tensor:
    """Reorders gate blocks along `axis`. `source` and `target` have one letter per gate."""
    if source == target:
        return x
    blocks = dict(zip(source, b.split(x, axis, len(source)), strict=True))
    return b.concat([blocks[gate] for gate in target], axis)


class BatchFirst(Composite):
    """A recurrent layer in IR's layouts: x [N, T, I], states [N, D, H], sequence [N, D, T, H].

    Initial states are required. It is a separate op so that the transposes around it can merge.
    """

    layer: Recurrent

    def infer(self, ctx: Inference, x: Fact, _: Fact, recurrence: Fact, *__: Fact) -> list[Fact]:
        batch, steps, _features = x.dims
        directions, hidden = self.layer.directions, ctx.ranked(recurrence, 3, "the weights")[2]
        last = x.with_shape([batch, directions, hidden])
        return [x.with_shape([batch, directions, steps, hidden]), *[last] * self.layer.states]

    def decompose(self, b: Builder, *inputs: Any) -> Sequence[Tensor]:
        results = [self._run(b, index, *inputs) for index in range(self.layer.directions)]
        return [b.stack(parts, 1) for parts in zip(*results, strict=True)]

    def _run(
        self,
        b: Builder,
        index: int,
        x: Tensor,
        weights: Tensor,
        recurrence: Tensor,
        *optional: Tensor | None,
    ) -> list[Tensor]:
        def own(tensor: Tensor | None) -> Tensor | None:
            return tensor and b.gather(tensor, index)

        layer = self.layer
        bias, lengths, *initial, peepholes = layer.completed(optional)
        weights, recurrence = b.gather(weights, index), b.gather(recurrence, index)
        input_bias, recurrent_bias = b.split(both, 0, 2) if (both := own(bias)) else (None, None)
        params = CellParams(layer.activations_of(index), recurrence, recurrent_bias, own(peepholes))
        backward = layer.direction == "reverse" or index == 1
        ends = lengths and b.unsqueeze(b.cast(lengths, DType.i64), 1)
        steps, projected = b.size(x, 1), _linear(b, x, weights, input_bias)

        def step(
            body: Builder, iteration: Tensor, *states: Tensor
        ) -> tuple[None, Sequence[Tensor], Sequence[Tensor]]:
            time = body.sub(b.sub(steps, 1), iteration) if backward else iteration
            new = layer.cell(body, params, body.gather(projected, time, 1), *states)
            if not ends:
                return None, new, new[:1]
            if_running = partial(body.select, body.less(time, ends))
            return None, list(map(if_running, new, states)), [if_running(new[0], 0)]

        *finals, every = b.loop(steps, None, [b.gather(s, index, 1) for s in initial if s], step)
        if ends:
            finals = [b.select(b.less(0, ends), last, 0) for last in finals]
        every = b.slice(every, 0, None, None, -1) if backward else every
        return [b.transpose(every, (1, 0, 2)), *finals]
