"""Fusing a loop over a cell into an LSTM or GRU, and dropping zero states and unused outputs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from graphwright import dims
from graphwright.graph import ABSENT, DType, Node, Tensor
from graphwright.ops.builder import Builder
from graphwright.ops.control import runs_at_least_once
from graphwright.ops.shape import Unsqueeze
from graphwright.ops.slicing import Gather
from graphwright.passes.control_flow.counting import offset_from_iteration
from graphwright.passes.control_flow.plans import Carried, LoopPlan, plan_rule
from graphwright.passes.matching import uniform
from graphwright.rewrite import Replacement, Rewriter, rule

if TYPE_CHECKING:
    from graphwright.ops.recurrent import Recurrent
    from graphwright.ops.tensorflow.block_lstm import LSTMTrace
    from graphwright.passes.fuse.cells import Cell


@rule("Recurrent")
def omit_zero_states(b: Rewriter, op: Recurrent, *inputs: Tensor | None) -> Replacement:
    states = range(5, 5 + op.states)
    kept = [None if i in states and x and uniform(x) == 0 else x for i, x in enumerate(inputs)]
    return None if kept == list(inputs) else b.become(op, *kept)


@rule("LSTMTrace")
def omit_unread_trace(b: Rewriter, op: LSTMTrace, x: Tensor, *inputs: Tensor) -> Replacement:
    """Use a plain LSTM if only the hidden states and the last cell state are consumed."""
    from graphwright.ops.tensorflow.block_lstm import Trace, plain_layer

    trace = Trace(*b.root.outputs)
    consumers = [node for steps in trace if steps is not trace.hidden for node in steps.consumers]
    if op.cell_clip is not None or not all(_takes_last(node, trace.cell) for node in consumers):
        return None
    every, last_cell = plain_layer(b, x, *inputs)
    for node in consumers:
        b.graph.replace(node.output, last_cell)
        b.released.append(node.output)
    return [every if steps is trace.hidden else ABSENT for steps in trace]


def _takes_last(node: Node, steps: Tensor) -> bool:
    if node.op != Gather(0) or node.inputs[0] is not steps or node.inputs[1].shape != ():
        return False
    return node.inputs[1].fact.entries in ((-1,), (steps.dims[0] - 1,))


@plan_rule(LoopPlan)
def fuse_cell_loop(b: Rewriter, plan: LoopPlan) -> Replacement:
    """Fuse a counted loop that only applies an LSTM or GRU cell to each step of a sequence."""
    states = [value for value in plan.carried if value.state.consumers]
    steps = [
        node.output for node in plan.body.nodes if node.outputs and _is_step(plan, node.output)
    ]
    if not plan.trips or len(steps) != 1 or len(states) not in (1, 2):
        return None
    (x,), shape = steps, states[0].state.shape
    if not all(_is_matrix(value.state) and value.state.shape == shape for value in states):
        return None
    if x.dims[0] != states[0].state.dims[0]:
        return None
    from graphwright.passes.fuse.cells import find_cell

    for hidden, *others in permutations(states):
        copies = [value.next for value in plan.carried if value not in states]
        emitted = {
            _without_unsqueeze(tensor) for tensor in (*copies, *(row for row, _ in plan.scanned))
        }
        if emitted <= {hidden.next} and (cell := find_cell(x, hidden, *others)):
            return _layer(b, plan, x, [hidden, *others], cell)
    return None


def _is_matrix(tensor: Tensor) -> bool:
    shape = tensor.shape or ()
    return tensor.dtype is DType.f32 and len(shape) == 2 and isinstance(shape[1], int)


def _is_step(plan: LoopPlan, tensor: Tensor) -> bool:
    match tensor:
        case Tensor(Gather(_, 0), [x, index]) if x in plan.outside and index.shape == ():
            return _is_matrix(tensor) and offset_from_iteration(plan, index) == 0
    return False


def _without_unsqueeze(tensor: Tensor) -> Tensor:
    return tensor.operands[0] if isinstance(tensor.op, Unsqueeze) else tensor


def _layer(
    b: Builder, plan: LoopPlan, step: Tensor, states: list[Carried], cell: Cell
) -> Sequence[Tensor] | None:
    from graphwright.ops.support.bodies import no_rows

    weights, trips, sequence = cell.parameters[0], plan.trips, plan.outside[step.operands[0]]
    if not trips or not isinstance(step.op, Gather) or np.count_nonzero(weights) <= len(weights):
        return None  # so few weights mean that the input projection is outside the loop
    axis = step.op.axis

    def run(inner: Builder) -> list[Tensor]:
        x = inner.move_axis(sequence, axis, 0)
        if not (trips.fact.entries and dims.equal(trips.fact.entries[0], x.dims[0])):
            x = inner.slice(x, 0, 0, trips)
        parameters = [
            inner.constant(np.ascontiguousarray(array[None])) for array in cell.parameters
        ]
        firsts = [None if uniform(s.first) == 0 else inner.unsqueeze(s.first, 0) for s in states]
        every, *lasts = inner.node(cell.op, x, *parameters, None, *firsts).outputs
        ends = {s.next: inner.squeeze(last, 0) for s, last in zip(states, lasts, strict=True)}
        rows = inner.squeeze(every, 1)
        return [
            *(
                inner.unsqueeze(ends[_without_unsqueeze(c.next)], *_new_axes(c.next))
                for c in plan.carried
            ),
            *(inner.unsqueeze(rows, *(1 + a for a in _new_axes(row))) for row, _ in plan.scanned),
        ]

    def skip(inner: Builder) -> list[Tensor]:
        empty = [no_rows(inner, row.fact, plan.node.inputs[2:]) for row, _ in plan.scanned]
        return [*(value.first for value in plan.carried), *empty]

    # On an empty sequence, the runtimes' recurrent ops crash or return a wrong last state.
    if runs_at_least_once(trips.fact, plan.going.fact):
        return run(b)
    return b.branch(b.less(0, trips), run, skip)


def _new_axes(tensor: Tensor) -> tuple[int, ...]:
    return tensor.op.axes if isinstance(tensor.op, Unsqueeze) else ()


RULES = [omit_zero_states, omit_unread_trace, fuse_cell_loop]
