"""Branches and loops."""

from __future__ import annotations

from graphwright.formats.ir.layers import BodyLinks, LayerBuilder, PortLink, writes
from graphwright.graph import Tensor
from graphwright.ops.control import If, Loop
from graphwright.rewrite import Replacement

_STACKED = {"axis": 0, "start": 0, "end": -1, "stride": 1, "part_size": 1}


@writes(If)
def if_(b: LayerBuilder, op: If, condition: Tensor, *captures: Tensor) -> Replacement:
    inputs = [PortLink(1 + index, index) for index in range(len(captures))]
    outputs = [PortLink(index, index) for index in range(len(b.root.outputs))]
    links = [BodyLinks(inputs, outputs, prefix=prefix) for prefix in ("then_", "else_")]
    return b.layer_with_bodies("If", 8, [b.scalar(condition), *captures], op.bodies, links)


@writes(Loop)
def loop(
    b: LayerBuilder, op: Loop, limit: Tensor | None, going: Tensor, *rest: Tensor
) -> Replacement:
    body = LayerBuilder(op.body)
    for result in op.body.results[1 + op.carried :]:  # IR joins along an axis that exists
        (row,) = result.inputs
        fact = row.fact.with_shape(None if row.shape is None else (1, *row.shape))
        result.rewire(body.emit("Unsqueeze", 1, [row, [0]], [fact]))
    inputs = [PortLink(2 + index, 1 + index) for index in range(len(rest))]
    outputs = [
        PortLink(index, 1 + index, _STACKED if index >= op.carried else {})
        for index in range(len(b.root.outputs))
    ]
    links = BodyLinks(
        [*inputs, PortLink(-1, 0, {"purpose": "current_iteration"})],
        [*outputs, PortLink(-1, 0, {"purpose": "execution_condition"})],
        back_edges=[(1 + index, 1 + index) for index in range(op.carried)],
    )
    return b.layer_with_bodies("Loop", 5, [limit or -1, going, *rest], op.bodies, [links])
