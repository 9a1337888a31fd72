"""Recurrent layers: whole sequences, and single cells."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.ir.node import IrLayer, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.elementwise import Convert
from graphwright.ops.recurrent import (
    GRU,
    LSTM,
    RNN,
    Activation,
    Direction,
    Recurrent,
    reordered_gates,
)
from graphwright.ops.shape import Expand

_FUNCTIONS = {name.lower(): Activation(name) for name in ("Sigmoid", "Tanh", "Relu")}


@reads("RNNSequence", "GRUSequence", "LSTMSequence")
def sequence(b: Builder, layer: IrLayer, x: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    op = _op(layer, len(rest) - 1)
    states, (lengths, *parameters) = rest[: op.states], rest[op.states :]
    every, *lasts = b.node(
        op,
        b.transpose(x, (1, 0, 2)),
        *_parameters(b, op, *parameters),
        None if _all_equal(lengths, x.dims[1]) else lengths,
        *(op.swap_state(b, state, 1) for state in states),
    ).outputs
    return [op.swap_steps(b, every), *(op.swap_state(b, last, 0) for last in lasts)]


@reads("RNNCell", "GRUCell", "LSTMCell")
def cell(b: Builder, layer: IrLayer, x: Tensor, *rest: Tensor) -> Sequence[Tensor]:
    op = _op(layer, len(rest))
    x, *others = (b.unsqueeze(tensor, 0) for tensor in (x, *rest))
    parameters = _parameters(b, op, *others[op.states :])
    _, *lasts = b.node(op, x, *parameters, None, *others[: op.states]).outputs
    return [b.squeeze(last, 0) for last in lasts]


def _op(layer: IrLayer, states_and_parameters: int) -> Recurrent:
    op: Recurrent = LSTM() if layer.op_type.startswith("LSTM") else RNN()
    if layer.op_type.startswith("GRU"):
        op = GRU(linear_before_reset=layer.flag("linear_before_reset"))
    if states_and_parameters - op.states not in (2, 3):
        raise Unsupported("only states, weights and a bias are supported as its inputs")
    op = op.replace(direction=layer.word("direction", "forward", Direction))
    # The weights give the hidden size, and no supported activation has a parameter.
    layer.ignore("hidden_size", "activations_alpha", "activations_beta")
    names = [name.lower() for name in layer.strings("activations", ())]
    for name in set(names) - _FUNCTIONS.keys():
        raise Unsupported(f"the activation {name!r} is not one of {', '.join(_FUNCTIONS)}")
    usual = op.usual_activations
    functions = tuple(_FUNCTIONS[name] for name in names[: len(usual)]) or usual
    return op.replace(
        activations=() if functions == usual else functions * op.directions,
        clip=layer.float("clip", 0.0) or None,
    )


def _parameters(
    b: Builder, op: Recurrent, weights: Tensor, recurrence: Tensor, bias: Tensor | None = None
) -> list[Tensor | None]:
    """The weights and bias in our gate order, with the bias as input and recurrent parts."""
    order = "fico" if isinstance(op, LSTM) else op.gates
    matrices = [reordered_gates(b, x, 1, order, op.gates) for x in (weights, recurrence)]
    if bias is None:
        return [*matrices, None]
    if bias.rank != 2:
        raise InvalidModel(f"the bias has the wrong rank: {bias.fact}")
    if isinstance(op, GRU) and op.linear_before_reset:
        *gates, recurrent_bias = b.split(bias, 1, 4)
        zeros = b.full(b.shape_of(recurrent_bias), 0, bias.dtype)
        return [*matrices, b.concat([*gates, zeros, zeros, recurrent_bias], 1)]
    bias = reordered_gates(b, bias, 1, order, op.gates)
    return [*matrices, b.concat([bias, b.full(b.shape_of(bias), 0, bias.dtype)], 1)]


def _all_equal(lengths: Tensor, steps: dims.Dim) -> bool:
    while lengths.fact.entries is None and isinstance(lengths.op, Expand | Convert):
        lengths = lengths.operands[0]
    entries = lengths.fact.entries
    return entries is not None and all(dims.equal(entry, steps) for entry in entries)
