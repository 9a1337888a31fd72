"""Recurrent layers. What IR's sequence ops cannot say is left to become a Loop."""

from __future__ import annotations

from graphwright.formats.ir.layers import LayerBuilder, writes
from graphwright.graph import Tensor
from graphwright.ops.recurrent import GRU, LSTM, BatchFirst, Recurrent, reordered_gates
from graphwright.rewrite import Replacement


@writes(BatchFirst)
def sequence(
    b: LayerBuilder,
    op: BatchFirst,
    x: Tensor,
    weights: Tensor,
    recurrence: Tensor,
    *optional: Tensor | None,
) -> Replacement:
    layer, hidden = op.layer, b.root.output.dims[3]
    bias, lengths, *states, peepholes = layer.completed(optional)
    coupled = isinstance(layer, LSTM) and layer.input_forget
    # With lengths, a clip or other activations, the CPU plugin makes a loop too, and a faulty one.
    if lengths or peepholes or coupled or layer.activations or layer.clip is not None:
        return None
    if not isinstance(hidden, int):
        return None
    bias = bias or b.full([layer.directions, 2 * len(layer.gates) * hidden], 0, x.dtype)
    parameters = [weights, recurrence, _merged_bias(b, layer, bias, hidden)]
    if isinstance(layer, LSTM):
        parameters = [reordered_gates(b, tensor, 1, layer.gates, "fico") for tensor in parameters]
    # The plugin takes its fast path only if it can see, in just this form, that all rows are whole.
    shape = b.shape_of(x)
    lengths = b.expand(b.gather(shape, [1]), b.gather(shape, [0]))
    data = {
        "direction": layer.direction,
        "hidden_size": hidden,
        "activations": [activation.name.lower() for activation in layer.usual_activations],
        "activations_alpha": "",
        "activations_beta": "",
        "clip": 0,
    }
    if isinstance(layer, GRU):
        data["linear_before_reset"] = layer.linear_before_reset
    inputs = [x, *filter(None, states), lengths, *parameters]
    return b.layer(f"{layer.kind}Sequence", 5, *inputs, **data)


def _merged_bias(b: LayerBuilder, layer: Recurrent, bias: Tensor, hidden: int) -> Tensor:
    """The sum of the two biases, but for the one that a reset gate scales."""
    if isinstance(layer, GRU) and layer.linear_before_reset:
        gates, candidate, more, recalled = b.split(bias, 1, [2 * hidden, hidden] * 2)
        return b.concat([b.add(gates, more), candidate, recalled], 1)
    return b.add(*b.split(bias, 1, 2))
