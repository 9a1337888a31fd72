"""The `rnn` op: a stack of recurrent layers over a sequence whose first axis is time."""

from __future__ import annotations

from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.paddle.node import PaddleNode, reads
from graphwright.graph import DType, Tensor
from graphwright.ops import recurrent as ops
from graphwright.ops.builder import Builder
from graphwright.ops.shape import Expand


@reads("rnn", "Input *PreState *WeightList SequenceLength _ -> Out _ State")
def rnn(
    b: Builder,
    node: PaddleNode,
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    lengths: Tensor | None = None,
) -> list[Tensor]:
    """`weights` has two matrices for each direction of each layer, and then two biases for each."""
    node.ignore("seed", "input_size")
    layers, directions = node.int("num_layers", 1), 1 + node.flag("is_bidirec")
    if node.float("dropout_prob", 0.0) and layers > 1 and not node.flag("is_test"):
        raise Unsupported("its dropout is random, as in training", "Call eval() before saving.")
    op, gates = _layer(node, directions)
    count, width = layers * directions, directions * node.int("hidden_size")
    if len(weights) != 4 * count or len(states) != op.states:
        raise InvalidModel(f"it needs {4 * count} weights and {op.states} states")

    def packed(first: int) -> Tensor:
        parts = weights[first : first + 2 * directions : 2]
        return b.stack([ops.reordered_gates(b, part, 0, gates, op.gates) for part in parts], 0)

    lengths, finals = lengths and b.cast(lengths, DType.i32), []
    for cell in range(0, count, directions):
        bias = b.concat([packed(2 * (count + cell) + side) for side in (0, 1)], 1)
        initial = [_of_layer(b, state, cell, directions) for state in states]
        inputs = x, packed(2 * cell), packed(2 * cell + 1), bias, lengths, *initial
        steps, *last = b.node(op, *inputs).outputs
        # Paddle's layers put the batch first around this op, so a last transpose mostly cancels.
        rows = b.reshape(b.transpose(steps, (2, 0, 1, 3)), [0, 0, width], special_zero=True)
        x = b.transpose(rows, (1, 0, 2))
        if lengths:  # an empty sequence keeps its first state
            is_empty = b.unsqueeze(b.equal(lengths, 0), 1)
            last = [b.select(is_empty, *pair) for pair in zip(initial, last, strict=True)]
        finals.append(last)
    return [x, *(b.concat(parts, 0) for parts in zip(*finals, strict=True))]


def _of_layer(b: Builder, state: Tensor, first: int, count: int) -> Tensor:
    """A layer's part of a state. Those of a fill are all one smaller fill."""
    match state:
        case Tensor(Expand(), [value, sizes]) if value.shape == ():
            return b.expand(value, [count, b.slice(sizes, 0, 1, None)])
    return b.slice(state, 0, first, first + count)


def _layer(node: PaddleNode, directions: int) -> tuple[ops.Recurrent, str]:
    """The op of each layer, and the order of its gates in Paddle."""
    direction: ops.Direction = "bidirectional" if directions == 2 else "forward"
    relu = (ops.Activation("Relu"),) * directions
    modes: dict[str, tuple[ops.Recurrent, str]] = {
        "LSTM": (ops.LSTM(direction), "ifco"),
        "GRU": (ops.GRU(direction, linear_before_reset=True), "rzh"),
        "RNN_TANH": (ops.RNN(direction), ops.RNN.gates),
        "RNN_RELU": (ops.RNN(direction, relu), ops.RNN.gates),
    }
    return node.choice("mode", "RNN_TANH", modes)
