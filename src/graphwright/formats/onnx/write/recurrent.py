"""Recurrent layers."""

from __future__ import annotations

from graphwright.formats.onnx.emit import OnnxBuilder, writes
from graphwright.graph import DType, Tensor
from graphwright.ops.recurrent import GRU, LSTM, RNN, Recurrent
from graphwright.rewrite import Replacement

_LENGTHS = 4  # the input index of sequence_lens


@writes(RNN, GRU, LSTM)
def recurrent(b: OnnxBuilder, op: Recurrent, *inputs: Tensor | None) -> Replacement:
    hidden = b.root.output.dims[-1]
    if b.root.output.dtype is DType.bf16:
        b.needs(22, f"{op.kind} on bf16")
    operands = [x and b.cast(x, DType.i32) if i == _LENGTHS else x for i, x in enumerate(inputs)]
    alphas, betas = (
        [value for f in op.activations for value in f.arguments[place : place + 1]]
        for place in (0, 1)
    )
    return b.onnx(
        op.kind,
        *operands,
        hidden_size=hidden if isinstance(hidden, int) else None,
        direction=None if op.direction == "forward" else op.direction,
        activations=[activation.name for activation in op.activations] or None,
        activation_alpha=alphas or None,
        activation_beta=betas or None,
        clip=op.clip,
        linear_before_reset=1 if isinstance(op, GRU) and op.linear_before_reset else None,
        input_forget=1 if isinstance(op, LSTM) and op.input_forget else None,
    )
