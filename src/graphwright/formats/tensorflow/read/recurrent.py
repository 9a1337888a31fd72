"""Fused LSTM and GRU ops. A weight matrix stacks the input rows above the recurrent rows."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright.formats.tensorflow.node import TfNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.recurrent import LSTM, SIGMOID, TANH, reordered_gates
from graphwright.ops.tensorflow.block_lstm import LSTMTrace


def _lstm(
    b: Builder, node: TfNode, weights: Tensor, wci: Tensor, wcf: Tensor, wco: Tensor, bias: Tensor
) -> tuple[LSTMTrace, Tensor, Tensor, Tensor | None]:
    """The LSTM op, and its weights, bias and peepholes in the core op's gate order."""
    is_v2 = node.op_type.endswith("V2")
    order, clip = "ifco" if is_v2 else "icfo", node.float("cell_clip", 0.0 if is_v2 else 3.0)
    biases = dict(zip(order, b.split(bias, 0, 4), strict=True))
    if not is_v2:
        biases["f"] = b.add(biases["f"], node.float("forget_bias", 1.0))
    return (
        LSTMTrace(clip if clip > 0 else None),
        reordered_gates(b, weights, 1, order, LSTM.gates),
        b.concat([biases[gate] for gate in LSTM.gates], 0),
        b.concat([wci, wco, wcf], 0) if node.flag("use_peephole") else None,
    )


@reads("BlockLSTM", "BlockLSTMV2")
def block_lstm(
    b: Builder, node: TfNode, limit: Tensor, x: Tensor, cell: Tensor, hidden: Tensor, *rest: Tensor
) -> Sequence[Tensor]:
    op, weights, bias, peepholes = _lstm(b, node, *rest)
    units = b.div(b.size(weights, 1), 4)
    matrices = b.split(weights, 0, [b.sub(b.size(weights, 0), units), units])
    inputs = hidden, cell, *matrices, bias, *filter(None, [peepholes])
    if x.shape and limit.fact.entries == x.shape[:1]:
        return b.node(op, x, *inputs).outputs
    # Run at least one step: on an empty sequence, the runtimes crash or lose the other dims.
    trace = b.node(op, b.slice(x, 0, 0, b.maximum(limit, 1)), *inputs).outputs
    after = b.vector([b.sub(b.size(x, 0), limit), 0, 0])
    return [b.pad(b.slice(steps, 0, 0, limit), [0, 0, 0], after) for steps in trace]


@reads("LSTMBlockCell")
def lstm_cell(
    b: Builder, node: TfNode, x: Tensor, cell: Tensor, hidden: Tensor, *rest: Tensor
) -> Sequence[Tensor]:
    op, weights, bias, peepholes = _lstm(b, node, *rest)
    return op.step(b, _linear(b, x, hidden, weights, bias), cell, peepholes)


@reads("GRUBlockCell")
def gru_cell(
    b: Builder,
    node: TfNode,
    x: Tensor,
    hidden: Tensor,
    gate_weights: Tensor,
    weights: Tensor,
    gate_bias: Tensor,
    bias: Tensor,
) -> Sequence[Tensor]:
    reset, update = b.split(SIGMOID(b, _linear(b, x, hidden, gate_weights, gate_bias)), 1, 2)
    candidate = TANH(b, _linear(b, x, b.mul(reset, hidden), weights, bias))
    return reset, update, candidate, b.add(b.mul(update, b.sub(hidden, candidate)), candidate)


def _linear(b: Builder, x: Tensor, hidden: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    return b.add(b.matmul(b.concat([x, hidden], 1), weights), bias)
