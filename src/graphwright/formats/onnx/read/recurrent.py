"""Recurrent layers."""

from __future__ import annotations

from collections.abc import Sequence

from graphwright import dims
from graphwright.errors import InvalidModel, Unsupported
from graphwright.formats.onnx.node import OnnxNode, reads
from graphwright.graph import Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.recurrent import ACTIVATIONS, GRU, LSTM, RNN, Activation, Direction, Recurrent

_STATES = slice(4, 6)  # initial_h and initial_c, among the inputs after x


@reads("RNN", "GRU", "LSTM")
def recurrent(
    b: Builder, node: OnnxNode, x: Tensor, weights: Tensor, recurrence: Tensor, *rest: Tensor | None
) -> Sequence[Tensor]:
    op, inputs = _layer(node), [weights, recurrence, *rest]
    if len(rest) > (5 if isinstance(op, LSTM) else 3):
        raise InvalidModel("it has too many inputs")
    hidden = node.int("hidden_size", None)
    if hidden is not None and recurrence.shape and dims.differ(recurrence.shape[-1], hidden):
        raise InvalidModel(f"hidden_size is {hidden}, but the weights are {recurrence.fact}")
    node.ignore("output_sequence")
    if not node.flag("layout"):
        return b.node(op, x, *inputs).outputs

    def swapped(tensor: Tensor) -> Tensor:
        return b.transpose(tensor, (1, 0, 2))

    inputs[_STATES] = [state and swapped(state) for state in inputs[_STATES]]
    every, *lasts = b.node(op, swapped(x), *inputs).outputs
    return [b.transpose(every, (2, 0, 1, 3)), *map(swapped, lasts)]


def _layer(node: OnnxNode) -> Recurrent:
    op: Recurrent = RNN()
    if node.op_type == "GRU":
        op = GRU(linear_before_reset=node.flag("linear_before_reset"))
    elif node.op_type == "LSTM":
        op = LSTM(input_forget=node.flag("input_forget"))
    op = op.replace(direction=node.word("direction", "forward", Direction))
    activations, usual = _activations(node), op.usual_activations * op.directions
    if isinstance(op, RNN):  # RNN's default lists two activations, even for one direction
        activations = activations[: op.directions]
    return op.replace(
        activations=() if activations == usual else activations, clip=node.float("clip", None)
    )


def _activations(node: OnnxNode) -> tuple[Activation, ...]:
    """Parse `activations`. Each consumes the next alpha and beta only if it uses them."""
    supplies = [iter(node.floats(name, ())) for name in ("activation_alpha", "activation_beta")]
    spellings = {name.lower(): name for name in ACTIVATIONS}
    activations = []
    for given in node.strings("activations", ()):
        name = spellings.get(given.lower())
        if name is None:
            raise Unsupported(f"the activation {given!r} is not one of {', '.join(ACTIVATIONS)}")
        activations.append(Activation(name, tuple(map(next, supplies, ACTIVATIONS[name][0]))))
    return tuple(activations)
