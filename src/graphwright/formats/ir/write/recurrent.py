"""RNN, GRU and LSTM. A variant that IR's sequence layers lack is decomposed to a Loop."""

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
    # With lengths, a clip or custom activations, the CPU plugin falls back to a buggy loop.
    if lengths or peepholes or coupled or layer.activations or layer.clip is not None:
        return None
    if not isinstance(hidden, int):
        return None
    bias = bias or b.full([layer.directions, 2 * len(layer.gates) * hidden], 0, x.dtype)
    parameters = [weights, recurrence, _merged_bias(b, layer, bias, hidden)]
    if isinstance(layer, LSTM):
        parameters = [reordered_gates(b, tensor, 1, layer.gates, "fico") for tensor in parameters]
    # The CPU plugin's fast path needs exactly this pattern, which shows full-length sequences.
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
    """Add the input and recurrent biases. With linear_before_reset, the candidate's stay apart."""
    if isinstance(layer, GRU) and layer.linear_before_reset:
        gates, candidate, recurrent_gates, recurrent_candidate = b.split(
            bias, 1, [2 * hidden, hidden] * 2
        )
        return b.concat([b.add(gates, recurrent_gates), candidate, recurrent_candidate], 1)
    return b.add(*b.split(bias, 1, 2))
