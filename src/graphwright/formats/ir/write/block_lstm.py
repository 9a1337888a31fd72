"""A time-major LSTM, as a TensorIterator. LSTMSequence would need a Transpose on each side."""

from __future__ import annotations

from graphwright.formats.ir.layers import BodyLinks, LayerBuilder, PortLink, writes
from graphwright.graph import Graph, Tensor
from graphwright.ops.tensorflow.block_lstm import CellLoop
from graphwright.rewrite import Replacement

_EACH_STEP = {"axis": 0, "start": 0, "end": -1, "stride": 1, "part_size": 1}
_USUAL = {"activations": ["sigmoid", "tanh", "tanh"], "clip": 0}
_USUAL |= {"activations_alpha": "", "activations_beta": ""}


@writes(CellLoop)
def cell_loop(
    b: LayerBuilder, op: CellLoop, x: Tensor, hidden: Tensor, cell: Tensor, *parameters: Tensor
) -> Replacement:
    """The CPU plugin fuses exactly this pattern into a sequence layer."""
    if any(tensor.weight is None for tensor in parameters):
        return None
    every, last = (tensor.fact for tensor in b.root.outputs)
    _, batch, units = every.dims
    body = LayerBuilder(Graph(b.graph.symbols))
    row = body.input("", x.fact.with_shape([1, batch, parameters[0].dims[1]]))
    states = [body.input("", last) for _ in (hidden, cell)]
    (step,) = body.emit("Squeeze", 1, [row, [0]], [x.fact.with_shape(row.dims[1:])])
    inputs = [step, *states, *(body(tensor.op) for tensor in parameters)]
    states = body.emit("LSTMCell", 4, inputs, [last, last], hidden_size=units, **_USUAL)
    step_output = body.emit("Unsqueeze", 1, [states[0], [0]], [every.with_shape([1, batch, units])])
    for tensor in (*step_output, *states):
        body.output("", tensor)
    links = BodyLinks(
        [PortLink(0, 0, _EACH_STEP), PortLink(1, 1), PortLink(2, 2)],
        [PortLink(0, 0, _EACH_STEP), PortLink(1, 2)],
        back_edges=[(1, 1), (2, 2)],
    )
    return b.layer_with_bodies("TensorIterator", 1, [x, hidden, cell], [body.graph], [links])
