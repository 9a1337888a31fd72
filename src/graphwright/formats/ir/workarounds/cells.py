"""Spelled-out LSTM cells, which OpenVINO fuses without checking the shape of their state."""

from __future__ import annotations

from graphwright.formats.exporting.workarounds import Patcher, workaround
from graphwright.formats.ir.workarounds.barrier import barrier
from graphwright.graph import Tensor
from graphwright.ops.elementwise import Add, Multiply
from graphwright.ops.shape import Expand
from graphwright.ops.slicing import Split
from graphwright.passes.precision.demands import is_a
from graphwright.rewrite import Replacement

_GATES = 4


@workaround(
    Multiply,
    fault="Fails on a spelled-out LSTM cell whose state is broadcast",
    remedy="A PReLU of slope 1 after the forget gate",
    when="The gate multiplies a broadcast tensor, such as a first state of zeros",
)
def broadcast_cell_state(b: Patcher, op: Multiply, x: Tensor, y: Tensor) -> Replacement:
    for gate, state in ((x, y), (y, x)):
        if _is_gate(gate) and (isinstance(state.op, Expand) or _is_smaller(state, gate)):
            return b.become(op, barrier(b, gate), state)
    return None


def _is_gate(x: Tensor) -> bool:
    if not is_a(x.op, "Sigmoid", "Tanh", "Relu") or len(x.shape or ()) != 2:
        return False
    (logits,) = x.operands
    parts = logits.operands if isinstance(logits.op, Add) else [logits]
    return any(isinstance(part.op, Split) and part.op.count == _GATES for part in parts)


def _is_smaller(state: Tensor, gate: Tensor) -> bool:
    if len(state.shape or ()) != gate.rank:
        return True
    return any(own == 1 != other for own, other in zip(state.dims, gate.dims, strict=True))
