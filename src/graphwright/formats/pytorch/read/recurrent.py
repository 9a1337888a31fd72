"""RNN, GRU and LSTM layers, and their cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from graphwright.errors import InvalidModel
from graphwright.formats.pytorch.node import TorchNode, reads
from graphwright.formats.pytorch.read.dropout import dropout as dropped
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.recurrent import (
    GRU,
    LSTM,
    RNN,
    Activation,
    CellParams,
    Recurrent,
    reordered_gates,
)

# Each with the order of its gates in torch's weights.
_LAYERS: dict[str, tuple[Recurrent, str]] = {
    "lstm": (LSTM(), "ifco"),
    "gru": (GRU(linear_before_reset=True), "rzh"),
    "rnn_tanh": (RNN(), "h"),
    "rnn_relu": (RNN(activations=(Activation("Relu"),)), "h"),
}


class _Weights(NamedTuple):
    """One direction of one layer, with our order of the gates."""

    inputs: Tensor
    recurrence: Tensor
    biases: Sequence[Tensor]
    projection: Tensor | None = None


@reads(*(f"{name}.input" for name in _LAYERS))
def layers(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    hx: Tensor | Sequence[Tensor],
    params: Sequence[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[Tensor]:
    op, directions = _layer(node, bidirectional), 1 + bidirectional
    count, least = len(params) // max(num_layers * directions, 1), 2 + 2 * has_biases
    is_projected = count == least + 1 and isinstance(op, LSTM)
    if count != least + is_projected or count * num_layers * directions != len(params):
        raise InvalidModel(f"it has {len(params)} weights for {num_layers} layers")
    groups = [params[start : start + count] for start in range(0, len(params), count)]
    weights = [_weights(b, node, group[:least], *group[least:]) for group in groups]
    initial = [b.split(state, 0, num_layers) for state in _states(b, node, hx)]
    x, finals = b.move_axis(b.cast(x, node.result_type), batch_first, 0), []
    for index, states in enumerate(zip(*initial, strict=True)):
        x = dropped(b, node, x, dropout, train) if index else x
        own = weights[index * directions : (index + 1) * directions]
        x, *last = (_projected if is_projected else _whole)(b, op, x, own, states)
        finals.append(last)
    states = tuple(b.concat(parts, 0) for parts in zip(*finals, strict=True))
    return [b.move_axis(x, 0, batch_first), *states]


@reads(*(f"{name}_cell" for name in _LAYERS))
def cell(
    b: Builder,
    node: TorchNode,
    x: Tensor,
    hx: Tensor | Sequence[Tensor],
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None = None,
    b_hh: Tensor | None = None,
) -> list[Tensor]:
    zeros = b.full([b.size(w_ih, 0)], 0, w_ih.dtype)
    weights = _weights(b, node, [w_ih, w_hh, b_ih or zeros, b_hh or zeros])
    x, *states = (b.unsqueeze(y, 0) for y in _states(b, node, [x, *_states(b, node, hx)]))
    _, *finals = _whole(b, _layer(node), x, [weights], states)
    return [b.squeeze(state, 0) for state in finals]


def _layer(node: TorchNode, bidirectional: bool = False) -> Recurrent:
    op, _ = _LAYERS[node.op_type.removesuffix("_cell")]
    if bidirectional:
        return op.replace(direction="bidirectional", activations=op.activations * 2)
    return op


def _states(b: Builder, node: TorchNode, hx: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [b.cast(state, node.result_type) for state in ([hx] if isinstance(hx, Tensor) else hx)]


def _weights(
    b: Builder, node: TorchNode, gated: Sequence[Tensor], projection: Tensor | None = None
) -> _Weights:
    op, order = _LAYERS[node.op_type.removesuffix("_cell")]
    inputs, recurrence, *biases = (reordered_gates(b, x, 0, order, op.gates) for x in gated)
    return _Weights(inputs, recurrence, biases, projection)


def _whole(
    b: Builder, op: Recurrent, x: Tensor, weights: Sequence[_Weights], states: Sequence[Tensor]
) -> list[Tensor]:
    """One layer's steps [T, N, D*H], and its final states."""
    inputs = b.stack([own.inputs for own in weights], 0)
    recurrence = b.stack([own.recurrence for own in weights], 0)
    bias = b.stack([b.concat(own.biases, 0) for own in weights], 0) if weights[0].biases else None
    every, *finals = b.node(op, x, inputs, recurrence, bias, None, *states).outputs
    if op.directions == 1:
        return [b.squeeze(every, 1), *finals]
    width = b.mul(b.size(every, 3), 2)
    return [b.reshape(b.move_axis(every, 1, 2), [0, 0, width], special_zero=True), *finals]


def _projected(
    b: Builder, op: Recurrent, x: Tensor, weights: Sequence[_Weights], states: Sequence[Tensor]
) -> list[Tensor]:
    """As `_whole`, for an LSTM that projects its hidden state. No runtime has such a layer."""

    def run(index: int, own: _Weights) -> list[Tensor]:
        def in_order(steps: Tensor) -> Tensor:
            return b.slice(steps, 0, None, None, -1) if index else steps

        totals = b.matmul(in_order(x), own.inputs, transpose_b=True)
        totals = b.add(totals, b.add(*own.biases)) if own.biases else totals
        params = CellParams(op.usual_activations, own.recurrence, None, None)

        def step(
            body: Builder, time: Tensor, *before: Tensor
        ) -> tuple[None, Sequence[Tensor], Sequence[Tensor]]:
            assert own.projection is not None
            h, c = op.cell(body, params, body.gather(totals, time), *before)
            h = body.matmul(h, own.projection, transpose_b=True)
            return None, [h, c], [h]

        *finals, every = b.loop(b.size(x, 0), None, [b.gather(s, index) for s in states], step)
        return [in_order(every), *finals]

    steps, *finals = zip(*(run(*pair) for pair in enumerate(weights)), strict=True)
    return [b.concat(steps, 2), *(b.stack(parts, 0) for parts in finals)]
